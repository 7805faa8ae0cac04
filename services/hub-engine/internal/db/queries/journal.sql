-- name: HoldConfig :exec
SELECT hold_config(@tenant_id::uuid, @version::bigint);

-- name: LockConfig :exec
-- The exclusive side of hold_config's lock.
SELECT pg_advisory_xact_lock(uuid_hash_extended(@tenant_id::uuid, 1));

-- name: BumpConfig :exec
UPDATE tenants SET config_version = config_version + 1 WHERE id = $1;

-- name: ConfigVersion :one
SELECT config_version FROM tenants WHERE id = $1;

-- name: LoadSettings :one
SELECT t.config_version, t.timezone,
       EXISTS (SELECT FROM outbox_links l WHERE l.tenant_id = t.id) AS bus_linked,
       (SELECT coalesce(json_agg(json_build_object('id', s.id, 'types', s.event_types)), '[]')
        FROM subscriptions s WHERE s.tenant_id = t.id)::text AS webhooks
FROM tenants t WHERE t.id = $1;

-- name: LockName :exec
SELECT pg_advisory_xact_lock(hashtextextended(@name::text, uuid_hash_extended(@tenant_id::uuid, 2)));

-- name: InsertChange :exec
INSERT INTO changes (tenant_id, id, entity, entity_id, action, diff, actor, request_id, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: InsertDelivery :exec
INSERT INTO webhook_deliveries (tenant_id, subscription_id, id, event_id, type, entity_id, request_id, created_at, next_attempt_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8);
