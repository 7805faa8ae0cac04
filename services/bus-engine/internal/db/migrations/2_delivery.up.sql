-- The events and their deliveries. These tables are written thousands of times a second, so they have no foreign
-- keys, whose share locks on one parent row would exhaust multixacts, and as few indexes as their lists allow.
--
-- Several indexes say "WHERE column IS NOT NULL" of a column that never is. That keeps the planner from choosing
-- them for a query that does not name the column, as it does when its statistics date from an empty table.

-- Positions are drawn under the tenant's lock, so within a tenant they commit in order and a cursor misses none.
CREATE SEQUENCE event_positions CACHE 1;

CREATE TABLE events (
    tenant_id   uuid        NOT NULL,
    position    bigint      NOT NULL,
    id          uuid        NOT NULL, -- The ULID's 16 bytes.
    time        timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    type        text        COLLATE "C" NOT NULL,
    subject     text        COLLATE "C" NOT NULL,
    request_id  text        NOT NULL,
    envelope    bytea       NOT NULL, -- The JSON as it is delivered. jsonb would reorder keys and refuse an escaped NUL.
    PRIMARY KEY (tenant_id, position)
);

-- Compressing a large envelope would cost more than delivering it.
ALTER TABLE events ALTER envelope SET STORAGE EXTERNAL;

CREATE UNIQUE INDEX events_by_id ON events (tenant_id, id) WHERE id IS NOT NULL;
-- A query that orders by position + 0 can only use these. By position it could also filter the primary key, which the
-- planner prefers whenever it takes a rare subject or type for a common one. Likewise, one that names type || '' can
-- only use the first.
CREATE INDEX events_by_subject ON events (tenant_id, subject, (type || ''), (position + 0)) WHERE subject IS NOT NULL;
CREATE INDEX events_by_type ON events (tenant_id, type, (position + 0)) WHERE type IS NOT NULL;

-- The times found in each run of a tenant's events. A search by time reads only the runs that can match, and in
-- publish order, which an index on time could not give.
CREATE TABLE event_spans (
    tenant_id      uuid           NOT NULL,
    after_position bigint         NOT NULL,
    last_position  bigint         NOT NULL,
    times          tstzmultirange NOT NULL,
    PRIMARY KEY (tenant_id, after_position)
);

-- Most spans are ruled out in this index, without reading their rows.
CREATE INDEX event_spans_by_bounds ON event_spans (tenant_id, (after_position + 0), last_position, lower(times), upper(times));

-- Which replica sends a subscription's deliveries. Whoever changes a row that is already in the subscription's
-- queue, or its lanes, locks this row first.
CREATE TABLE leases (
    tenant_id       uuid        NOT NULL,
    subscription_id bigint      NOT NULL,
    epoch           bigint      NOT NULL DEFAULT 0,          -- Counts owners, and fences out all but the last.
    expires_at      timestamptz NOT NULL DEFAULT '-infinity', -- On Postgres's clock, the one that replicas share.
    cursor          bigint      NOT NULL,                    -- Every queued row up to here is parked.
    generation      bigint      NOT NULL DEFAULT 0,          -- Counts changes that others made behind the cursor.
    sending         bigint[]    NOT NULL DEFAULT '{}',       -- Slow attempts in flight. Void once the lease expires.
    PRIMARY KEY (tenant_id, subscription_id),
    FOREIGN KEY (tenant_id, subscription_id) REFERENCES subscriptions ON DELETE CASCADE
) WITH (fillfactor = 50);

-- Unfinished deliveries. A row starts fresh: the owner reads it by position and, if all goes well, only deletes it.
-- A row that has to wait is parked in its subject's lane, where an index finds it again.
CREATE TABLE queue (
    tenant_id       uuid        NOT NULL,
    subscription_id bigint      NOT NULL,
    position        bigint      NOT NULL,
    run             bigint      NOT NULL DEFAULT 0, -- 0 for the publish's own delivery; otherwise it names a replay.
    created_at      timestamptz NOT NULL,
    queued_at       timestamptz NOT NULL,           -- Later than created_at once it has been redelivered.
    attempts        integer     NOT NULL DEFAULT 0,
    last_status     integer,
    retry_at        timestamptz,
    last_error      text,
    lane            text        COLLATE "C",        -- The subject, once parked.
    PRIMARY KEY (tenant_id, subscription_id, position)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false); -- Truncating would lock out publishers.

CREATE INDEX queue_by_lane ON queue (tenant_id, subscription_id, lane, position) WHERE lane IS NOT NULL;
CREATE INDEX queue_by_age ON queue (tenant_id, subscription_id, queued_at) WHERE lane IS NOT NULL AND queued_at IS NOT NULL;
CREATE INDEX queue_retrying ON queue (tenant_id, subscription_id, position) WHERE attempts > 0;

-- One row for each subject that has parked rows, so that finding work never scans past rows that are blocked.
CREATE TABLE lanes (
    tenant_id       uuid        NOT NULL,
    subscription_id bigint      NOT NULL,
    head            bigint      NOT NULL, -- The first parked position.
    due_at          timestamptz NOT NULL,
    generation      bigint      NOT NULL, -- The lease's, when someone other than the owner last changed the lane.
    subject         text        COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant_id, subscription_id, subject)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);

