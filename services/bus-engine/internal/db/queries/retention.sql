-- name: ListTenantsWithOldEvents :many
SELECT t.id FROM tenants t
WHERE (SELECT e.received_at FROM events e WHERE e.tenant_id = t.id ORDER BY e.position LIMIT 1) < @cutoff::timestamptz;

-- name: ExpireDeliveries :many
-- Turns deliveries that were queued before the cutoff into dead letters: parked ones, and the first fresh ones.
WITH expired AS (
    DELETE FROM queue WHERE ctid = ANY (ARRAY(
        (SELECT q.ctid FROM queue q
         WHERE q.tenant_id = @tenant_id AND q.subscription_id = @subscription_id AND q.lane IS NOT NULL AND q.queued_at < @cutoff
         ORDER BY q.queued_at LIMIT @most::integer)
        UNION ALL
        (SELECT address FROM (
            SELECT q.ctid::tid AS address, q.queued_at FROM queue q
            WHERE q.tenant_id = @tenant_id AND q.subscription_id = @subscription_id AND q.lane IS NULL
              AND q.position > (SELECT l.cursor FROM leases l WHERE l.tenant_id = @tenant_id AND l.subscription_id = @subscription_id)
            ORDER BY q.position LIMIT @most::integer
        ) fresh WHERE queued_at < @cutoff)
    ))
    RETURNING *
), buried AS (
    INSERT INTO finished (tenant_id, subscription_id, position, run, created_at, finished_at, attempts, duration_ms, last_status, dead, last_error)
    SELECT tenant_id, subscription_id, position, run, created_at, @now, attempts, 0, last_status, true, @error::text FROM expired
)
SELECT position, coalesce(lane, '')::text AS subject FROM expired;

-- name: EndOfOldEvents :one
-- The end of the next batch of events that were all received before the cutoff, or 0 if there is none.
WITH batch AS (
    SELECT position, received_at FROM events WHERE tenant_id = @tenant_id AND position > @after ORDER BY position LIMIT @most::integer
)
SELECT coalesce(max(position), 0)::bigint FROM batch
WHERE position < ALL (SELECT min(position) FROM batch WHERE received_at >= @cutoff::timestamptz HAVING count(*) > 0);

-- name: ListNeededEvents :many
-- The events in (after, last] that have an unfinished delivery, or a dead letter that is not yet old itself. It is one
-- statement because a delivery may move from the one to the other at any time.
SELECT DISTINCT needed.position FROM subscriptions s, LATERAL (
    (SELECT q.position FROM queue q
     WHERE q.tenant_id = s.tenant_id AND q.subscription_id = s.id AND q.position > @after AND q.position <= @last OFFSET 0)
    UNION ALL
    (SELECT f.position FROM finished f
     WHERE f.tenant_id = s.tenant_id AND f.subscription_id = s.id AND f.dead AND f.position > @after AND f.position <= @last
       AND f.finished_at >= @cutoff OFFSET 0)
) needed
WHERE s.tenant_id = @tenant_id;

-- name: DeleteOldDeliveries :exec
WITH delivered AS (
    DELETE FROM finished f WHERE f.tenant_id = @tenant_id AND f.subscription_id = @subscription_id AND NOT f.dead
       AND f.position > @after AND f.position <= @last AND f.position <> ALL (@kept::bigint[])
), dead AS (
    DELETE FROM finished f WHERE f.tenant_id = @tenant_id AND f.subscription_id = @subscription_id AND f.dead
       AND f.position > @after AND f.position <= @last AND f.position <> ALL (@kept::bigint[])
)
DELETE FROM failed_attempts a WHERE a.tenant_id = @tenant_id AND a.subscription_id = @subscription_id
   AND a.position > @after AND a.position <= @last AND a.position <> ALL (@kept::bigint[]);

-- name: DeleteOldEvents :exec
DELETE FROM events WHERE tenant_id = @tenant_id AND position > @after AND position <= @last AND position <> ALL (@kept::bigint[]);

-- name: DeleteEmptySpans :exec
DELETE FROM event_spans s WHERE s.tenant_id = @tenant_id
   AND s.last_position < coalesce((SELECT e.position FROM events e WHERE e.tenant_id = @tenant_id ORDER BY e.position LIMIT 1), 9223372036854775807);
