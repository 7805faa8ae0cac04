-- name: Enqueue :exec
INSERT INTO outbox_events (tenant_id, envelope, created_at) VALUES ($1, $2, $3);

-- name: PutLink :exec
INSERT INTO outbox_links (tenant_id, slug, sealed_key, fingerprint) VALUES ($1, $2, $3, $4)
ON CONFLICT (tenant_id) DO UPDATE
SET sealed_key = $3, fingerprint = $4, paused_at = NULL, failures = 0, next_attempt_at = NULL, last_error = NULL;

-- name: DeleteLink :exec
DELETE FROM outbox_links WHERE tenant_id = $1;

-- name: DeleteEvents :exec
WITH parked AS (DELETE FROM outbox_parked p WHERE p.tenant_id = $1)
DELETE FROM outbox_events e WHERE e.tenant_id = $1;

-- name: GetLink :one
SELECT fingerprint, paused_at, last_error FROM outbox_links WHERE tenant_id = $1;

-- name: GetBacklog :one
SELECT count(*) AS pending, coalesce(min(e.created_at), 'epoch')::timestamptz AS oldest,
       (SELECT count(*) FROM outbox_parked p WHERE p.tenant_id = $1) AS parked,
       coalesce((SELECT p.refusal FROM outbox_parked p WHERE p.tenant_id = $1 ORDER BY p.position DESC LIMIT 1), '')::text AS refusal
FROM outbox_events e WHERE e.tenant_id = $1;

-- name: GetTotals :one
SELECT count(*) AS pending, coalesce(min(created_at), 'epoch')::timestamptz AS oldest,
       (SELECT count(*) FROM outbox_parked) AS parked,
       (SELECT count(*) FROM outbox_links WHERE paused_at IS NOT NULL) AS paused
FROM outbox_events;

-- name: Unpark :exec
WITH parked AS (DELETE FROM outbox_parked p WHERE p.tenant_id = $1 RETURNING p.tenant_id, p.position, p.envelope, p.created_at)
INSERT INTO outbox_events (tenant_id, position, envelope, created_at) SELECT * FROM parked;

-- name: Resume :exec
UPDATE outbox_links SET paused_at = NULL, next_attempt_at = NULL WHERE tenant_id = $1;

-- name: DueTenants :many
-- Hops along the index from one tenant's events to the next one's, so neither idle tenants nor long queues cost
-- anything.
WITH RECURSIVE waiting AS (
    (SELECT e.tenant_id FROM outbox_events e ORDER BY e.tenant_id LIMIT 1)
    UNION ALL
    SELECT following.tenant_id FROM waiting, LATERAL (
        SELECT e.tenant_id FROM outbox_events e WHERE e.tenant_id > waiting.tenant_id ORDER BY e.tenant_id LIMIT 1
    ) following
)
SELECT l.tenant_id FROM waiting JOIN outbox_links l ON l.tenant_id = waiting.tenant_id
WHERE l.paused_at IS NULL AND coalesce(greatest(l.next_attempt_at, l.leased_until) <= @now::timestamptz, true);

-- name: LockLink :exec
-- The relay's own records need not wait for the disk: after a crash it sends again, and the bus ignores a repeated id.
SELECT set_config('synchronous_commit', 'off', true) FROM outbox_links WHERE tenant_id = $1 FOR UPDATE;

-- name: Lease :one
-- Takes or renews the right to send a tenant's events, if it has any and may send now.
UPDATE outbox_links l SET lease_holder = @holder::uuid, leased_until = @until::timestamptz
WHERE l.tenant_id = @tenant_id AND l.paused_at IS NULL
    AND coalesce(l.next_attempt_at <= @now::timestamptz, true)
    AND coalesce(l.leased_until <= @now::timestamptz, true)
    AND (SELECT e.position FROM outbox_events e WHERE e.tenant_id = @tenant_id ORDER BY e.position LIMIT 1) IS NOT NULL
RETURNING l.slug, l.sealed_key, l.fingerprint, l.failures;

-- name: Release :exec
UPDATE outbox_links SET lease_holder = NULL, leased_until = NULL WHERE tenant_id = @tenant_id AND lease_holder = @holder::uuid;

-- name: NextEvents :many
-- Always from the start: a write may commit after one with a later position.
SELECT position, envelope FROM outbox_events WHERE tenant_id = @tenant_id ORDER BY position LIMIT @most::bigint;

-- name: Acknowledge :exec
WITH recovered AS (
    UPDATE outbox_links l SET failures = 0, next_attempt_at = NULL, last_error = NULL
    WHERE l.tenant_id = @tenant_id AND l.last_error IS NOT NULL
)
DELETE FROM outbox_events e WHERE e.tenant_id = @tenant_id AND e.position = ANY (@positions::bigint[]);

-- name: Park :exec
WITH refused AS (
    DELETE FROM outbox_events e WHERE e.tenant_id = @tenant_id AND e.position = @position
    RETURNING e.tenant_id, e.position, e.envelope, e.created_at
)
INSERT INTO outbox_parked (tenant_id, position, envelope, created_at, refusal)
SELECT refused.tenant_id, refused.position, refused.envelope, refused.created_at, @refusal::text FROM refused;

-- name: RecordFailure :exec
-- What happened with a key that has since been replaced says nothing about the new one.
UPDATE outbox_links
SET failures = failures + 1, last_error = @cause::text, next_attempt_at = @next_attempt_at, paused_at = @paused_at, outage = @outage
WHERE tenant_id = @tenant_id AND fingerprint = @fingerprint;

-- name: AnyBackingOff :one
SELECT slug, sealed_key FROM outbox_links WHERE outage AND next_attempt_at > @now::timestamptz ORDER BY random() LIMIT 1;

-- name: EndBackoffs :exec
UPDATE outbox_links SET next_attempt_at = NULL WHERE outage AND next_attempt_at IS NOT NULL;
