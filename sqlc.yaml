version: "2"

rules:
  # Inside a transaction a plain write is queued, so its row count is not known. Use RETURNING.
  - name: no-row-counts
    message: "row counts are not reported inside a transaction; use :one or :many with RETURNING"
    rule: query.cmd == "execrows" || query.cmd == "execresult"

overrides:
  go:
    overrides:
      - { db_type: uuid, go_type: github.com/google/uuid.UUID }
      - { db_type: uuid, nullable: true, go_type: { import: github.com/google/uuid, type: UUID, pointer: true } }
      - { db_type: timestamptz, go_type: time.Time }
      - { db_type: timestamptz, nullable: true, go_type: { import: time, type: Time, pointer: true } }
      - { db_type: pg_catalog.timestamptz, go_type: time.Time }
      - { db_type: pg_catalog.timestamptz, nullable: true, go_type: { import: time, type: Time, pointer: true } }

sql:
  - engine: postgresql
    schema: pkg/idempotency/migrations
    queries: pkg/idempotency/internal/db
    rules: [no-row-counts]
    gen:
      go:
        <<: &go
          package: db
          sql_package: pgx/v5
          emit_pointers_for_null_types: true
          omit_unused_structs: true
          omit_sqlc_version: true
        out: pkg/idempotency/internal/db

  - engine: postgresql
    schema: services/bus-engine/internal/db/migrations
    queries: services/bus-engine/internal/db/queries
    rules: [no-row-counts]
    gen:
      go:
        <<: *go
        out: services/bus-engine/internal/db

  - engine: postgresql
    schema: pkg/outbox/migrations
    queries: pkg/outbox/internal/db
    rules: [no-row-counts]
    gen:
      go:
        <<: *go
        out: pkg/outbox/internal/db
        query_parameter_limit: 4

  - engine: postgresql
    schema: [pkg/outbox/migrations, services/hub-engine/internal/db/migrations]
    queries: services/hub-engine/internal/db/queries
    rules: [no-row-counts]
    gen:
      go:
        <<: *go
        out: services/hub-engine/internal/db
        query_parameter_limit: 5
        initialisms: [id, url]
        overrides:
          - { column: kinds.label, go_type: { type: Label } }
          - { column: kinds.core_fields, go_type: { type: CoreFields } }
          - { column: kinds.field_schema, go_type: { type: CustomField, slice: true } }
          - { column: kinds.field_options, go_type: { type: FieldOptions } }
          - { column: users.external_refs, go_type: { type: ExternalRef, slice: true } }
          - { column: contacts.identities, go_type: { type: Identity, slice: true } }
          - { column: cards.qualification, go_type: { type: Qualification, pointer: true } }
          - { column: cards.amount, go_type: { import: &wire github.com/nicetry/engines/pkg/wire, type: Decimal, pointer: true } }
          - { column: cards.expected_close_date, go_type: { import: *wire, type: Date, pointer: true } }
          - { column: cards.fields, go_type: { import: *wire, type: Object } }
          - { column: appointments.outcome, go_type: { type: Outcome, pointer: true } }
          - { column: subscriptions.headers, go_type: { type: Headers } }
