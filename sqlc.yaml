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
