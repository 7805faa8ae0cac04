// Package enginetest runs an engine in a test, on real Postgres and real HTTP, with a clock that the test moves.
// Contract is the suite that every engine passes.
package enginetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// serverVariable names the Postgres that tests may fill with databases. It is not DATABASE_URL, which may point at
// real data.
const serverVariable = "TEST_POSTGRES_URL"

// Database creates an empty database that is dropped when the test ends, and returns its URL.
func Database(t testing.TB) string {
	t.Helper()
	server := os.Getenv(serverVariable)
	require.NotEmpty(t, server, "%s is not set: `make test` starts a Postgres and sets it", serverVariable)
	location, err := url.Parse(server)
	require.NoError(t, err)

	name := "test_" + strings.ToLower(rand.Text())
	run := func(statement string) {
		ctx := context.WithoutCancel(t.Context())
		conn, err := pgx.Connect(ctx, server)
		require.NoError(t, err)
		defer func() { _ = conn.Close(ctx) }()
		_, err = conn.Exec(ctx, statement)
		require.NoError(t, err)
	}
	run("CREATE DATABASE " + name)
	t.Cleanup(func() { run("DROP DATABASE " + name + " WITH (FORCE)") })
	location.Path = name
	// A busy test machine must not pass for a database that has gone silent.
	return WithParameter(t, location.String(), "connect_timeout", "60")
}

// WithParameter is the database's URL with one setting changed.
func WithParameter(t testing.TB, database, name, value string) string {
	t.Helper()
	location, err := url.Parse(database)
	require.NoError(t, err)
	query := location.Query()
	query.Set(name, value)
	location.RawQuery = query.Encode()
	return location.String()
}

// Exec runs a statement in the engine's schema.
func (s *Service) Exec(sql string, args ...any) {
	s.t.Helper()
	_, err := s.Engine.DB.Exec(s.t.Context(), sql, args...)
	require.NoError(s.t, err)
}

// Count runs a query for one number in the engine's schema.
func (s *Service) Count(sql string, args ...any) (count int) {
	s.t.Helper()
	require.NoError(s.t, s.Engine.DB.QueryRow(s.t.Context(), sql, args...).Scan(&count))
	return count
}

// Dump is every row of the engine's schema as text, in a stable order. Bytes appear in hex.
func (s *Service) Dump() string {
	s.t.Helper()
	column := func(sql string) []string {
		rows, err := s.Engine.DB.Query(s.t.Context(), sql)
		require.NoError(s.t, err)
		values, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(s.t, err)
		return values
	}
	var dump strings.Builder
	for _, table := range column("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1") {
		for _, row := range column("SELECT whole::text FROM " + table + " whole ORDER BY 1") {
			dump.WriteString(table + row + "\n")
		}
	}
	return dump.String()
}
