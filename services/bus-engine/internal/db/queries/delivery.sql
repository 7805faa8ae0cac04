-- name: ListBacklogs :many
-- The counts of the tenants' subscriptions. They come from one snapshot, so they add up.
WITH counts AS (
    SELECT c.* FROM unnest(@tenant_ids::uuid[]) AS tenant, LATERAL (
        SELECT p.tenant_id, p.subscription_id, sum(p.pending) AS pending, sum(p.retrying) AS retrying, sum(p.delivered) AS delivered, sum(p.dead) AS dead
        FROM (SELECT * FROM tallies t WHERE t.tenant_id = tenant UNION ALL SELECT * FROM tally_changes t WHERE t.tenant_id = tenant) p
        GROUP BY p.tenant_id, p.subscription_id
    ) c
)
SELECT s.id, s.consumer, s.types_ever,
       c.pending::bigint AS pending, c.retrying::bigint AS retrying, c.delivered::bigint AS delivered, c.dead::bigint AS dead,
       flying.sending::bigint AS sending, flying.retries::bigint AS retries_sending,
       -- Fresh rows were queued in the order of their positions, so the first is their oldest.
       coalesce(CASE WHEN c.pending + c.retrying > 0 THEN least(
           (SELECT q.queued_at FROM queue q
            WHERE q.tenant_id = c.tenant_id AND q.subscription_id = c.subscription_id AND q.position > l.cursor AND q.lane IS NULL
            ORDER BY q.position LIMIT 1),
           (SELECT q.queued_at FROM queue q
            WHERE q.tenant_id = c.tenant_id AND q.subscription_id = c.subscription_id AND q.lane IS NOT NULL AND q.queued_at IS NOT NULL
            ORDER BY q.queued_at LIMIT 1)
       ) END, '0001-01-01Z')::timestamptz AS oldest_queued_at
FROM counts c
CROSS JOIN LATERAL (SELECT * FROM subscriptions WHERE subscriptions.tenant_id = c.tenant_id AND subscriptions.id = c.subscription_id LIMIT 1) s
CROSS JOIN LATERAL (SELECT * FROM leases WHERE leases.tenant_id = c.tenant_id AND leases.subscription_id = c.subscription_id LIMIT 1) l
CROSS JOIN LATERAL (
    SELECT count(*) AS sending, count(*) FILTER (WHERE q.attempts > 0) AS retries
    FROM unnest(CASE WHEN l.expires_at > now() THEN l.sending END) AS flight,
    LATERAL (
        SELECT queue.attempts FROM queue
        WHERE queue.tenant_id = c.tenant_id AND queue.subscription_id = c.subscription_id AND queue.position = flight LIMIT 1
    ) q
) flying;

-- name: ListTenantsWithBacklog :many
-- Those that may have an unfinished delivery or a dead letter.
SELECT t.tenant_id FROM tallies t WHERE t.pending <> 0 OR t.retrying <> 0 OR t.dead <> 0
UNION
SELECT c.tenant_id FROM tally_changes c;

-- name: FoldTallies :exec
-- One replica at a time, or two could lock the tallies in opposite orders.
WITH folded AS (
    DELETE FROM tally_changes WHERE (SELECT pg_try_advisory_xact_lock(4, 0)) RETURNING *
), sums AS (
    SELECT tenant_id, subscription_id, sum(pending) AS pending, sum(retrying) AS retrying, sum(delivered) AS delivered, sum(dead) AS dead
    FROM folded GROUP BY tenant_id, subscription_id
)
UPDATE tallies t
SET pending = t.pending + s.pending, retrying = t.retrying + s.retrying, delivered = t.delivered + s.delivered, dead = t.dead + s.dead
FROM sums s WHERE t.tenant_id = s.tenant_id AND t.subscription_id = s.subscription_id;

-- name: ListFailedAttempts :many
SELECT attempt, at, duration_ms, status, error, response FROM failed_attempts
WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id AND position = @position AND run = @run
ORDER BY at, attempt;

-- name: FindLaneHead :one
-- The subject's first unfinished delivery: its lane's head, unless a fresh row comes before that.
SELECT q.position, q.run FROM queue q
WHERE q.tenant_id = @tenant_id AND q.subscription_id = @subscription_id AND q.position = least(
    (SELECT n.head FROM lanes n WHERE n.tenant_id = @tenant_id AND n.subscription_id = @subscription_id AND n.subject = @subject),
    (SELECT min(fresh.position) FROM unnest(@types::text[]) AS wanted, LATERAL (
        SELECT e.position FROM events e
        WHERE e.tenant_id = @tenant_id AND e.subject = @subject AND e.type || '' = wanted
          AND e.position + 0 > (SELECT l.cursor FROM leases l WHERE l.tenant_id = @tenant_id AND l.subscription_id = @subscription_id)
          AND (SELECT true FROM queue f WHERE f.tenant_id = @tenant_id AND f.subscription_id = @subscription_id AND f.position = e.position)
        ORDER BY e.position + 0 LIMIT 1
    ) fresh)
);
