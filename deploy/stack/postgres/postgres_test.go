package postgres

import (
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func query(t *testing.T, s *Server, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	var result string
	require.NoError(t, conn.QueryRow(t.Context(), sql).Scan(&result))
	return result
}

func TestThrowawayIsPrivateAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s, err := Start(t.Context(), Options{Settings: []string{"max_connections=17"}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })

	assert.Equal(t, "17", query(t, s, "SHOW max_connections"))
	assert.Equal(t, "127.0.0.1", query(t, s, "SHOW listen_addresses"))
	assert.Empty(t, query(t, s, "SHOW unix_socket_directories"))
	assert.Equal(t, "UTF8", query(t, s, "SHOW server_encoding"))
	assert.Equal(t, "ñandú", query(t, s, "SELECT lower('ÑANDÚ')"))

	guess, err := url.Parse(s.URL("postgres"))
	require.NoError(t, err)
	guess.User = url.UserPassword(superuser, "postgres")
	_, err = pgx.Connect(t.Context(), guess.String())
	require.ErrorContains(t, err, "password authentication failed")

	pid := s.PID()
	require.NoError(t, s.Close())
	assert.NoDirExists(t, s.dir)
	assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
}

func TestDataSurvivesACrashAndAnotherRun(t *testing.T) {
	t.Parallel()
	// Like a checkout under /root, the data lies below a directory that others cannot enter.
	private := filepath.Join(t.TempDir(), "private")
	require.NoError(t, os.Mkdir(private, 0o700))
	opts := Options{Dir: filepath.Join(private, "with space")}
	first, err := Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, first.Close()) })
	require.NoError(t, first.Exec(t.Context(), "CREATE TABLE kept AS SELECT 'committed' AS word"))

	before := first.URL("postgres")
	require.NoError(t, first.Crash())
	require.Error(t, first.Exec(t.Context(), "SELECT 1"))
	require.NoError(t, first.Restart(t.Context()))
	assert.Equal(t, before, first.URL("postgres"))
	assert.Equal(t, "committed", query(t, first, "SELECT word FROM kept"))
	log, err := os.ReadFile(first.path("postgres.log"))
	require.NoError(t, err)
	assert.Contains(t, string(log), "automatic recovery in progress")

	_, err = Start(t.Context(), opts)
	require.ErrorContains(t, err, "postmaster.pid", "two servers must not share the data")

	require.NoError(t, first.Close())
	second, err := Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, second.Close()) })
	assert.Equal(t, "committed", query(t, second, "SELECT word FROM kept"))
}
