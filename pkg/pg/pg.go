// Package pg is an engine's Postgres: a pool confined to the engine's schema, migrations, notifications, and
// transactions that travel in the context and pipeline their writes.
//
// DB implements sqlc's DBTX, so there is one way to write SQL. A query runs in the context's transaction if there is
// one, and on the pool otherwise.
package pg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultPoolSize = 16
	// connectTimeout is also how long Watch waits for an answer. It keeps the 503 for an unreachable database under
	// two seconds.
	connectTimeout = 1500 * time.Millisecond
)

// DB is a pool of connections to one schema.
type DB struct {
	pool    *pgxpool.Pool
	schema  string
	sockets *sockets
	shares  sync.Map // By tenant: see acquire.
}

// Open prepares the pool; connections are made as they are needed. settings are session parameters for all of them,
// with their values in SQL.
func Open(ctx context.Context, url, schema string, settings map[string]string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New("DATABASE_URL must be a Postgres URL, such as postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	tracked := &sockets{dial: config.ConnConfig.DialFunc, open: map[*socket]struct{}{}}
	config.ConnConfig.DialFunc = tracked.dialTracked
	config.ConnConfig.AfterConnect = configureSession(schema, settings)
	config.AfterConnect = registerCodecs
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return &DB{pool: pool, schema: schema, sockets: tracked}, nil
}

// configureSession sets the parameters once connected, since a pooler refuses most of them in the startup message.
func configureSession(schema string, own map[string]string) pgconn.AfterConnectFunc {
	settings := map[string]string{
		"search_path": schema + ", public",
		"timezone":    "UTC",
		"jit":         "off", // Compiling takes longer than any of our queries.
		// A replica that freezes inside a transaction must not hold its locks for good.
		"idle_in_transaction_session_timeout": "10000",
	}
	maps.Copy(settings, own)
	var statements strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&statements, "SET %s = %s;", name, value)
	}
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.Exec(ctx, statements.String()).Close()
	}
}

// Close waits for the connections in use and closes them all.
func (db *DB) Close() { db.pool.Close() }

// Ping reports whether the database answers.
func (db *DB) Ping(ctx context.Context) error { return db.pool.Ping(ctx) }

// Exec runs a statement. Inside a transaction it only queues it, to be sent with the next read or the commit,
// which then returns its error. So its tag is empty: a write whose row count matters needs RETURNING. The arguments
// must not change until then.
func (db *DB) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if tx := transactionOf(ctx); tx != nil {
		tx.queue(sql, args...)
		return pgconn.CommandTag{}, nil
	}
	return db.outsideTx(ctx).Exec(ctx, sql, args...)
}

// Query runs a statement that returns rows, after the transaction's queued writes and in the same round trip.
func (db *DB) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if tx := transactionOf(ctx); tx != nil {
		return tx.query(ctx, sql, args)
	}
	return db.outsideTx(ctx).Query(ctx, sql, args...)
}

// QueryRow is Query for one row.
func (db *DB) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if tx := transactionOf(ctx); tx != nil {
		rows, err := tx.query(ctx, sql, args)
		return firstRow{rows: rows, err: err}
	}
	return db.outsideTx(ctx).QueryRow(ctx, sql, args...)
}
