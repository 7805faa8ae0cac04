CREATE TABLE idempotency_records (
    tenant_id   uuid        NOT NULL, -- All zeros for the admin.
    engine      text        NOT NULL, -- Empty for the admin and for the tenant's own key.
    key         text        NOT NULL,
    fingerprint bytea       NOT NULL,
    response    bytea       NOT NULL, -- Sealed, because it may hold a credential that is shown once.
    expires_at  timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, engine, key)
);

CREATE INDEX idempotency_records_by_expiry ON idempotency_records (expires_at);
