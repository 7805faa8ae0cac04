package journal

import (
	"context"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/worker"
)

// Two lanes keep Postgres working on one group while the next is prepared.
const (
	groupLanes = 2
	groupSize  = 32
)

// GroupWork answers each call of a group, after telling w whose it is. A call that it refuses must have written
// nothing. Its own error fails them all.
type GroupWork[In, Out any] func(ctx context.Context, w *Tx, calls []*worker.Call[In, Out]) error

// Grouped returns a write whose concurrent calls in one tenant share a transaction. That is far cheaper for each.
// Every one is answered after the commit, and none fails for another's input, though it may wait for another's lock.
func Grouped[In, Out any](j *Journal, work GroupWork[In, Out]) func(context.Context, In) (Out, error) {
	type call = worker.Call[In, Out]
	var commit func(ctx context.Context, calls ...*call)
	commit = func(ctx context.Context, calls ...*call) {
		err := j.Do(ctx, func(ctx context.Context, w *Tx) error { return work(ctx, w, calls) })
		for _, each := range calls {
			switch {
			case err == nil:
			case len(calls) > 1 && pg.State(err) != "" && !pg.Unavailable(err):
				commit(ctx, each) // Postgres refused some row, so nothing was committed.
			default:
				each.Err = err
			}
		}
	}
	merger := &worker.Merger[uuid.UUID, In, Out]{
		Lanes: groupLanes, Most: groupSize, Run: func(ctx context.Context, calls []*call) { commit(ctx, calls...) },
		Alone: pg.InTx, // It has to commit with its idempotency record.
	}
	return func(ctx context.Context, body In) (Out, error) { return merger.Do(ctx, auth.From(ctx).TenantID, body) }
}
