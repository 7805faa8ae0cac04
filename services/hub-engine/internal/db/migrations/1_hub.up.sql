-- Every key starts with the tenant, and every reference includes it, so no row can point into another tenant.
-- An id begins with its row's created_at (see package rowid), so an index that ends in id is in order of creation.
-- A `search` column is the row's searchable text, without case or accents. Its index has its trigrams and, for the
-- words that have none (one letter, a symbol, an emoji), its characters.

CREATE EXTENSION IF NOT EXISTS pg_trgm WITH SCHEMA public;

CREATE TABLE tenants (
    id             uuid PRIMARY KEY,
    slug           text NOT NULL UNIQUE,
    name           text NOT NULL,
    status         text NOT NULL CHECK (status IN ('active', 'disabled')),
    timezone       text NOT NULL,
    key_hash       bytea NOT NULL UNIQUE,
    -- Grows with each change to what replicas cache: the zone, kinds, pipelines, stages, webhooks and the bus link.
    config_version bigint NOT NULL DEFAULT 0,
    created_at     timestamptz NOT NULL,
    updated_at     timestamptz NOT NULL
);

-- hold_config keeps the tenant's configuration from changing until the transaction ends, and fails unless it is at
-- the version that the caller has cached. The check is a statement of its own, so it sees what committed while the
-- lock was awaited.
CREATE FUNCTION hold_config(tenant uuid, version bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(uuid_hash_extended(tenant, 1));
    PERFORM FROM tenants WHERE id = tenant AND config_version = version;
    IF NOT FOUND THEN
        RAISE check_violation USING MESSAGE = 'the configuration has changed', CONSTRAINT = 'config_is_current';
    END IF;
END
$$;

CREATE TABLE kinds (
    tenant_id     uuid NOT NULL REFERENCES tenants,
    id            uuid NOT NULL,
    slug          text NOT NULL,
    builtin       boolean NOT NULL,
    label         jsonb NOT NULL,
    core_fields   jsonb NOT NULL,
    field_schema  jsonb NOT NULL,
    field_options jsonb NOT NULL,
    created_at    timestamptz NOT NULL,
    updated_at    timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, slug)
);

CREATE TABLE pipelines (
    tenant_id  uuid NOT NULL,
    id         uuid NOT NULL,
    slug       text NOT NULL,
    name       text NOT NULL,
    kind       text NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id),
    UNIQUE (tenant_id, slug),
    FOREIGN KEY (tenant_id, kind) REFERENCES kinds
);

CREATE TABLE stages (
    tenant_id   uuid NOT NULL,
    id          uuid NOT NULL,
    pipeline_id uuid NOT NULL,
    slug        text NOT NULL,
    name        text NOT NULL,
    position    integer NOT NULL,
    phase       text,
    outcome     text NOT NULL,
    created_at  timestamptz NOT NULL,
    updated_at  timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, pipeline_id, id),
    FOREIGN KEY (tenant_id, pipeline_id) REFERENCES pipelines
);

CREATE TABLE users (
    tenant_id     uuid NOT NULL REFERENCES tenants,
    id            uuid NOT NULL,
    name          text NOT NULL,
    email         text,
    active        boolean NOT NULL,
    external_refs jsonb NOT NULL,
    created_at    timestamptz NOT NULL,
    updated_at    timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id)
);

-- The unique index of users.external_refs.
CREATE TABLE user_refs (
    tenant_id   uuid NOT NULL,
    system      text NOT NULL,
    external_id text NOT NULL,
    user_id     uuid NOT NULL,
    CONSTRAINT user_refs_have_one_owner PRIMARY KEY (tenant_id, system, external_id),
    UNIQUE (tenant_id, user_id, system),
    FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE CASCADE
);

