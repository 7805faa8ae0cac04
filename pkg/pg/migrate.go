package pg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/golang-migrate/migrate/v4"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// Migrations is one numbered series of migrations. An engine's schema holds its own series and those of the
// shared packages it uses, each with its version in the table <Name>_migrations.
type Migrations struct {
	Name  string
	Files fs.FS // Has the folder "migrations".
}

// Migrate creates the schema and brings each series up to date. Replicas that start together take turns.
func (db *DB) Migrate(ctx context.Context, series ...Migrations) error {
	// The lock lives as long as this connection, which is outside the pool so that closing it is certain.
	conn, err := pgx.ConnectConfig(ctx, db.pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("connecting to DATABASE_URL: %w", err)
	}
	defer func() { _ = conn.Close(ctx) }()
	// One lock for all schemas, because engines may share the database's extensions.
	if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock(hashtextextended('engine migrations', 0))"); err != nil {
		return fmt.Errorf("waiting for another replica's migrations: %w", err)
	}
	// IF NOT EXISTS would need the right to create schemas even where an operator has made this one.
	var exists bool
	err = conn.QueryRow(ctx, "SELECT to_regnamespace($1) IS NOT NULL", db.schema).Scan(&exists)
	if err == nil && !exists {
		_, err = conn.Exec(ctx, "CREATE SCHEMA "+pgx.Identifier{db.schema}.Sanitize())
	}
	if err != nil {
		return fmt.Errorf("creating the schema %s: %w", db.schema, err)
	}

	for _, migrations := range series {
		err := db.withMigrator(migrations, (*migrate.Migrate).Up)
		if dirty, ok := errors.AsType[migrate.ErrDirty](err); ok {
			return fmt.Errorf("migration %[2]d of %[1]s was interrupted, and is either applied whole or not at all: "+
				"look at the schema, then run the subcommand `force-migration %[1]s %[2]d` if it is applied, "+
				"or `force-migration %[1]s %[3]d` if it is not", migrations.Name, dirty.Version, dirty.Version-1)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the database has a migration of %s that this version lacks: run a newer one", migrations.Name)
		}
		if err != nil && !errors.Is(err, migrate.ErrNoChange) {
			return fmt.Errorf("migrating %s: %w", migrations.Name, err)
		}
	}
	return nil
}

// ForceMigration records that the series stands at the version, 0 being before the first, and runs nothing.
func (db *DB) ForceMigration(migrations Migrations, version int) error {
	if version == 0 {
		version = -1 // The library's number for "none".
	}
	return db.withMigrator(migrations, func(m *migrate.Migrate) error { return m.Force(version) })
}

func (db *DB) withMigrator(migrations Migrations, use func(*migrate.Migrate) error) error {
	source, err := iofs.New(migrations.Files, "migrations")
	if err != nil {
		return err
	}
	conns := stdlib.OpenDB(*db.pool.Config().ConnConfig)
	defer conns.Close()
	driver, err := migratepgx.WithInstance(conns, &migratepgx.Config{
		SchemaName: db.schema, MigrationsTable: migrations.Name + "_migrations",
	})
	if err != nil {
		return err
	}
	defer driver.Close()
	migrator, err := migrate.NewWithInstance("iofs", source, "pgx", driver)
	if err != nil {
		return err
	}
	return use(migrator)
}
