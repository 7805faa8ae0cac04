package pg

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/nicetry/engines/pkg/auth"
)

// acquire takes a connection for a transaction. One tenant's can hold at most three quarters of the pool, so when
// they all wait for one of its locks the other tenants still have connections.
func (db *DB) acquire(ctx context.Context) (conn *pgxpool.Conn, release func(), err error) {
	leave := func() {}
	if tenantID := auth.From(ctx).TenantID; tenantID != uuid.Nil {
		share := db.shareOf(tenantID)
		select {
		case share <- struct{}{}:
			leave = func() { <-share }
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	if conn, err = db.pool.Acquire(ctx); err != nil {
		leave()
		return nil, nil, err
	}
	return conn, func() {
		conn.Release()
		leave()
	}, nil
}

func (db *DB) shareOf(tenantID uuid.UUID) chan struct{} {
	share, known := db.shares.Load(tenantID)
	if !known {
		share, _ = db.shares.LoadOrStore(tenantID, make(chan struct{}, max(db.pool.Stat().MaxConns()*3/4, 1)))
	}
	return share.(chan struct{})
}
