-- name: GetCard :one
SELECT * FROM cards WHERE tenant_id = $1 AND id = $2;

-- name: GetCards :many
-- The subquery hides how many ids there are, so one prepared plan serves any number, with a lookup for each.
SELECT c.* FROM unnest((SELECT @ids::uuid[])) AS wanted (id),
    LATERAL (SELECT * FROM cards WHERE cards.tenant_id = @tenant_id AND cards.id = wanted.id LIMIT 1) c;

-- name: LockCard :one
SELECT * FROM cards WHERE tenant_id = $1 AND id = $2 FOR UPDATE;

-- name: LockCardsOfContact :many
SELECT id FROM cards WHERE tenant_id = $1 AND contact_id = $2 ORDER BY id FOR UPDATE;

-- name: NewestCardOfContact :one
-- The stages are spelled so that only the contact's index can serve.
SELECT * FROM cards WHERE tenant_id = @tenant_id AND contact_id = @contact_id::uuid AND (stage_id = ANY (@stage_ids::uuid[])) IS TRUE
ORDER BY id DESC LIMIT 1;

-- name: CompaniesOfContacts :many
SELECT c.id, c.company_id FROM unnest((SELECT @ids::uuid[])) AS wanted (id),
    LATERAL (SELECT p.id, p.company_id FROM contacts p WHERE p.tenant_id = @tenant_id AND p.id = wanted.id LIMIT 1) c;

-- name: HoldContact :exec
SELECT FROM contacts WHERE tenant_id = $1 AND id = $2 FOR KEY SHARE;

-- name: HoldContactOfCard :exec
SELECT FROM contacts p
WHERE p.tenant_id = @tenant_id AND p.id = (SELECT c.contact_id FROM cards c WHERE c.tenant_id = @tenant_id AND c.id = @card_id)
FOR KEY SHARE;

-- name: InsertCard :exec
INSERT INTO cards (tenant_id, id, pipeline_id, stage_id, stage_entered_at, title, contact_id, owner_id, company_id, tags,
                   notes, amount, currency, start_date, due_date, priority, source, qualification, lost_reason, interest,
                   assigned_at, last_contact_at, temperature, expected_close_date, lost_reason_code, fields, search,
                   created_by, updated_by, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25,
        $26, $27, $28, $29, $30, $31);

-- name: UpdateCard :exec
UPDATE cards
SET pipeline_id = $3, stage_id = $4, stage_entered_at = $5, title = $6, contact_id = $7, owner_id = $8, company_id = $9,
    tags = $10, notes = $11, amount = $12, currency = $13, start_date = $14, due_date = $15, priority = $16, source = $17,
    qualification = $18, lost_reason = $19, interest = $20, assigned_at = $21, last_contact_at = $22, temperature = $23,
    expected_close_date = $24, lost_reason_code = $25, fields = $26, search = $27, created_by = $28, updated_by = $29,
    created_at = $30, updated_at = $31
WHERE tenant_id = $1 AND id = $2;

-- name: DeleteCard :exec
DELETE FROM cards WHERE tenant_id = $1 AND id = $2;

-- name: InsertTransition :exec
INSERT INTO card_stage_transitions (tenant_id, id, card_id, pipeline_id, stage_id, stage_name, phase, actor, entered_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: InsertNextTransition :exec
-- It also ends the card's stay in its last stage, and notes whether the card has been in this one before.
WITH ended AS (
    UPDATE card_stage_transitions e SET stay_seconds = extract(epoch FROM $9::timestamptz - e.entered_at)
    WHERE e.tenant_id = $1 AND e.card_id = $3 AND e.stay_seconds IS NULL
)
INSERT INTO card_stage_transitions (tenant_id, id, card_id, pipeline_id, stage_id, stage_name, phase, actor, entered_at, revisit)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9,
        (SELECT coalesce(bool_or(t.stage_id = $5), false) FROM card_stage_transitions t WHERE t.tenant_id = $1 AND t.card_id = $3));

-- name: InsertLink :exec
INSERT INTO card_links (tenant_id, id, from_card_id, to_card_id, created_by, created_at) VALUES ($1, $2, $3, $4, $5, $6);

-- name: ListLinks :many
SELECT sqlc.embed(l), other.id AS other_id, other.title, other.stage_id
FROM card_links l
JOIN cards other ON other.tenant_id = l.tenant_id
    AND other.id = CASE WHEN l.from_card_id = @card_id THEN l.to_card_id ELSE l.from_card_id END
WHERE l.tenant_id = @tenant_id AND (l.from_card_id = @card_id OR l.to_card_id = @card_id) AND l.id < @before
ORDER BY l.id DESC LIMIT @most::bigint;

-- name: DeleteLink :one
DELETE FROM card_links WHERE tenant_id = @tenant_id AND id = @id AND (from_card_id = @card_id OR to_card_id = @card_id) RETURNING *;

-- name: DeleteLinksOfCard :many
DELETE FROM card_links WHERE tenant_id = @tenant_id AND (from_card_id = @card_id OR to_card_id = @card_id) RETURNING *;

-- name: NamesOf :many
SELECT c.id, c.name FROM contacts c WHERE c.tenant_id = @tenant_id AND c.id = ANY (@contact_ids::uuid[])
UNION ALL
SELECT u.id, u.name FROM users u WHERE u.tenant_id = @tenant_id AND u.id = ANY (@user_ids::uuid[]);
