-- name: RecordAudit :exec
INSERT INTO audit_log (at, action, tenant, target, actor, credential, request_id, detail)
VALUES (@at, @action, nullif(@tenant::text, ''), @target, @actor, @credential, @request_id, @detail);
