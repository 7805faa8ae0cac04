-- name: GetSubscription :one
SELECT * FROM subscriptions WHERE tenant_id = @tenant_id AND consumer = @consumer;

-- name: ListSubscriptions :many
-- An empty consumer is every consumer.
SELECT * FROM subscriptions WHERE tenant_id = @tenant_id AND (@consumer::text = '' OR consumer = @consumer) ORDER BY consumer;

-- name: ListSubscriptionsOfEngine :many
SELECT * FROM subscriptions WHERE consumer = @consumer ORDER BY tenant_id;

-- name: CreateSubscription :one
WITH created AS (
    INSERT INTO subscriptions (tenant_id, consumer, types, types_ever, filter, active, max_concurrency, secret, created_at, updated_at)
    VALUES (@tenant_id, @consumer, @types, @types, @filter, @active, @max_concurrency, @secret, @now, @now)
    RETURNING tenant_id, id
), lease AS (
    INSERT INTO leases (tenant_id, subscription_id, cursor)
    SELECT c.tenant_id, c.id, coalesce((SELECT position FROM events e WHERE e.tenant_id = @tenant_id ORDER BY position DESC LIMIT 1), 0)
    FROM created c
), tally AS (
    INSERT INTO tallies (tenant_id, subscription_id) SELECT c.tenant_id, c.id FROM created c
)
SELECT id FROM created;

-- name: UpdateSubscription :exec
UPDATE subscriptions
SET types = @types, filter = @filter, active = @active, max_concurrency = @max_concurrency, updated_at = @now,
    types_ever = CASE WHEN cardinality(types_ever) < 200 THEN ARRAY(SELECT DISTINCT unnest(types_ever || @types)) ELSE '{*}' END
WHERE tenant_id = @tenant_id AND id = @id;

-- name: RotateSubscriptionSecret :one
UPDATE subscriptions
SET secret = @secret, previous_secret_until = sqlc.narg(previous_until), updated_at = @now,
    previous_secret = CASE WHEN sqlc.narg(previous_until)::timestamptz IS NOT NULL THEN secret END
WHERE tenant_id = @tenant_id AND consumer = @consumer
RETURNING id;

-- name: BumpRoutingVersion :exec
UPDATE tenants SET routing_version = routing_version + 1 WHERE id = @tenant_id;

-- name: DeleteDeliveries :exec
WITH done AS (DELETE FROM deleted_subscriptions s WHERE s.tenant_id = @tenant_id AND s.subscription_id = @subscription_id),
     queued AS (DELETE FROM queue q WHERE q.tenant_id = @tenant_id AND q.subscription_id = @subscription_id),
     parked AS (DELETE FROM lanes l WHERE l.tenant_id = @tenant_id AND l.subscription_id = @subscription_id),
     failures AS (DELETE FROM failed_attempts a WHERE a.tenant_id = @tenant_id AND a.subscription_id = @subscription_id)
DELETE FROM finished f WHERE f.tenant_id = @tenant_id AND f.subscription_id = @subscription_id;

-- name: DeleteSubscription :exec
WITH deleted AS (DELETE FROM subscriptions s WHERE s.tenant_id = @tenant_id AND s.id = @id RETURNING s.tenant_id, s.id)
INSERT INTO deleted_subscriptions SELECT * FROM deleted;

-- name: ClaimDeletedSubscription :one
SELECT * FROM deleted_subscriptions LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: HasDeliveries :one
SELECT (EXISTS (SELECT FROM queue q WHERE q.tenant_id = @tenant_id AND q.subscription_id = @subscription_id)
     OR EXISTS (SELECT FROM finished f WHERE f.tenant_id = @tenant_id AND f.subscription_id = @subscription_id))::boolean;
