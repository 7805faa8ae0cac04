-- Changes behind the owner's cursor. Each runs under the lease's lock and returns the rows it touched, whose lanes
-- must then be settled.

-- name: QueueReplay :many
INSERT INTO queue (tenant_id, subscription_id, position, run, created_at, queued_at, lane)
SELECT @tenant_id, @subscription_id, e.position, @run, @now, @now, e.subject
FROM unnest(@positions::bigint[]) AS wanted,
LATERAL (SELECT events.position, events.subject FROM events WHERE events.tenant_id = @tenant_id AND events.position = wanted LIMIT 1) e
ON CONFLICT DO NOTHING
RETURNING position, lane::text AS subject;

-- name: CountQueued :one
SELECT count(*) FROM unnest(@positions::bigint[]) AS wanted,
LATERAL (SELECT FROM queue WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id AND position = wanted LIMIT 1) q;

-- name: ListDead :many
-- Of several dead deliveries of one event, it gives the latest.
SELECT DISTINCT ON (position) position, run FROM (
    SELECT f.position, f.run FROM finished f
    WHERE f.tenant_id = @tenant_id AND f.subscription_id = @subscription_id AND f.dead AND f.position > @after
      AND f.created_at >= @since AND f.created_at < @until
    ORDER BY f.position LIMIT @most::integer
) dead
ORDER BY position, run DESC;

-- name: ReviveDead :many
-- A dead delivery stays dead if its event has an unfinished one.
WITH found AS MATERIALIZED (
    SELECT f.*, (SELECT e.subject FROM events e WHERE e.tenant_id = @tenant_id AND e.position = f.position) AS subject
    FROM (SELECT unnest(@positions::bigint[]) AS position, unnest(@runs::bigint[]) AS run) wanted,
    LATERAL (
        SELECT finished.ctid::tid AS address, finished.position, finished.run, finished.created_at FROM finished
        WHERE finished.tenant_id = @tenant_id AND finished.subscription_id = @subscription_id AND finished.dead
          AND finished.position = wanted.position AND finished.run = wanted.run
        LIMIT 1
    ) f
), revived AS (
    INSERT INTO queue (tenant_id, subscription_id, position, run, created_at, queued_at, lane)
    SELECT @tenant_id, @subscription_id, position, run, created_at, @now, subject FROM found
    ON CONFLICT DO NOTHING
    RETURNING position, lane
), forgotten AS (
    DELETE FROM finished WHERE ctid = ANY (ARRAY(SELECT address FROM found WHERE (position IN (SELECT position FROM revived)) IS TRUE))
)
SELECT position, lane::text AS subject FROM revived;

-- name: WakeRetries :many
UPDATE queue SET retry_at = least(retry_at, @now::timestamptz)
WHERE ctid = ANY (ARRAY(
    SELECT q.ctid FROM queue q
    WHERE q.tenant_id = @tenant_id AND q.subscription_id = @subscription_id AND q.attempts > 0 AND q.position > @after
      AND q.created_at >= @since AND q.created_at < @until
    ORDER BY q.position LIMIT @most::integer
))
RETURNING position, lane::text AS subject;

-- name: WakeLane :many
-- Wakes the lane's head and the given row, which may be waiting behind it.
UPDATE queue SET retry_at = least(retry_at, @now::timestamptz)
WHERE queue.tenant_id = @tenant_id AND queue.subscription_id = @subscription_id AND queue.attempts > 0
  AND queue.position IN (@position::bigint, (
      SELECT n.head FROM lanes n WHERE n.tenant_id = @tenant_id AND n.subscription_id = @subscription_id AND n.subject = @subject
  ))
RETURNING position, lane::text AS subject;
