package enginetest

import (
	"context"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
)

// HoldLock runs a statement in the engine's schema, in a transaction that stays open until release is called. It is
// a barrier: whatever needs the statement's locks waits there.
func (s *Service) HoldLock(sql string) (release func()) {
	s.t.Helper()
	var schema string
	ctx := context.WithoutCancel(s.t.Context())
	require.NoError(s.t, s.Engine.DB.QueryRow(ctx, "SELECT current_schema()").Scan(&schema))
	config, err := pgxpool.ParseConfig(s.Env["DATABASE_URL"]) // It may have the pool's own settings.
	require.NoError(s.t, err)
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	require.NoError(s.t, err)
	release = sync.OnceFunc(func() { _ = conn.Close(ctx) })
	s.t.Cleanup(release)
	_, err = conn.Exec(ctx, "SET search_path = "+schema+"; BEGIN; "+sql)
	require.NoError(s.t, err)
	return release
}

// AwaitLockWaiters waits until that many of the database's connections are waiting for a lock.
func (s *Service) AwaitLockWaiters(count int) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%d connections wait for a lock", count), func() bool {
		return s.Count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") >= count
	})
}
