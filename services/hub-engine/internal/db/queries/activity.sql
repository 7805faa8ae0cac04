-- name: GetEntry :one
SELECT * FROM entries WHERE tenant_id = $1 AND id = $2;

-- name: LockEntry :one
SELECT * FROM entries WHERE tenant_id = $1 AND id = $2 FOR UPDATE;

-- name: LockEntriesOfContact :many
SELECT id FROM entries WHERE tenant_id = @tenant_id AND contact_id = @contact_id::uuid FOR UPDATE;

-- name: PutEntry :exec
INSERT INTO entries (tenant_id, id, type, card_id, contact_id, title, body, occurred_at, owner_id, tags,
                     created_by, updated_by, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
ON CONFLICT (tenant_id, id) DO UPDATE
SET type = $3, card_id = $4, contact_id = $5, title = $6, body = $7, occurred_at = $8, owner_id = $9, tags = $10,
    updated_by = $12, updated_at = $14;

-- name: DeleteEntry :exec
DELETE FROM entries WHERE tenant_id = $1 AND id = $2;

-- name: LockEntriesOfCard :many
SELECT id FROM entries WHERE tenant_id = @tenant_id AND card_id = @card_id::uuid FOR UPDATE;

-- name: GetEntries :many
SELECT r.* FROM unnest((SELECT @ids::uuid[])) AS wanted (id),
    LATERAL (SELECT * FROM entries WHERE entries.tenant_id = @tenant_id AND entries.id = wanted.id LIMIT 1) r;

-- name: GetAppointment :one
SELECT * FROM appointments WHERE tenant_id = $1 AND id = $2;

-- name: LockAppointment :one
SELECT * FROM appointments WHERE tenant_id = $1 AND id = $2 FOR UPDATE;

-- name: PutAppointment :exec
INSERT INTO appointments (tenant_id, id, card_id, type, status, scheduled_at, duration_minutes, owner_id, location, notes,
                          outcome, cancel_reason, created_by, updated_by, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
ON CONFLICT (tenant_id, id) DO UPDATE
SET type = $4, status = $5, scheduled_at = $6, duration_minutes = $7, owner_id = $8, location = $9, notes = $10,
    outcome = $11, cancel_reason = $12, updated_by = $14, updated_at = $16;

-- name: DeleteAppointment :exec
DELETE FROM appointments WHERE tenant_id = $1 AND id = $2;

-- name: LockAppointmentsOfCard :many
SELECT id FROM appointments WHERE tenant_id = $1 AND card_id = $2 FOR UPDATE;

-- name: GetAppointments :many
SELECT r.* FROM unnest((SELECT @ids::uuid[])) AS wanted (id),
    LATERAL (SELECT * FROM appointments WHERE appointments.tenant_id = @tenant_id AND appointments.id = wanted.id LIMIT 1) r;
