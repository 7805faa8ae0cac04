-- name: CatalogStamp :one
-- Revisions only grow, so any change alters the count or the sum.
SELECT count(*) AS entries, coalesce(sum(revision), 0)::bigint AS revisions FROM event_types;

-- name: ListEventTypes :many
SELECT * FROM event_types ORDER BY type COLLATE "C", version;

-- name: PutEventType :one
INSERT INTO event_types (type, version, content, subject, description, schema, updated_at)
VALUES (@type, @version, @content, @subject, @description, @schema, @now)
ON CONFLICT (type, version) DO UPDATE
SET content = excluded.content, subject = excluded.subject, description = excluded.description, schema = excluded.schema,
    updated_at = excluded.updated_at, revision = DEFAULT
RETURNING sqlc.embed(event_types), (xmax = 0)::boolean AS created;

-- name: DeleteEventType :many
-- Version 0 is every version.
DELETE FROM event_types WHERE type = @type AND @version::integer IN (0, version) RETURNING version;
