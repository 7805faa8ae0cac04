-- name: FindKey :one
SELECT t.id, t.slug, ''::text AS engine FROM tenants t WHERE t.key_hash = @key_hash
UNION ALL
SELECT t.id, t.slug, k.engine FROM engine_keys k JOIN tenants t ON t.id = k.tenant_id WHERE k.key_hash = @key_hash;

-- name: CreateTenant :one
INSERT INTO tenants (slug, name, key_hash, created_at) VALUES (@slug, @name, @key_hash, @now)
ON CONFLICT (slug) DO NOTHING
RETURNING *;

-- name: GetTenant :one
SELECT * FROM tenants WHERE slug = @slug;

-- name: ListTenants :many
SELECT * FROM tenants ORDER BY slug;

-- name: SetTenantKey :exec
UPDATE tenants SET key_hash = @key_hash WHERE id = @id;

-- name: LockTenant :exec
-- Publishes and changes of configuration take turns on this lock. It has to be a statement of its own: the one that
-- waits for it reads from a snapshot taken before the wait.
SELECT pg_advisory_xact_lock(1, hashtext(sqlc.arg(tenant_id)::uuid::text));

-- name: LockHistory :exec
-- Taken to queue or delete old events, so that retention never deletes an event that is being queued. Publishing
-- does not need it. Locks are taken in this order: engine, history, tenant, subscription, lease.
SELECT pg_advisory_xact_lock(2, hashtext(sqlc.arg(tenant_id)::uuid::text));

-- name: DeleteTenant :exec
WITH deleted AS (DELETE FROM tenants WHERE id = @tenant_id RETURNING id)
INSERT INTO deleted_tenants SELECT id FROM deleted;

-- name: ClaimDeletedTenant :one
SELECT tenant_id FROM deleted_tenants LIMIT 1 FOR UPDATE SKIP LOCKED;

-- name: DeleteEvents :exec
WITH done AS (DELETE FROM deleted_tenants WHERE deleted_tenants.tenant_id = @tenant_id),
     spans AS (DELETE FROM event_spans WHERE event_spans.tenant_id = @tenant_id)
DELETE FROM events WHERE events.tenant_id = @tenant_id;

-- name: PutEngineKey :one
INSERT INTO engine_keys (tenant_id, engine, key_hash, created_at) VALUES (@tenant_id, @engine, @key_hash, @now)
ON CONFLICT (tenant_id, engine) DO UPDATE SET key_hash = excluded.key_hash, rotated_at = excluded.created_at
RETURNING (rotated_at IS NULL)::boolean AS created;

-- name: ListEngineKeys :many
SELECT * FROM engine_keys WHERE tenant_id = @tenant_id ORDER BY engine;

-- name: DeleteEngineKey :one
DELETE FROM engine_keys WHERE tenant_id = @tenant_id AND engine = @engine RETURNING engine;