CREATE TABLE companies (
    tenant_id  uuid NOT NULL REFERENCES tenants,
    id         uuid NOT NULL,
    name       text NOT NULL,
    website    text,
    phone      text,
    email      text,
    notes      text,
    tags       text[] NOT NULL,
    search     text COLLATE "C" NOT NULL,
    created_by text,
    updated_by text,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
-- Every search reads a GIN index's pending list whole, so each is kept short.
CREATE INDEX ON companies USING gin (search gin_trgm_ops, string_to_array(search, NULL)) WITH (gin_pending_list_limit = 1024);
CREATE INDEX ON companies USING gin (tags) WITH (gin_pending_list_limit = 256) WHERE tags <> '{}';

CREATE TABLE contacts (
    tenant_id  uuid NOT NULL REFERENCES tenants,
    id         uuid NOT NULL,
    name       text,
    phone      text,
    email      text,
    company_id uuid,
    notes      text,
    tags       text[] NOT NULL,
    identities jsonb NOT NULL,
    phone_key  text,
    email_key  text,
    search     text COLLATE "C" NOT NULL,
    created_by text,
    updated_by text,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id),
    CONSTRAINT contacts_company_id FOREIGN KEY (tenant_id, company_id) REFERENCES companies
);
CREATE INDEX ON contacts (tenant_id, phone_key, id) WHERE phone_key IS NOT NULL;
CREATE INDEX ON contacts (tenant_id, email_key, id) WHERE email_key IS NOT NULL;
CREATE INDEX ON contacts (tenant_id, company_id, id) WHERE company_id IS NOT NULL;
CREATE INDEX ON contacts USING gin (search gin_trgm_ops, string_to_array(search, NULL)) WITH (gin_pending_list_limit = 1024);
CREATE INDEX ON contacts USING gin (tags) WITH (gin_pending_list_limit = 256) WHERE tags <> '{}';

-- The unique index of contacts.identities.
CREATE TABLE identity_owners (
    tenant_id   uuid NOT NULL,
    channel     text NOT NULL,
    account_id  text NOT NULL,
    external_id text NOT NULL,
    contact_id  uuid NOT NULL,
    CONSTRAINT identities_have_one_owner PRIMARY KEY (tenant_id, external_id, channel, account_id),
    FOREIGN KEY (tenant_id, contact_id) REFERENCES contacts ON DELETE CASCADE
);
CREATE INDEX ON identity_owners (tenant_id, contact_id);

CREATE TABLE cards (
    tenant_id           uuid NOT NULL,
    id                  uuid NOT NULL,
    pipeline_id         uuid NOT NULL,
    stage_id            uuid NOT NULL,
    stage_entered_at    timestamptz NOT NULL,
    title               text,
    contact_id          uuid,
    owner_id            uuid,
    company_id          uuid,
    tags                text[] NOT NULL,
    notes               text,
    amount              numeric,
    currency            text,
    start_date          timestamptz,
    due_date            timestamptz,
    priority            text,
    source              text,
    qualification       json,
    lost_reason         text,
    interest            text,
    assigned_at         timestamptz,
    last_contact_at     timestamptz,
    temperature         text,
    expected_close_date date,
    lost_reason_code    text,
    fields              jsonb NOT NULL,
    search              text COLLATE "C" NOT NULL,
    created_by          text,
    updated_by          text,
    created_at          timestamptz NOT NULL,
    updated_at          timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, pipeline_id, stage_id) REFERENCES stages,
    CONSTRAINT cards_contact_id FOREIGN KEY (tenant_id, contact_id) REFERENCES contacts,
    CONSTRAINT cards_owner_id FOREIGN KEY (tenant_id, owner_id) REFERENCES users,
    CONSTRAINT cards_company_id FOREIGN KEY (tenant_id, company_id) REFERENCES companies
);
CREATE INDEX ON cards (tenant_id, pipeline_id, id);
-- A board's counts and totals come from this index alone. Without the pipeline, deleting a stage would check its
-- foreign key through the index above.
CREATE INDEX ON cards (tenant_id, stage_id, id, pipeline_id) INCLUDE (currency, amount);
CREATE INDEX ON cards (tenant_id, contact_id, id) WHERE contact_id IS NOT NULL;
CREATE INDEX ON cards (tenant_id, owner_id, id) WHERE owner_id IS NOT NULL;
CREATE INDEX ON cards (tenant_id, company_id, id) WHERE company_id IS NOT NULL;
CREATE INDEX ON cards (tenant_id, source, id) WHERE source IS NOT NULL;
-- The sorts. They keep their nulls, which are listed last. One stage's cards are picked out without reading the others.
CREATE INDEX ON cards (tenant_id, updated_at, id, stage_id);
CREATE INDEX ON cards (tenant_id, due_date, id, stage_id);
CREATE INDEX ON cards (tenant_id, amount, id, stage_id);
CREATE INDEX ON cards (tenant_id, expected_close_date, id, stage_id);
CREATE INDEX ON cards (tenant_id, last_contact_at, id, stage_id);
CREATE INDEX ON cards USING gist (tstzrange(least(start_date, due_date), greatest(start_date, due_date), '[]'))
    WHERE start_date IS NOT NULL OR due_date IS NOT NULL;
