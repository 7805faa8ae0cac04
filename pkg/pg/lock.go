package pg

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// TryLock takes a named lock until the context's transaction ends, unless another has it.
func (db *DB) TryLock(ctx context.Context, name string) (locked bool, err error) {
	err = db.QueryRow(ctx, "SELECT pg_try_advisory_xact_lock(hashtextextended($1, 0))", db.schema+" "+name).Scan(&locked)
	return locked, err
}

type sessionKey struct{}

// TrySession is TryLock for work that spans several transactions. They all run on the connection that has the lock,
// so work never holds one connection while it waits for a second.
func (db *DB) TrySession(ctx context.Context, name string, work func(ctx context.Context, locked bool) error) error {
	conn, release, err := db.acquire(ctx)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
		defer cancel()
		if _, err := conn.Exec(ctx, "SELECT pg_advisory_unlock_all()"); err != nil {
			_ = conn.Conn().Close(ctx) // It must not go back to the pool with the lock.
		}
		release()
	}()
	var locked bool
	if err := conn.QueryRow(ctx, "SELECT pg_try_advisory_lock(hashtextextended($1, 0))", db.schema+" "+name).Scan(&locked); err != nil {
		return err
	}
	return work(context.WithValue(ctx, sessionKey{}, conn), locked)
}

func sessionOf(ctx context.Context) *pgxpool.Conn {
	conn, _ := ctx.Value(sessionKey{}).(*pgxpool.Conn)
	return conn
}

// querier is the pool, or one connection of it.
type querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func (db *DB) outsideTx(ctx context.Context) querier {
	if conn := sessionOf(ctx); conn != nil {
		return conn
	}
	return db.pool
}
