-- name: LoadLayout :one
-- One statement, so that the three lists agree.
SELECT json_build_object(
    'kinds', (SELECT json_agg(k ORDER BY k.id) FROM kinds k WHERE k.tenant_id = @tenant_id::uuid),
    'pipelines', (SELECT json_agg(p ORDER BY p.id) FROM pipelines p WHERE p.tenant_id = @tenant_id::uuid),
    'stages', (SELECT json_agg(s ORDER BY s.position) FROM stages s WHERE s.tenant_id = @tenant_id::uuid)
)::text;

-- name: PutKind :exec
INSERT INTO kinds (tenant_id, id, slug, builtin, label, core_fields, field_schema, field_options, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
ON CONFLICT (tenant_id, slug) DO UPDATE
SET label = $5, core_fields = $6, field_schema = $7, field_options = $8, updated_at = $10;

-- name: DeleteKind :exec
DELETE FROM kinds WHERE tenant_id = $1 AND slug = $2;

-- name: PutPipeline :exec
INSERT INTO pipelines (tenant_id, id, slug, name, kind, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7)
ON CONFLICT (tenant_id, id) DO UPDATE SET name = $4, updated_at = $7;

-- name: DeletePipeline :exec
DELETE FROM pipelines WHERE tenant_id = $1 AND id = $2;

-- name: PutStage :exec
INSERT INTO stages (tenant_id, id, pipeline_id, slug, name, position, phase, outcome, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
ON CONFLICT (tenant_id, pipeline_id, id) DO UPDATE SET name = $5, position = $6, phase = $7, outcome = $8, updated_at = $10;

-- name: DeleteStage :exec
DELETE FROM stages WHERE tenant_id = $1 AND pipeline_id = $2 AND id = $3;

-- name: StageHasCards :one
SELECT EXISTS (SELECT FROM cards WHERE tenant_id = $1 AND stage_id = $2);
