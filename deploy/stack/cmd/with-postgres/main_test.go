package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandGetsOnlyTheThrowawayAndKeepsItsStatus(t *testing.T) {
	t.Setenv("DATABASE_URL", "real data")
	seen := filepath.Join(t.TempDir(), "seen")

	status, err := run(t.Context(), "sh", "-c", `printf %s "$DATABASE_URL$TEST_POSTGRES_URL" >"$0"; exit 7`, seen)
	require.NoError(t, err)
	assert.Equal(t, 7, status)

	url, err := os.ReadFile(seen)
	require.NoError(t, err)
	require.Regexp(t, `^postgres://postgres:\w{26}@127\.0\.0\.1:\d+/postgres`, string(url))
	_, err = pgx.Connect(t.Context(), string(url))
	assert.ErrorContains(t, err, "connection refused", "the server ends with the command")
}
