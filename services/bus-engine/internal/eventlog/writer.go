package eventlog

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

const (
	// A group stops growing at this many events, so that it holds the tenant's lock briefly. A large event counts as
	// one more for each eventBytes.
	groupEvents = 1000
	eventBytes  = 4 << 10
	// commitTimeout ends a commit that belongs to no one request.
	commitTimeout = 30 * time.Second
)

// writer appends one tenant's events. Publishes that arrive while it is committing go together in the next commit, and
// share its fsync. They were all validated before, so none can make the others fail.
type writer struct {
	*Log
	tenantID  uuid.UUID
	groups    worker.Merger[struct{}, []entry, int]
	routing   atomic.Pointer[routing]
	unspanned atomic.Int64 // Events stored since spans were last closed.
}

// publish is one request's events, and how many of them were new.
type publish = worker.Call[[]entry, int]

func (l *Log) writerOf(tenantID uuid.UUID) *writer {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.writers[tenantID]
	if w == nil {
		w = &writer{Log: l, tenantID: tenantID}
		w.groups = worker.Merger[struct{}, []entry, int]{Lanes: 1, Most: groupEvents, Size: sizeOf, Run: w.commitGroup}
		w.routing.Store(&routing{}) // No tenant has version 0, so the first commit loads the real one.
		l.writers[tenantID] = w
	}
	return w
}

func sizeOf(entries []entry) (size int) {
	for i := range entries {
		size += 1 + len(entries[i].text)/eventBytes
	}
	return size
}

// append returns how many of the entries were new.
func (w *writer) append(ctx context.Context, entries []entry) (int, error) {
	if !pg.InTx(ctx) {
		return w.groups.Do(ctx, struct{}{}, entries)
	}
	alone := &publish{In: entries} // A request with an Idempotency-Key commits with its own record.
	err := w.commit(ctx, []*publish{alone})
	return alone.Out, err
}

func (w *writer) commitGroup(ctx context.Context, group []*publish) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err := w.commit(ctx, group)
	if pg.BadValue(err) { // Validation should have caught it, and it must not pass for the fault of each caller.
		err = fmt.Errorf("a group of publishes had a value that cannot be stored: %s", err.Error())
	}
	for _, p := range group {
		p.Err = err
	}
}

// commit stores a group in one round trip, unless the subscriptions have changed since it last looked.
func (w *writer) commit(ctx context.Context, group []*publish) error {
	// Of several events with one id, the first is the one that may be stored.
	var entries []*entry
	firstIn := map[uuid.UUID]*publish{}
	for _, p := range group {
		for i := range p.In {
			if e := &p.In[i]; firstIn[e.id] == nil {
				firstIn[e.id], entries = p, append(entries, e)
				p.Out++
			}
		}
	}

	for routes := w.routing.Load(); ; {
		rows, woken := routes.rowsOf(entries)
		rows.TenantID, rows.Now = w.tenantID, w.store.Now()
		result, err := pg.Transact(ctx, w.store.DB, func(ctx context.Context) (db.AppendEventsRow, error) {
			if err := w.store.LockTenant(ctx, w.tenantID); err != nil {
				return db.AppendEventsRow{}, err
			}
			return w.store.AppendEvents(pg.Last(ctx), rows)
		})
		if err != nil {
			return pg.OrMissing(err, apierr.Unauthorized("the tenant has been deleted"))
		}
		if result.RoutingVersion == routes.version {
			for _, id := range result.Repeated {
				firstIn[id].Out--
			}
			pg.AfterCommit(ctx, func() { w.announce(woken, len(entries)-len(result.Repeated)) })
			return nil
		}
		if routes, err = loadRouting(ctx, w.store, w.tenantID, result.RoutingVersion); err != nil {
			return fmt.Errorf("reading the subscriptions: %w", err)
		}
		w.routing.Store(routes)
	}
}

func (w *writer) announce(subscriptionIDs []int64, stored int) {
	for _, id := range subscriptionIDs {
		w.dispatcher.Wake(w.tenantID, id)
	}
	w.noteStored(stored)
}