CREATE INDEX ON cards USING gin (search gin_trgm_ops, string_to_array(search, NULL)) WITH (gin_pending_list_limit = 1024);
CREATE INDEX ON cards USING gin (tags) WITH (gin_pending_list_limit = 256) WHERE tags <> '{}';
CREATE INDEX ON cards USING gin (fields jsonb_path_ops) WITH (gin_pending_list_limit = 256) WHERE fields <> '{}';

-- The pipeline, the name and the phase are as they were then, and outlive the stage.
CREATE TABLE card_stage_transitions (
    tenant_id    uuid NOT NULL,
    id           uuid NOT NULL,
    card_id      uuid NOT NULL,
    pipeline_id  uuid NOT NULL,
    stage_id     uuid,
    stage_name   text NOT NULL,
    phase        text,
    actor        text,
    entered_at   timestamptz NOT NULL,
    -- These two spare the funnel from sorting every card's history.
    revisit      boolean NOT NULL DEFAULT false,
    stay_seconds double precision,
    PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, card_id) REFERENCES cards ON DELETE CASCADE,
    FOREIGN KEY (tenant_id, pipeline_id, stage_id) REFERENCES stages ON DELETE SET NULL (stage_id)
);
CREATE INDEX ON card_stage_transitions (tenant_id, card_id, id);
CREATE INDEX ON card_stage_transitions (tenant_id, pipeline_id, id);
CREATE INDEX ON card_stage_transitions (tenant_id, stage_id, pipeline_id);

CREATE TABLE card_links (
    tenant_id    uuid NOT NULL,
    id           uuid NOT NULL,
    from_card_id uuid NOT NULL,
    to_card_id   uuid NOT NULL CHECK (to_card_id <> from_card_id),
    created_by   text,
    created_at   timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id),
    CONSTRAINT card_links_from FOREIGN KEY (tenant_id, from_card_id) REFERENCES cards,
    CONSTRAINT card_links_card_id FOREIGN KEY (tenant_id, to_card_id) REFERENCES cards
);
CREATE UNIQUE INDEX card_links_are_unique
    ON card_links (tenant_id, least(from_card_id, to_card_id), greatest(from_card_id, to_card_id));
CREATE INDEX ON card_links (tenant_id, from_card_id);
CREATE INDEX ON card_links (tenant_id, to_card_id);

CREATE TABLE entries (
    tenant_id   uuid NOT NULL,
    id          uuid NOT NULL,
    type        text NOT NULL,
    card_id     uuid,
    contact_id  uuid,
    title       text,
    body        text,
    occurred_at timestamptz NOT NULL,
    owner_id    uuid,
    tags        text[] NOT NULL,
    created_by  text,
    updated_by  text,
    created_at  timestamptz NOT NULL,
    updated_at  timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id),
    CHECK (card_id IS NOT NULL OR contact_id IS NOT NULL),
    CONSTRAINT entries_card_id FOREIGN KEY (tenant_id, card_id) REFERENCES cards,
    CONSTRAINT entries_contact_id FOREIGN KEY (tenant_id, contact_id) REFERENCES contacts,
    CONSTRAINT entries_owner_id FOREIGN KEY (tenant_id, owner_id) REFERENCES users
);
CREATE INDEX ON entries (tenant_id, occurred_at, id);
CREATE INDEX ON entries (tenant_id, type, occurred_at, id);
CREATE INDEX ON entries (tenant_id, card_id, occurred_at, id) WHERE card_id IS NOT NULL;
CREATE INDEX ON entries (tenant_id, contact_id, occurred_at, id) WHERE contact_id IS NOT NULL;
CREATE INDEX ON entries (tenant_id, owner_id) WHERE owner_id IS NOT NULL;

