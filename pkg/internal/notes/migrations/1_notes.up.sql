CREATE TABLE tenants (
    id       uuid  PRIMARY KEY DEFAULT gen_random_uuid(),
    slug     text  NOT NULL CONSTRAINT tenants_slug_is_unique UNIQUE,
    key_hash bytea NOT NULL UNIQUE
);

CREATE TABLE notes (
    tenant_id uuid   NOT NULL REFERENCES tenants,
    id        bigint GENERATED ALWAYS AS IDENTITY,
    text      text   NOT NULL,
    author    text   NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
