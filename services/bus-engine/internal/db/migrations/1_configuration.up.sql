-- What the admin and the tenants configure. It is small and changes rarely.

CREATE TABLE engines (
    name       text        PRIMARY KEY,
    base_url   text        NOT NULL,
    scopes     text[]      NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL
);

CREATE TABLE tenants (
    id              uuid        PRIMARY KEY DEFAULT gen_random_uuid(),
    slug            text        NOT NULL UNIQUE,
    name            text        NOT NULL,
    key_hash        bytea       NOT NULL UNIQUE,
    -- Counts changes to the subscriptions, so that a publish can tell that its cached copy is stale.
    routing_version bigint      NOT NULL DEFAULT 1,
    created_at      timestamptz NOT NULL
);

CREATE TABLE engine_keys (
    tenant_id  uuid        NOT NULL CONSTRAINT engine_keys_tenant REFERENCES tenants ON DELETE CASCADE,
    engine     text        NOT NULL REFERENCES engines ON DELETE CASCADE,
    key_hash   bytea       NOT NULL UNIQUE,
    created_at timestamptz NOT NULL,
    rotated_at timestamptz,
    PRIMARY KEY (tenant_id, engine)
);

CREATE TABLE grants (
    tenant_id  uuid        NOT NULL CONSTRAINT grants_tenant REFERENCES tenants ON DELETE CASCADE,
    caller     text        NOT NULL REFERENCES engines ON DELETE CASCADE,
    target     text        NOT NULL REFERENCES engines ON DELETE CASCADE,
    scopes     text[]      NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, caller, target)
);

CREATE TABLE subscriptions (
    tenant_id             uuid        NOT NULL CONSTRAINT subscriptions_tenant REFERENCES tenants ON DELETE CASCADE,
    -- Never reused, so a subscription that is deleted and made again inherits nothing.
    id                    bigint      GENERATED ALWAYS AS IDENTITY,
    consumer              text        NOT NULL REFERENCES engines,
    types                 text[]      NOT NULL,
    -- Every pattern it has had. A search of its deliveries skips the types that none of them matches.
    types_ever            text[]      NOT NULL,
    filter                text        NOT NULL,
    active                boolean     NOT NULL,
    max_concurrency       integer     NOT NULL,
    secret                bytea       NOT NULL,
    previous_secret       bytea,
    previous_secret_until timestamptz,
    created_at            timestamptz NOT NULL,
    updated_at            timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id),
    UNIQUE (tenant_id, consumer)
);

CREATE TABLE event_types (
    type        text        NOT NULL,
    version     integer     NOT NULL,
    content     boolean     NOT NULL,
    subject     text        NOT NULL,
    description text        NOT NULL,
    schema      text        NOT NULL,
    -- Drawn anew on each write, so that a replica can tell cheaply whether its compiled catalog is current.
    revision    bigint      GENERATED ALWAYS AS IDENTITY,
    updated_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (type, version)
);

CREATE TABLE signing_keys (
    serial      bigint      GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kid         text        NOT NULL UNIQUE,
    private_key bytea       NOT NULL,
    created_at  timestamptz NOT NULL,
    -- From then on every verifier has the key, or would fetch it.
    known_at    timestamptz NOT NULL,
    signs_from  timestamptz, -- Null for the next key.
    expires_at  timestamptz  -- Null until a rotation replaces it.
);

-- It names tenants by slug and has no foreign key, because it outlives them.
CREATE TABLE audit_log (
    id         bigint      GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at         timestamptz NOT NULL,
    action     text        NOT NULL,
    tenant     text,
    target     text        NOT NULL,
    actor      text        NOT NULL,
    credential text        NOT NULL,
    request_id text        NOT NULL,
    detail     text        NOT NULL
);

-- A list that orders by id + 0 can only use these, and never filters the primary key for a value that is rare.
CREATE INDEX audit_log_by_tenant ON audit_log (tenant, (id + 0));
CREATE INDEX audit_log_by_action ON audit_log (action, (id + 0));
CREATE INDEX audit_log_by_actor ON audit_log (actor, (id + 0));
