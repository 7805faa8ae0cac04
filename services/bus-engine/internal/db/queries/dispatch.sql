-- The owner's statements. The queue swings between empty and millions of rows faster than its statistics follow, so
-- they leave the planner no choice: each row is found by a LATERAL probe of one index, and changed through its ctid.

-- name: ClaimLeases :many
-- Takes the free leases of active subscriptions that have work, in the given tenants or, for null, in all.
WITH free AS (
    SELECT claimable.address FROM unnest(coalesce(sqlc.narg(tenant_ids)::uuid[], ARRAY(SELECT id FROM tenants))) AS tenant, LATERAL (
        SELECT l.ctid::tid AS address FROM leases l
        WHERE l.tenant_id = tenant AND l.expires_at <= now()
          AND ((SELECT q.position FROM queue q
                WHERE q.tenant_id = l.tenant_id AND q.subscription_id = l.subscription_id AND q.position > l.cursor
                ORDER BY q.position LIMIT 1) IS NOT NULL
            OR (SELECT n.due_at FROM lanes n
                WHERE n.tenant_id = l.tenant_id AND n.subscription_id = l.subscription_id AND n.due_at <= @now::timestamptz
                ORDER BY n.due_at LIMIT 1) IS NOT NULL)
          AND (SELECT s.active FROM subscriptions s WHERE s.tenant_id = l.tenant_id AND s.id = l.subscription_id)
        FOR NO KEY UPDATE SKIP LOCKED
    ) claimable
)
UPDATE leases SET epoch = epoch + 1, expires_at = now() + make_interval(secs => @seconds::float8), sending = '{}'
WHERE ctid = ANY (ARRAY(SELECT address FROM free))
RETURNING tenant_id, subscription_id, epoch, cursor, generation;

-- name: HoldLease :exec
SELECT hold_lease(@tenant_id, @subscription_id, @epoch);

-- name: RenewLease :exec
-- For 0 seconds, it releases the lease.
UPDATE leases SET expires_at = now() + make_interval(secs => @seconds::float8), cursor = @cursor, sending = @sending
WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id;

-- name: BumpGeneration :one
-- Locks the lease for a change behind the cursor, and makes the owner look at the lanes that it touches.
UPDATE leases SET generation = generation + 1 WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id
RETURNING generation;

-- name: ReadOwnerState :one
SELECT l.epoch, l.generation, s.consumer, s.active, s.max_concurrency, s.secret, s.previous_secret, s.previous_secret_until,
       (SELECT e.base_url FROM engines e WHERE e.name = s.consumer)::text AS base_url,
       (SELECT t.slug FROM tenants t WHERE t.id = s.tenant_id)::text AS tenant,
       coalesce((SELECT e.position FROM events e WHERE e.tenant_id = s.tenant_id ORDER BY e.position DESC LIMIT 1), 0)::bigint AS newest_position,
       ((SELECT n.due_at FROM lanes n WHERE n.tenant_id = s.tenant_id AND n.subscription_id = s.id AND n.due_at <= @horizon::timestamptz
         ORDER BY n.due_at LIMIT 1) IS NOT NULL)::boolean AS lanes_near
FROM subscriptions s JOIN leases l ON l.tenant_id = s.tenant_id AND l.subscription_id = s.id
WHERE s.tenant_id = @tenant_id AND s.id = @subscription_id;

-- name: ReadFresh :many
-- A large envelope comes back empty, to be loaded when its turn comes, and so does one that is about to be parked.
SELECT q.position, e.id, e.time, e.type, e.subject, e.request_id, octet_length(e.envelope) AS size,
       (CASE WHEN n.head IS NULL AND octet_length(e.envelope) <= @inline_size::integer THEN e.envelope END)::bytea AS envelope,
       (n.head IS NOT NULL)::boolean AS behind_parked
FROM (
    SELECT queue.position FROM queue
    WHERE queue.tenant_id = @tenant_id AND queue.subscription_id = @subscription_id AND queue.position > @cursor AND queue.lane IS NULL
    ORDER BY queue.position LIMIT @most::integer
) q
CROSS JOIN LATERAL (SELECT * FROM events WHERE events.tenant_id = @tenant_id AND events.position = q.position LIMIT 1) e
LEFT JOIN LATERAL (
    SELECT lanes.head FROM lanes
    WHERE lanes.tenant_id = @tenant_id AND lanes.subscription_id = @subscription_id AND lanes.subject = e.subject
      AND (SELECT any_lane.due_at FROM lanes any_lane
           WHERE any_lane.tenant_id = @tenant_id AND any_lane.subscription_id = @subscription_id AND any_lane.due_at IS NOT NULL
           ORDER BY any_lane.due_at LIMIT 1) IS NOT NULL
    LIMIT 1
) n ON true
ORDER BY q.position;

-- name: ListNextLanes :many
-- The lanes in the order they fall due. One whose head is past the cursor waits, as a fresh row may precede it.
SELECT subject, head, due_at FROM lanes
WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id AND due_at <= @horizon AND head <= @cursor
  AND (subject IN (SELECT unnest(@held::text[]))) IS FALSE
ORDER BY due_at LIMIT @most::integer;

-- name: ReadLanes :many
SELECT q.position, q.run, q.attempts, q.retry_at, e.id, e.time, e.type, e.subject, e.request_id, octet_length(e.envelope) AS size,
       (CASE WHEN octet_length(e.envelope) <= @inline_size::integer THEN e.envelope END)::bytea AS envelope
