-- name: PutEngine :one
-- Null scopes keep the stored ones.
INSERT INTO engines (name, base_url, scopes, created_at, updated_at)
VALUES (@name, @base_url, coalesce(sqlc.narg(scopes)::text[], '{}'), @now, @now)
ON CONFLICT (name) DO UPDATE
SET base_url = excluded.base_url, scopes = coalesce(sqlc.narg(scopes)::text[], engines.scopes), updated_at = excluded.updated_at
RETURNING sqlc.embed(engines), (xmax = 0)::boolean AS created;

-- name: PruneGrants :exec
UPDATE grants SET scopes = ARRAY(SELECT scope FROM unnest(scopes) AS scope WHERE scope = ANY (@exposed::text[])), updated_at = @now
WHERE target = @target AND NOT scopes <@ @exposed::text[];

-- name: ListEngines :many
SELECT * FROM engines ORDER BY name;

-- name: GetEngine :one
SELECT * FROM engines WHERE name = @name;

-- name: HoldEngine :one
-- Until the commit nobody can delete the engine or take a scope from it.
SELECT * FROM engines WHERE name = @name FOR SHARE;

-- name: HoldEngines :many
SELECT * FROM engines ORDER BY name FOR SHARE;

-- name: LockEngine :one
SELECT name FROM engines WHERE name = @name FOR UPDATE;

-- name: CountEngineUses :one
SELECT (SELECT count(*) FROM engine_keys WHERE engine = @name) AS keys,
       (SELECT count(*) FROM grants WHERE caller = @name OR target = @name) AS grants,
       (SELECT count(*) FROM subscriptions WHERE consumer = @name) AS subscriptions;

-- name: DeleteEngine :exec
DELETE FROM engines WHERE name = @name;

-- name: PutGrant :one
INSERT INTO grants (tenant_id, caller, target, scopes, created_at, updated_at)
VALUES (@tenant_id, @caller, @target, @scopes, @now, @now)
ON CONFLICT (tenant_id, caller, target) DO UPDATE SET scopes = excluded.scopes, updated_at = excluded.updated_at
RETURNING sqlc.embed(grants), (xmax = 0)::boolean AS created;

-- name: ListGrants :many
-- An empty caller is every caller.
SELECT * FROM grants WHERE tenant_id = @tenant_id AND (@caller::text = '' OR caller = @caller) ORDER BY caller, target;

-- name: DeleteGrant :one
DELETE FROM grants WHERE tenant_id = @tenant_id AND caller = @caller AND target = @target RETURNING scopes;

-- name: ResolveTarget :one
SELECT e.base_url, (g.caller IS NOT NULL)::boolean AS granted, coalesce(g.scopes, '{}')::text[] AS scopes
FROM engines e
LEFT JOIN grants g ON g.tenant_id = @tenant_id AND g.caller = @caller AND g.target = e.name
WHERE e.name = @target;
