package pg_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/pg"
)

func series(statements ...string) pg.Migrations {
	files := fstest.MapFS{}
	for i, statement := range statements {
		files["migrations/"+string(rune('1'+i))+"_step.up.sql"] = &fstest.MapFile{Data: []byte(statement)}
	}
	return pg.Migrations{Name: "schema", Files: files}
}

const createNumbers = "CREATE TABLE numbers (n integer PRIMARY KEY, late integer CONSTRAINT late UNIQUE DEFERRABLE INITIALLY DEFERRED)"

type numbers struct {
	*pg.DB
	t *testing.T
}

func open(t *testing.T) numbers {
	t.Helper()
	t.Parallel()
	db, err := pg.Open(t.Context(), enginetest.Database(t), "test", nil)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	require.NoError(t, db.Migrate(t.Context(), series(createNumbers)))
	return numbers{db, t}
}

func (db numbers) add(ctx context.Context, n any) error {
	_, err := db.Exec(ctx, "INSERT INTO numbers VALUES ($1)", n)
	return err
}

func (db numbers) all(ctx context.Context) (all []int) {
	require.NoError(db.t, db.QueryRow(ctx, "SELECT ARRAY(SELECT n FROM numbers ORDER BY n)").Scan(&all))
	return all
}

func TestATransactionIsAtomicHoweverItIsPipelined(t *testing.T) {
	db := open(t)
	var one int
	for name, work := range map[string]func(context.Context) error{
		"a queued write fails":   func(ctx context.Context) error { return db.add(ctx, 1) },
		"an argument is invalid": func(ctx context.Context) error { return db.add(ctx, "one") },
		"the work fails after a read": func(ctx context.Context) error {
			assert.Equal(t, []int{1}, db.all(ctx), "a read sees the queued writes")
			return errors.ErrUnsupported
		},
		"a failed read is ignored": func(ctx context.Context) error {
			_ = db.QueryRow(ctx, "SELECT 1/0").Scan(&one)
			return db.add(ctx, 2)
		},
		"a read that was never sent is ignored": func(ctx context.Context) error {
			_ = db.QueryRow(ctx, "SELECT $1::integer", "one").Scan(&one)
			return db.add(ctx, 2)
		},
		"the commit after the last read fails": func(ctx context.Context) error {
			return db.QueryRow(pg.Last(ctx), "INSERT INTO numbers VALUES (2, 7), (3, 7) RETURNING n").Scan(&one)
		},
	} {
		err := db.Tx(t.Context(), func(ctx context.Context) error {
			pg.AfterCommit(ctx, func() { t.Errorf("the hook ran though %s", name) })
			return errors.Join(db.add(ctx, 1), work(ctx))
		})
		assert.Error(t, err, name)
		assert.Empty(t, db.all(t.Context()), name)
	}
}

func TestANestedTransactionFailsAlone(t *testing.T) {
	db := open(t)
	var committed []int
	require.NoError(t, db.Tx(t.Context(), func(ctx context.Context) error {
		for _, n := range []int{1, 2, 1, 3, -1} {
			err := db.Tx(ctx, func(ctx context.Context) error {
				pg.AfterCommit(ctx, func() { committed = append(committed, n) })
				if err := db.add(ctx, n); err != nil || n > 0 {
					return err
				}
				assert.Contains(t, db.all(pg.Last(ctx)), n, "a savepoint has no last read")
				return errors.ErrUnsupported
			})
			assert.True(t, err == nil || pg.Constraint(err) == "numbers_pkey" || n < 0, err)
		}
		assert.Empty(t, committed)
		return nil
	}))
	assert.Equal(t, []int{1, 2, 3}, db.all(t.Context()))
	assert.Equal(t, []int{1, 2, 3}, committed)
}

func TestADeadlockIsRetried(t *testing.T) {
	db := open(t)
	var holding, rivals sync.WaitGroup
	var runs atomic.Int32
	holding.Add(2)
	for _, order := range [][2]int{{1, 2}, {2, 1}} {
		held := sync.OnceFunc(holding.Done)
		rivals.Go(func() {
			assert.NoError(t, db.Tx(t.Context(), func(ctx context.Context) error {
				runs.Add(1)
				err := db.QueryRow(ctx, "SELECT pg_advisory_xact_lock($1)", order[0]).Scan(nil)
				held()
				holding.Wait()
				return errors.Join(err, db.QueryRow(ctx, "SELECT pg_advisory_xact_lock($1)", order[1]).Scan(nil))
			}))
		})
	}
	rivals.Wait()
	assert.GreaterOrEqual(t, runs.Load(), int32(3))
}

func TestUUIDsRoundTrip(t *testing.T) {
	db := open(t)
	id := uuid.New()
	var one uuid.UUID
	var many []uuid.UUID
	var some, none *uuid.UUID
	var text string
	require.NoError(t, db.QueryRow(t.Context(), "SELECT $1::uuid, $2::uuid[], $3::uuid, $4::uuid, $1::uuid::text", id, []uuid.UUID{id}, &id, none).
		Scan(&one, &many, &some, &none, &text))
	assert.Equal(t, []any{id, []uuid.UUID{id}, &id, (*uuid.UUID)(nil), id.String()}, []any{one, many, some, none, text})
}

func TestMigrations(t *testing.T) {
	db := open(t)
	const seed = "INSERT INTO numbers SELECT count(*) FROM numbers"
	var replicas sync.WaitGroup
	for range 4 {
		replicas.Go(func() { assert.NoError(t, db.Migrate(t.Context(), series(createNumbers, seed))) })
	}
	replicas.Wait()
	assert.Equal(t, []int{0}, db.all(t.Context()), "replicas that start together migrate once")
	assert.ErrorContains(t, db.Migrate(t.Context(), series(createNumbers)), "run a newer one")

	assert.ErrorContains(t, db.Migrate(t.Context(), series(createNumbers, seed, seed+"; SELECT 1/0")), "division by zero")
	mended := series(createNumbers, seed, seed)
	assert.ErrorContains(t, db.Migrate(t.Context(), mended), "`force-migration schema 2` if it is not")
	require.NoError(t, db.ForceMigration(mended, 2))
	require.NoError(t, db.Migrate(t.Context(), mended))
	assert.Equal(t, []int{0, 1}, db.all(t.Context()))
}
