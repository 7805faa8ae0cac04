-- name: AppendEvents :one
-- Stores the events whose ids are new and queues each for its subscriptions, given as an array literal. It does
-- nothing if the routing version is not the one that they were matched against. The tenant's lock must be held.
WITH tenant AS (
    SELECT routing_version FROM tenants WHERE tenants.id = @tenant_id
), given AS MATERIALIZED (
    SELECT nextval('event_positions') AS position, batch.*
    FROM (
        SELECT unnest(@ids::uuid[]) AS id, unnest(@times::timestamptz[]) AS time, unnest(@types::text[]) AS type,
               unnest(@subjects::text[]) AS subject, unnest(@request_ids::text[]) AS request_id,
               unnest(@envelopes::bytea[]) AS envelope, unnest(@subscribers::text[]) AS subscribers
    ) batch
    WHERE (SELECT routing_version FROM tenant) = @routing_version::bigint
), stored AS (
    INSERT INTO events (tenant_id, position, id, time, received_at, type, subject, request_id, envelope)
    SELECT @tenant_id, position, id, time, @now, type, subject, request_id, envelope FROM given
    ON CONFLICT (tenant_id, id) WHERE id IS NOT NULL DO NOTHING
    RETURNING position
), queued AS (
    INSERT INTO queue (tenant_id, subscription_id, position, created_at, queued_at)
    SELECT @tenant_id, unnest(subscribers::bigint[]), position, @now, @now FROM given
    WHERE (position IN (SELECT position FROM stored)) IS TRUE -- As a plain IN it could be planned as a nested loop.
)
SELECT routing_version, ARRAY(SELECT id FROM given WHERE position NOT IN (SELECT position FROM stored))::uuid[] AS repeated
FROM tenant;

-- name: FindEvent :one
SELECT position FROM events WHERE tenant_id = @tenant_id AND id = @id;

-- name: GetEvent :one
SELECT position, envelope FROM events WHERE tenant_id = @tenant_id AND id = @id;

-- name: FindEventIDs :many
SELECT e.id FROM (SELECT unnest(@ids::uuid[]) AS id) wanted,
LATERAL (SELECT events.id FROM events WHERE tenant_id = @tenant_id AND events.id = wanted.id LIMIT 1) e;

-- name: GetEnvelopes :many
SELECT e.position, e.envelope FROM (SELECT unnest(@positions::bigint[]) AS position) wanted,
LATERAL (SELECT events.position, events.envelope FROM events WHERE tenant_id = @tenant_id AND events.position = wanted.position LIMIT 1) e;

-- name: NewestPosition :one
-- 0 if the tenant has no events.
SELECT coalesce((SELECT position FROM events WHERE tenant_id = @tenant_id ORDER BY position DESC LIMIT 1), 0)::bigint;

-- name: ListStoredTypes :one
-- Hops through the index from one type to the next. The catalog would miss the types that have left it.
WITH RECURSIVE hop AS (
    SELECT '' COLLATE "C" AS type
    UNION ALL
    SELECT (SELECT e.type FROM events e WHERE e.tenant_id = @tenant_id AND e.type > hop.type ORDER BY e.type LIMIT 1)
    FROM hop WHERE hop.type IS NOT NULL
)
SELECT ARRAY(SELECT type FROM hop WHERE type <> '')::text[] AS types,
       coalesce((SELECT e.position FROM events e WHERE e.tenant_id = @tenant_id ORDER BY e.position DESC LIMIT 1), 0)::bigint AS newest;

-- name: ListTypesOfSubject :one
WITH RECURSIVE hop AS (
    SELECT '' COLLATE "C" AS type
    UNION ALL
    SELECT (SELECT e.type || '' FROM events e WHERE e.tenant_id = @tenant_id AND e.subject = @subject AND e.type || '' > hop.type ORDER BY 1 LIMIT 1)
    FROM hop WHERE hop.type IS NOT NULL
)
SELECT ARRAY(SELECT type FROM hop WHERE type <> '')::text[] AS types,
       coalesce((SELECT e.position FROM events e WHERE e.tenant_id = @tenant_id ORDER BY e.position DESC LIMIT 1), 0)::bigint AS newest;

-- name: CloseSpan :one
-- Summarises the next run of events, if there are enough for one. The widest gaps are cut out of its times, so that a
-- few late events do not make it match every search in between.
WITH previous AS (
    SELECT coalesce((
        SELECT s.last_position FROM event_spans s WHERE s.tenant_id = @tenant_id ORDER BY s.after_position DESC LIMIT 1
    ), 0) AS last_position
), run AS (
    SELECT e.position, e.time FROM events e
    WHERE e.tenant_id = @tenant_id AND e.position > (SELECT last_position FROM previous)
    ORDER BY e.position LIMIT @size::bigint
), gaps AS (
    SELECT tstzrange(before, time, '()') AS gap FROM (SELECT lag(time) OVER (ORDER BY time) AS before, time FROM run) neighbours
    WHERE time - before > interval '1 second' ORDER BY time - before DESC LIMIT 24
)
INSERT INTO event_spans (tenant_id, after_position, last_position, times)
SELECT @tenant_id, (SELECT last_position FROM previous), max(position),
       multirange(tstzrange(min(time), max(time), '[]')) - (SELECT coalesce(range_agg(gap), '{}') FROM gaps)
FROM run HAVING count(*) = @size::bigint
ON CONFLICT DO NOTHING
RETURNING last_position;
