-- name: LockSigningKeys :exec
SELECT pg_advisory_xact_lock(3, 0);

-- name: ListSigningKeys :many
SELECT * FROM signing_keys WHERE expires_at IS NULL OR expires_at > @now::timestamptz ORDER BY serial;

-- name: CreateSigningKey :exec
INSERT INTO signing_keys (kid, private_key, created_at, known_at, signs_from) VALUES (@kid, @private_key, @now, @known_at, @signs_from);

-- name: RetireSigningKeys :exec
UPDATE signing_keys SET expires_at = @expires_at::timestamptz WHERE signs_from IS NOT NULL AND expires_at IS NULL;

-- name: DeleteSigningKeys :exec
-- Deletes the expired keys or, to revoke, all but the next one.
DELETE FROM signing_keys WHERE expires_at <= @now::timestamptz OR (@revoke::boolean AND signs_from IS NOT NULL);

-- name: PromoteSigningKey :exec
UPDATE signing_keys SET signs_from = @signs_from::timestamptz WHERE signs_from IS NULL;
