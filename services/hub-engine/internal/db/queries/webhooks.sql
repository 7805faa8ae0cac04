-- name: GetSubscription :one
SELECT * FROM subscriptions WHERE tenant_id = $1 AND id = $2;

-- name: PutSubscription :exec
INSERT INTO subscriptions (tenant_id, id, url, event_types, headers, sealed_headers, sealed_secret, headers_changed_at,
                           secret_rotated_at, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
ON CONFLICT (tenant_id, id) DO UPDATE
SET url = $3, event_types = $4, headers = $5, sealed_headers = $6, sealed_secret = $7, headers_changed_at = $8,
    secret_rotated_at = $9, updated_at = $11;

-- name: DeleteSubscription :exec
WITH deliveries AS (DELETE FROM webhook_deliveries d WHERE d.tenant_id = $1 AND d.subscription_id = $2)
DELETE FROM subscriptions s WHERE s.tenant_id = $1 AND s.id = $2;

-- name: DueSubscriptions :many
-- Hops along the index to each subscription's earliest unfinished delivery, so neither idle subscriptions nor long
-- queues cost anything.
WITH RECURSIVE heads AS (
    (SELECT d.tenant_id, d.subscription_id, d.next_attempt_at FROM webhook_deliveries d
     WHERE d.next_attempt_at IS NOT NULL ORDER BY d.subscription_id, d.next_attempt_at LIMIT 1)
    UNION ALL
    SELECT following.tenant_id, following.subscription_id, following.next_attempt_at FROM heads, LATERAL (
        SELECT d.tenant_id, d.subscription_id, d.next_attempt_at FROM webhook_deliveries d
        WHERE d.next_attempt_at IS NOT NULL AND d.subscription_id > heads.subscription_id
        ORDER BY d.subscription_id, d.next_attempt_at LIMIT 1
    ) following
)
SELECT heads.tenant_id, heads.subscription_id FROM heads WHERE heads.next_attempt_at <= @now::timestamptz;

-- name: ClaimDeliveries :many
UPDATE webhook_deliveries SET next_attempt_at = @claimed_until::timestamptz
WHERE ctid = ANY (ARRAY(
    SELECT due.ctid FROM webhook_deliveries due
    WHERE due.tenant_id = @tenant_id AND due.subscription_id = @subscription_id AND due.next_attempt_at <= @now::timestamptz
    ORDER BY due.next_attempt_at LIMIT @most::bigint FOR UPDATE SKIP LOCKED
))
RETURNING *;

-- name: GetEndpoint :one
SELECT t.slug, s.url, s.sealed_headers, s.sealed_secret
FROM subscriptions s JOIN tenants t ON t.id = s.tenant_id WHERE s.tenant_id = $1 AND s.id = $2;

-- name: RecordAttempt :exec
-- A replica whose claim ran out and was taken over records nothing.
UPDATE webhook_deliveries
SET status = @status, attempts = attempts + 1, next_attempt_at = @next_attempt_at, last_status = @last_status,
    last_error = @last_error, finished_at = @finished_at
WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id AND id = @id
    AND next_attempt_at IS NOT DISTINCT FROM @claimed_until::timestamptz;

-- name: RequeueDiscarded :one
WITH requeued AS (
    UPDATE webhook_deliveries SET status = 'pending', attempts = 0, next_attempt_at = @now::timestamptz, finished_at = NULL
    WHERE tenant_id = @tenant_id AND subscription_id = @subscription_id AND status = 'discarded'
    RETURNING 1
)
SELECT count(*) FROM requeued;

-- name: DeleteOldDeliveries :one
WITH deleted AS (
    DELETE FROM webhook_deliveries WHERE ctid = ANY (ARRAY(
        SELECT d.ctid FROM webhook_deliveries d WHERE d.finished_at < @before::timestamptz LIMIT @most::bigint FOR UPDATE SKIP LOCKED
    ))
    RETURNING 1
)
SELECT count(*) FROM deleted;

-- name: CountUnfinishedDeliveries :one
SELECT count(*) FROM webhook_deliveries WHERE next_attempt_at IS NOT NULL;