FROM (SELECT unnest(@subjects::text[]) AS subject, unnest(@heads::bigint[]) AS head) n
CROSS JOIN LATERAL (
    SELECT queue.position, queue.run, queue.attempts, queue.retry_at FROM queue
    WHERE queue.tenant_id = @tenant_id AND queue.subscription_id = @subscription_id
      AND (queue.lane, queue.position) >= (n.subject, n.head) AND queue.lane <= n.subject
    ORDER BY queue.lane, queue.position LIMIT @most_each::integer
) q
CROSS JOIN LATERAL (SELECT * FROM events WHERE events.tenant_id = @tenant_id AND events.position = q.position LIMIT 1) e;

-- name: ListStirredLanes :many
SELECT n.subject FROM (SELECT unnest(@subjects::text[]) AS subject) held,
LATERAL (
    SELECT lanes.subject, lanes.generation FROM lanes
    WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id AND lanes.subject = held.subject LIMIT 1
) n
WHERE n.generation > @seen_generation::bigint;

-- name: FinishDeliveries :exec
-- An outcome with an error is a dead letter. Like the other writes of a flush, it can safely be repeated: it only
-- finds a row that is as the attempt found it, and not one that has been redelivered since.
WITH found AS MATERIALIZED (
    SELECT o.*, q.address, q.created_at
    FROM (
        SELECT unnest(@positions::bigint[]) AS position, unnest(@runs::bigint[]) AS run, unnest(@attempts::integer[]) AS attempts,
               unnest(@ends::timestamptz[]) AS finished_at, unnest(@durations_ms::integer[]) AS duration_ms,
               unnest(@statuses::integer[]) AS status, unnest(@errors::text[]) AS error
    ) o, LATERAL (
        SELECT queue.ctid::tid AS address, queue.created_at FROM queue
        WHERE queue.tenant_id = @tenant_id AND queue.subscription_id = @subscription_id AND queue.position = o.position AND queue.run = o.run
          AND queue.attempts + 1 = o.attempts
        LIMIT 1
    ) q
), dequeued AS (
    DELETE FROM queue WHERE ctid = ANY (ARRAY(SELECT address FROM found))
)
INSERT INTO finished (tenant_id, subscription_id, position, run, created_at, finished_at, attempts, duration_ms, last_status, dead, last_error)
SELECT @tenant_id, @subscription_id, position, run, created_at, finished_at, attempts, duration_ms, nullif(status, 0), error <> '', nullif(error, '')
FROM found;

-- name: ScheduleRetry :exec
UPDATE queue SET lane = @subject::text, attempts = @attempts, retry_at = @retry_at::timestamptz,
                 last_status = nullif(@status::integer, 0), last_error = @error::text
WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id AND position = @position AND run = @run AND attempts + 1 = @attempts;

-- name: RecordFailedAttempt :exec
INSERT INTO failed_attempts (tenant_id, subscription_id, position, run, at, attempt, duration_ms, status, error, response)
VALUES (@tenant_id, @subscription_id, @position, @run, @at, @attempt, @duration_ms, nullif(@status::integer, 0), @error, nullif(@response::text, ''))
ON CONFLICT DO NOTHING;

-- name: ParkRows :exec
UPDATE queue SET lane = @subject::text
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT q.ctid FROM queue q WHERE q.tenant_id = @tenant_id AND q.subscription_id = @subscription_id AND q.position = wanted)
    FROM unnest(@positions::bigint[]) AS wanted
));

-- name: SettleLanes :exec
-- Makes each lane's row agree with its parked rows, after any change to them. A subject comes once, with a position
-- that no newly parked row precedes; starting there, or at the old head, skips the index entries of finished rows.
-- The owner passes generation 0.
WITH found AS MATERIALIZED (
    SELECT given.subject, old.address, h.position AS head, greatest(old.generation, @generation::bigint) AS generation,
           -- A lane that was already waiting for its turn keeps it.
           coalesce(h.retry_at, least(@now::timestamptz, CASE WHEN old.head = h.position THEN old.due_at END)) AS due_at
    FROM (SELECT unnest(@subjects::text[]) AS subject, unnest(@lowest::bigint[]) AS lowest) given
    LEFT JOIN LATERAL (
        SELECT lanes.ctid::tid AS address, lanes.head, lanes.due_at, lanes.generation FROM lanes
        WHERE lanes.tenant_id = @tenant_id AND lanes.subscription_id = @subscription_id AND lanes.subject = given.subject LIMIT 1
    ) old ON true
    LEFT JOIN LATERAL (
        SELECT queue.position, queue.retry_at FROM queue
        WHERE queue.tenant_id = @tenant_id AND queue.subscription_id = @subscription_id
          AND (queue.lane, queue.position) >= (given.subject, least(given.lowest, old.head)) AND queue.lane <= given.subject
        ORDER BY queue.lane, queue.position LIMIT 1
    ) h ON true
), emptied AS (
    DELETE FROM lanes WHERE ctid = ANY (ARRAY(SELECT address FROM found WHERE head IS NULL))
)
INSERT INTO lanes (tenant_id, subscription_id, subject, head, due_at, generation)
SELECT @tenant_id, @subscription_id, subject, head, due_at, generation FROM found WHERE head IS NOT NULL
ON CONFLICT (tenant_id, subscription_id, subject) DO UPDATE
SET head = excluded.head, due_at = excluded.due_at, generation = excluded.generation;