CREATE INDEX lanes_by_due_time ON lanes (tenant_id, subscription_id, due_at) WHERE due_at IS NOT NULL;

-- Delivered and dead deliveries.
CREATE TABLE finished (
    tenant_id       uuid        NOT NULL,
    subscription_id bigint      NOT NULL,
    position        bigint      NOT NULL,
    run             bigint      NOT NULL,
    created_at      timestamptz NOT NULL,
    finished_at     timestamptz NOT NULL,
    attempts        integer     NOT NULL,
    duration_ms     integer     NOT NULL, -- Of the last attempt.
    last_status     integer,
    dead            boolean     NOT NULL,
    last_error      text,
    PRIMARY KEY (tenant_id, subscription_id, dead, position, run)
);

-- A successful attempt needs no row here: its delivery's row says it all.
CREATE TABLE failed_attempts (
    tenant_id       uuid        NOT NULL,
    subscription_id bigint      NOT NULL,
    position        bigint      NOT NULL,
    run             bigint      NOT NULL,
    at              timestamptz NOT NULL,
    attempt         integer     NOT NULL,
    duration_ms     integer     NOT NULL,
    status          integer,
    error           text        NOT NULL,
    response        text,
    PRIMARY KEY (tenant_id, subscription_id, position, run, at, attempt)
);

-- A subscription's counts are its tally plus its changes. Writers only append changes, so they never wait for one
-- another, and a background job folds them in.
CREATE TABLE tallies (
    tenant_id       uuid   NOT NULL,
    subscription_id bigint NOT NULL,
    pending         bigint NOT NULL DEFAULT 0,
    retrying        bigint NOT NULL DEFAULT 0,
    delivered       bigint NOT NULL DEFAULT 0,
    dead            bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant_id, subscription_id),
    FOREIGN KEY (tenant_id, subscription_id) REFERENCES subscriptions ON DELETE CASCADE
) WITH (fillfactor = 50);

CREATE TABLE tally_changes (
    tenant_id       uuid   NOT NULL,
    subscription_id bigint NOT NULL,
    pending         bigint NOT NULL DEFAULT 0,
    retrying        bigint NOT NULL DEFAULT 0,
    delivered       bigint NOT NULL DEFAULT 0,
    dead            bigint NOT NULL DEFAULT 0
);

CREATE INDEX tally_changes_by_tenant ON tally_changes (tenant_id);

-- Subscriptions that are gone and whose deliveries are still to be deleted, which is too slow to do under their locks.
CREATE TABLE deleted_subscriptions (
    tenant_id       uuid   NOT NULL,
    subscription_id bigint NOT NULL,
    PRIMARY KEY (tenant_id, subscription_id)
);

-- The same for tenants and their events.
CREATE TABLE deleted_tenants (tenant_id uuid PRIMARY KEY);

-- Triggers keep the counts, so no statement that moves deliveries can forget to. Their argument is the sign.
CREATE FUNCTION tally_queue() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE sign integer := TG_ARGV[0];
BEGIN
    INSERT INTO tally_changes (tenant_id, subscription_id, pending, retrying)
    SELECT tenant_id, subscription_id, sign * count(*) FILTER (WHERE attempts = 0), sign * count(*) FILTER (WHERE attempts > 0)
    FROM changed GROUP BY tenant_id, subscription_id;
    RETURN NULL;
END $$;

CREATE FUNCTION tally_finished() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE sign integer := TG_ARGV[0];
BEGIN
    INSERT INTO tally_changes (tenant_id, subscription_id, delivered, dead)
    SELECT tenant_id, subscription_id, sign * count(*) FILTER (WHERE NOT dead), sign * count(*) FILTER (WHERE dead)
    FROM changed GROUP BY tenant_id, subscription_id;
    RETURN NULL;
END $$;

CREATE TRIGGER tally_insert AFTER INSERT ON queue REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tally_queue('1');
CREATE TRIGGER tally_update_to AFTER UPDATE ON queue REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tally_queue('1');
CREATE TRIGGER tally_update_from AFTER UPDATE ON queue REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tally_queue('-1');
CREATE TRIGGER tally_delete AFTER DELETE ON queue REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tally_queue('-1');
CREATE TRIGGER tally_insert AFTER INSERT ON finished REFERENCING NEW TABLE AS changed EXECUTE FUNCTION tally_finished('1');
CREATE TRIGGER tally_delete AFTER DELETE ON finished REFERENCING OLD TABLE AS changed EXECUTE FUNCTION tally_finished('-1');

-- Locks the lease, or fails the transaction if the caller no longer owns it. It raises so that a whole flush can
-- follow it in the same round trip.
CREATE FUNCTION hold_lease(tenant uuid, subscription bigint, owner_epoch bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM leases WHERE tenant_id = tenant AND subscription_id = subscription AND epoch = owner_epoch FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RAISE 'the lease has another owner' USING ERRCODE = 'BL001';
    END IF;
END $$;
