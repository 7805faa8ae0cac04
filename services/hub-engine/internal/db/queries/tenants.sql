-- name: InsertTenant :one
INSERT INTO tenants (id, slug, name, status, timezone, key_hash, created_at, updated_at)
VALUES (@id, @slug, @name, 'active', @timezone, @key_hash, @now, @now)
ON CONFLICT (slug) DO NOTHING
RETURNING id;

-- name: FindTenant :one
SELECT t.id, t.slug, t.name, t.status, t.timezone,
       EXISTS (SELECT FROM outbox_links l WHERE l.tenant_id = t.id) AS bus, t.created_at, t.updated_at
FROM tenants t WHERE t.id = @id OR t.slug = @slug;

-- name: ListTenants :many
SELECT t.id, t.slug, t.name, t.status, t.timezone,
       EXISTS (SELECT FROM outbox_links l WHERE l.tenant_id = t.id) AS bus, t.created_at, t.updated_at
FROM tenants t WHERE t.id < @before ORDER BY t.id DESC LIMIT @most::bigint;

-- name: FindTenantByKey :one
SELECT id, slug FROM tenants WHERE key_hash = $1 AND status = 'active';

-- name: UpdateTenant :exec
UPDATE tenants SET name = $2, status = $3, timezone = $4, updated_at = $5 WHERE id = $1;

-- name: SetTenantKey :exec
UPDATE tenants SET key_hash = $2, updated_at = $3 WHERE id = $1;

-- name: TenantHasData :one
-- Appointments and entries cannot exist without one of these.
SELECT (EXISTS (SELECT FROM cards WHERE cards.tenant_id = $1)
    OR EXISTS (SELECT FROM contacts WHERE contacts.tenant_id = $1)
    OR EXISTS (SELECT FROM companies WHERE companies.tenant_id = $1))::boolean;

-- name: DeleteTenant :exec
-- Foreign keys are checked when the statement ends, so the order does not matter.
WITH a AS (DELETE FROM webhook_deliveries WHERE webhook_deliveries.tenant_id = $1),
     b AS (DELETE FROM subscriptions WHERE subscriptions.tenant_id = $1),
     c AS (DELETE FROM changes WHERE changes.tenant_id = $1),
     d AS (DELETE FROM appointments WHERE appointments.tenant_id = $1),
     e AS (DELETE FROM entries WHERE entries.tenant_id = $1),
     f AS (DELETE FROM card_links WHERE card_links.tenant_id = $1),
     g AS (DELETE FROM card_stage_transitions WHERE card_stage_transitions.tenant_id = $1),
     h AS (DELETE FROM cards WHERE cards.tenant_id = $1),
     i AS (DELETE FROM contacts WHERE contacts.tenant_id = $1),
     j AS (DELETE FROM companies WHERE companies.tenant_id = $1),
     k AS (DELETE FROM users WHERE users.tenant_id = $1),
     l AS (DELETE FROM stages WHERE stages.tenant_id = $1),
     m AS (DELETE FROM pipelines WHERE pipelines.tenant_id = $1),
     n AS (DELETE FROM kinds WHERE kinds.tenant_id = $1)
DELETE FROM tenants WHERE tenants.id = $1;
