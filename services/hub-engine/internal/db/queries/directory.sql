-- name: GetUser :one
SELECT * FROM users WHERE tenant_id = $1 AND id = $2;

-- name: LockUser :one
SELECT * FROM users WHERE tenant_id = $1 AND id = $2 FOR UPDATE;

-- name: PutUser :exec
INSERT INTO users (tenant_id, id, name, email, active, external_refs, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
ON CONFLICT (tenant_id, id) DO UPDATE SET name = $3, email = $4, active = $5, external_refs = $6, updated_at = $8;

-- name: DeleteUserRefs :exec
DELETE FROM user_refs WHERE tenant_id = $1 AND user_id = $2;

-- name: InsertUserRef :exec
INSERT INTO user_refs (tenant_id, system, external_id, user_id) VALUES ($1, $2, $3, $4);

-- name: UserInUse :one
SELECT (EXISTS (SELECT FROM cards c WHERE c.tenant_id = @tenant_id AND c.owner_id = @id::uuid)
    OR EXISTS (SELECT FROM entries e WHERE e.tenant_id = @tenant_id AND e.owner_id = @id::uuid)
    OR EXISTS (SELECT FROM appointments a WHERE a.tenant_id = @tenant_id AND a.owner_id = @id::uuid))::boolean;

-- name: DeleteUser :exec
DELETE FROM users WHERE tenant_id = $1 AND id = $2;

-- name: GetCompany :one
SELECT * FROM companies WHERE tenant_id = $1 AND id = $2;

-- name: LockCompany :one
SELECT * FROM companies WHERE tenant_id = $1 AND id = $2 FOR UPDATE;

-- name: HoldCompanies :many
SELECT id FROM companies WHERE tenant_id = @tenant_id AND id = ANY (@ids::uuid[]) FOR KEY SHARE;

-- name: PutCompany :exec
INSERT INTO companies (tenant_id, id, name, website, phone, email, notes, tags, search, created_by, updated_by, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
ON CONFLICT (tenant_id, id) DO UPDATE
SET name = $3, website = $4, phone = $5, email = $6, notes = $7, tags = $8, search = $9, updated_by = $11, updated_at = $13;

-- name: CompanyInUse :one
SELECT (EXISTS (SELECT FROM cards c WHERE c.tenant_id = @tenant_id AND c.company_id = @id::uuid)
    OR EXISTS (SELECT FROM contacts p WHERE p.tenant_id = @tenant_id AND p.company_id = @id::uuid))::boolean;

-- name: DeleteCompany :exec
DELETE FROM companies WHERE tenant_id = $1 AND id = $2;

-- name: GetContact :one
SELECT * FROM contacts WHERE tenant_id = $1 AND id = $2;

-- name: GetDuplicates :many
SELECT id, name, phone, email, company_id, created_at FROM contacts WHERE tenant_id = @tenant_id AND id = ANY (@ids::uuid[]);

-- name: LockContact :one
SELECT * FROM contacts WHERE tenant_id = $1 AND id = $2 FOR UPDATE;

-- name: LockContactForEdit :one
-- Cards and entries can still be made for it meanwhile.
SELECT * FROM contacts WHERE tenant_id = $1 AND id = $2 FOR NO KEY UPDATE;

-- name: FindContactByIdentity :one
SELECT * FROM contacts c WHERE c.tenant_id = $1 AND c.id = (
    SELECT i.contact_id FROM identity_owners i
    WHERE i.tenant_id = $1 AND i.channel = $2 AND i.account_id = $3 AND i.external_id = $4
);

-- name: LockMatchingContacts :many
-- Each value is looked up alone, so that the plan holds however stale the statistics are during an import. Two
-- contacts for a phone or an email are enough to know that it is ambiguous.
SELECT c.* FROM (
    SELECT found.id FROM (
        SELECT unnest(@channels::text[]) AS channel, unnest(@account_ids::text[]) AS account_id, unnest(@external_ids::text[]) AS external_id
    ) wanted, LATERAL (
        SELECT i.contact_id AS id FROM identity_owners i
        WHERE i.tenant_id = @tenant_id AND i.external_id = wanted.external_id AND i.channel = wanted.channel AND i.account_id = wanted.account_id
        LIMIT 1
    ) found
    UNION
    SELECT found.id FROM unnest(@phone_keys::text[]) AS wanted (key), LATERAL (
        SELECT p.id FROM contacts p WHERE p.tenant_id = @tenant_id AND p.phone_key = wanted.key ORDER BY p.phone_key, p.id LIMIT 2
    ) found
    UNION
    SELECT found.id FROM unnest(@email_keys::text[]) AS wanted (key), LATERAL (
        SELECT e.id FROM contacts e WHERE e.tenant_id = @tenant_id AND e.email_key = wanted.key ORDER BY e.email_key, e.id LIMIT 2
    ) found
    ORDER BY 1
) matched, LATERAL (SELECT * FROM contacts WHERE contacts.tenant_id = @tenant_id AND contacts.id = matched.id FOR NO KEY UPDATE) c;

-- name: PutContact :exec
INSERT INTO contacts (tenant_id, id, name, phone, email, company_id, notes, tags, identities, phone_key, email_key, search,
                      created_by, updated_by, created_at, updated_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
ON CONFLICT (tenant_id, id) DO UPDATE
SET name = $3, phone = $4, email = $5, company_id = $6, notes = $7, tags = $8, identities = $9, phone_key = $10,
    email_key = $11, search = $12, updated_by = $14, updated_at = $16;

-- name: DeleteContact :exec
DELETE FROM contacts WHERE tenant_id = $1 AND id = $2;

-- name: InsertIdentityOwner :exec
INSERT INTO identity_owners (tenant_id, channel, account_id, external_id, contact_id) VALUES ($1, $2, $3, $4, $5);

-- name: DeleteIdentityOwner :exec
DELETE FROM identity_owners WHERE tenant_id = $1 AND channel = $2 AND account_id = $3 AND external_id = $4;

-- name: DuplicatePhones :many
SELECT shared.value::text AS value, shared.count::bigint AS count, ARRAY(
    SELECT c.id FROM contacts c WHERE c.tenant_id = @tenant_id AND c.phone_key = shared.value ORDER BY c.id LIMIT 20
)::uuid[] AS ids
FROM (
    SELECT k.phone_key AS value, count(*) FROM contacts k WHERE k.tenant_id = @tenant_id AND k.phone_key > @after::text
    GROUP BY 1 HAVING count(*) > 1 ORDER BY 1 LIMIT @most::bigint
) shared
ORDER BY shared.value;

-- name: DuplicateEmails :many
SELECT shared.value::text AS value, shared.count::bigint AS count, ARRAY(
    SELECT c.id FROM contacts c WHERE c.tenant_id = @tenant_id AND c.email_key = shared.value ORDER BY c.id LIMIT 20
)::uuid[] AS ids
FROM (
    SELECT k.email_key AS value, count(*) FROM contacts k WHERE k.tenant_id = @tenant_id AND k.email_key > @after::text
    GROUP BY 1 HAVING count(*) > 1 ORDER BY 1 LIMIT @most::bigint
) shared
ORDER BY shared.value;
