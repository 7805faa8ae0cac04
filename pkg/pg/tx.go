package pg

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	deadlockRetries = 5
	rollbackTimeout = 2 * time.Second
)

// transaction holds its writes back until a read or the commit needs a round trip anyway. It takes a connection
// only then, and a transaction that fits in one round trip needs no BEGIN, since a pipeline is atomic by itself.
// It belongs to one goroutine.
type transaction struct {
	db          *DB
	conn        *pgxpool.Conn
	giveBack    func() // Nil if the connection is a session's.
	queued      []*pgx.QueuedQuery
	trips       int // Round trips made so far.
	savepoints  int
	committed   bool
	afterCommit []func()
}

type (
	transactionKey struct{}
	lastReadKey    struct{}
)

func transactionOf(ctx context.Context) *transaction {
	tx, _ := ctx.Value(transactionKey{}).(*transaction)
	return tx
}

// InTx reports whether the context is inside a transaction.
func InTx(ctx context.Context) bool { return transactionOf(ctx) != nil }

// Tx runs work atomically: all that it does through its context commits, or none. After a deadlock it runs work
// again, so work must start afresh each time. Inside another transaction it is a savepoint, whose failure leaves
// the outer one usable.
func (db *DB) Tx(ctx context.Context, work func(ctx context.Context) error) error {
	if tx := transactionOf(ctx); tx != nil {
		return tx.savepoint(ctx, work)
	}
	for retry := 0; ; retry++ {
		tx := &transaction{db: db, conn: sessionOf(ctx)}
		err := tx.run(context.WithValue(ctx, transactionKey{}, tx), work)
		if err == nil {
			for _, hook := range tx.afterCommit {
				hook()
			}
		}
		if !Deadlocked(err) || retry == deadlockRetries {
			return err
		}
		time.Sleep(rand.N(10 * time.Millisecond))
	}
}

// Transact is Tx for work that has a result.
func Transact[T any](ctx context.Context, db *DB, work func(ctx context.Context) (T, error)) (result T, err error) {
	err = db.Tx(ctx, func(ctx context.Context) error {
		result, err = work(ctx)
		return err
	})
	return result, err
}

// AfterCommit runs hook once the outermost transaction has committed, or now if there is none.
func AfterCommit(ctx context.Context, hook func()) {
	if tx := transactionOf(ctx); tx != nil {
		tx.afterCommit = append(tx.afterCommit, hook)
		return
	}
	hook()
}

// Last marks the context of a transaction's final read, which then carries the commit too. That saves a round trip
// and frees the locks sooner, but an error returned afterwards undoes nothing. In a savepoint it has no effect.
func Last(ctx context.Context) context.Context {
	return context.WithValue(ctx, lastReadKey{}, true)
}

func (tx *transaction) run(ctx context.Context, work func(context.Context) error) error {
	defer tx.release(ctx)
	if err := work(ctx); err != nil {
		return err
	}
	if len(tx.queued) == 0 && (tx.committed || tx.trips == 0) {
		return nil
	}
	return tx.flush(ctx, true)
}

// release rolls back on a context that outlives the request. The pool discards the connection if that fails.
func (tx *transaction) release(ctx context.Context) {
	if tx.conn == nil {
		return
	}
	if tx.giveBack != nil {
		defer tx.giveBack()
	}
	if tx.conn.Conn().PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
		defer cancel()
		_, _ = tx.conn.Exec(ctx, "ROLLBACK")
	}
}

func (tx *transaction) savepoint(ctx context.Context, work func(context.Context) error) error {
	// Earlier writes go first, so that their failure is not taken for work's.
	if len(tx.queued) > 0 {
		if err := tx.flush(ctx, false); err != nil {
			return err
		}
	}
	trips, hooks := tx.trips, len(tx.afterCommit)
	name := "depth_" + strconv.Itoa(tx.savepoints)
	tx.queue("SAVEPOINT " + name)
	tx.savepoints++
	err := work(ctx)
	tx.savepoints--
	if err == nil {
		tx.queue("RELEASE " + name)
		if err = tx.flush(ctx, false); err == nil {
			return nil
		}
	}
	tx.queued, tx.afterCommit = nil, tx.afterCommit[:hooks]
	if tx.trips > trips {
		// If this fails the transaction stays aborted, and the commit says so.
		_, _ = tx.conn.Exec(ctx, "ROLLBACK TO "+name+"; RELEASE "+name)
	}
	return err
}

func (tx *transaction) queue(sql string, args ...any) {
	tx.queued = append(tx.queued, &pgx.QueuedQuery{SQL: sql, Arguments: args})
}

func (tx *transaction) flush(ctx context.Context, commit bool) error {
	results, _, err := tx.send(ctx, commit)
	if err != nil {
		return err
	}
	return results.Close()
}

// send makes one round trip with everything queued. It also returns how many results precede the last queued
// statement's.
func (tx *transaction) send(ctx context.Context, commit bool) (results pgx.BatchResults, earlier int, err error) {
	if tx.committed {
		return nil, 0, errors.New("a statement follows the transaction's last read")
	}
	if tx.conn == nil {
		if tx.conn, tx.giveBack, err = tx.db.acquire(ctx); err != nil {
			return nil, 0, err
		}
	}
	// After a failure, COMMIT would roll back without an error. And if the failed batch held the BEGIN, what
	// follows would commit by itself.
	if tx.trips > 0 && tx.conn.Conn().PgConn().TxStatus() != 'T' {
		return nil, 0, pgx.ErrTxCommitRollback
	}
	if tx.trips == 0 && !commit {
		tx.queued = append([]*pgx.QueuedQuery{{SQL: "BEGIN"}}, tx.queued...)
	}
	batch := pgx.Batch{QueuedQueries: tx.queued}
	earlier = batch.Len() - 1
	if commit && tx.trips > 0 {
		batch.Queue("COMMIT")
	}
	tx.queued, tx.committed = nil, commit
	tx.trips++
	return tx.conn.SendBatch(ctx, &batch), earlier, nil
}

func (tx *transaction) query(ctx context.Context, sql string, args []any) (pgx.Rows, error) {
	tx.queue(sql, args...)
	results, earlier, err := tx.send(ctx, tx.savepoints == 0 && ctx.Value(lastReadKey{}) != nil)
	if err != nil {
		return nil, err
	}
	for range earlier {
		if _, err := results.Exec(); err != nil {
			_ = results.Close()
			return nil, err
		}
	}
	rows, err := results.Query()
	if err != nil {
		_ = results.Close()
		return nil, err
	}
	return &pipelinedRows{Rows: rows, results: results}, nil
}
