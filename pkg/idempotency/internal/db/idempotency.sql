-- name: Find :one
SELECT fingerprint, response FROM idempotency_records
WHERE tenant_id = @tenant_id AND engine = @engine AND key = @key AND expires_at > @now;

-- name: Store :exec
INSERT INTO idempotency_records (tenant_id, engine, key, fingerprint, response, expires_at)
VALUES (@tenant_id, @engine, @key, @fingerprint, @response, @expires_at)
ON CONFLICT (tenant_id, engine, key) DO UPDATE
SET fingerprint = excluded.fingerprint, response = excluded.response, expires_at = excluded.expires_at;

-- name: DeleteExpired :one
WITH deleted AS (
    DELETE FROM idempotency_records
    WHERE ctid = ANY (ARRAY(
        SELECT r.ctid FROM idempotency_records r WHERE r.expires_at <= @now LIMIT @batch_size FOR UPDATE SKIP LOCKED
    ))
    RETURNING 1
)
SELECT count(*) FROM deleted;

-- name: DeleteOfTenant :exec
DELETE FROM idempotency_records WHERE tenant_id = @tenant_id;