CREATE TABLE appointments (
    tenant_id        uuid NOT NULL,
    id               uuid NOT NULL,
    card_id          uuid NOT NULL,
    type             text NOT NULL,
    status           text NOT NULL,
    scheduled_at     timestamptz NOT NULL,
    duration_minutes integer,
    owner_id         uuid,
    location         text,
    notes            text,
    outcome          jsonb,
    cancel_reason    text,
    created_by       text,
    updated_by       text,
    created_at       timestamptz NOT NULL,
    updated_at       timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id),
    CONSTRAINT appointments_card_id FOREIGN KEY (tenant_id, card_id) REFERENCES cards,
    CONSTRAINT appointments_owner_id FOREIGN KEY (tenant_id, owner_id) REFERENCES users
);
CREATE INDEX ON appointments (tenant_id, scheduled_at, id);
CREATE INDEX ON appointments (tenant_id, status, scheduled_at, id);
CREATE INDEX ON appointments (tenant_id, card_id, scheduled_at, id);
CREATE INDEX ON appointments (tenant_id, owner_id, scheduled_at, id) WHERE owner_id IS NOT NULL;

-- Every write adds to changes, and many to webhook_deliveries, so neither has a foreign key that would lock a
-- shared parent row. hold_config keeps the parent alive instead.
CREATE TABLE changes (
    tenant_id  uuid NOT NULL,
    id         uuid NOT NULL,
    entity     text NOT NULL,
    entity_id  uuid NOT NULL,
    action     text NOT NULL,
    diff       json NOT NULL,
    actor      text NOT NULL,
    request_id text NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX ON changes (tenant_id, entity_id, id);
CREATE INDEX ON changes (tenant_id, entity, id);
CREATE INDEX ON changes (tenant_id, actor, id);

CREATE TABLE subscriptions (
    tenant_id          uuid NOT NULL REFERENCES tenants,
    id                 uuid NOT NULL,
    url                text NOT NULL,
    event_types        text[] NOT NULL,
    headers            jsonb NOT NULL, -- With masked values.
    sealed_headers     bytea NOT NULL,
    sealed_secret      bytea NOT NULL,
    headers_changed_at timestamptz,
    secret_rotated_at  timestamptz,
    created_at         timestamptz NOT NULL,
    updated_at         timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id)
);

CREATE TABLE webhook_deliveries (
    tenant_id       uuid NOT NULL,
    subscription_id uuid NOT NULL,
    id              uuid NOT NULL,
    event_id        text NOT NULL,
    type            text NOT NULL,
    entity_id       uuid NOT NULL,
    request_id      text NOT NULL,
    status          text NOT NULL DEFAULT 'pending',
    attempts        integer NOT NULL DEFAULT 0,
    next_attempt_at timestamptz, -- Null once finished. During an attempt, when another replica may take over.
    last_status     integer,
    last_error      text,
    finished_at     timestamptz,
    created_at      timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, subscription_id, id)
);
CREATE INDEX ON webhook_deliveries (tenant_id, subscription_id, status, id);
CREATE INDEX ON webhook_deliveries (subscription_id, next_attempt_at) INCLUDE (tenant_id) WHERE next_attempt_at IS NOT NULL;
CREATE INDEX ON webhook_deliveries (finished_at) WHERE finished_at IS NOT NULL;
