package eventlog

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

const (
	// A group stops growing at either size, so that it holds the tenant's lock briefly.
	groupEvents = 1000
	groupBytes  = 4 << 20
	// commitTimeout ends a commit that belongs to no one request.
	commitTimeout = 30 * time.Second
)

// writer appends one tenant's events. Publishes that arrive while it is committing go together in the next commit,
// so there is no timer: a lone publish waits for nothing, and many share one fsync. They were all validated before,
// so none can make the others fail.
type writer struct {
	*Log
	tenantID  uuid.UUID
	routing   atomic.Pointer[routing]
	unspanned atomic.Int64 // Events stored since spans were last closed.

	waitingMu  sync.Mutex
	waiting    []*publish
	committing bool
}

// publish is one request's events and, once done is signalled, its result.
type publish struct {
	entries  []entry
	accepted int
	done     chan error
}

func (l *Log) writerOf(tenantID uuid.UUID) *writer {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.writers[tenantID]
	if w == nil {
		w = &writer{Log: l, tenantID: tenantID}
		w.routing.Store(&routing{}) // No tenant has version 0, so the first commit loads the real one.
		l.writers[tenantID] = w
	}
	return w
}

// append returns how many of the entries were new.
func (w *writer) append(ctx context.Context, entries []entry) (int, error) {
	p := &publish{entries: entries, done: make(chan error, 1)}
	if pg.InTx(ctx) { // A request with an Idempotency-Key commits with its own record.
		err := w.commit(ctx, []*publish{p})
		return p.accepted, err
	}

	w.waitingMu.Lock()
	w.waiting = append(w.waiting, p)
	if !w.committing {
		w.committing = true
		go w.commitWaiting()
	}
	w.waitingMu.Unlock()

	select {
	case err := <-p.done:
		return p.accepted, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (w *writer) commitWaiting() {
	for group := w.nextGroup(); len(group) > 0; group = w.nextGroup() {
		ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
		err := w.commit(ctx, group)
		cancel()
		if pg.Unavailable(err) { // Those who queued meanwhile would only wait for the same answer.
			group = append(group, w.takeWaiting()...)
		}
		if pg.BadValue(err) { // Validation should have caught it, and it must not pass for the fault of each caller.
			err = fmt.Errorf("a group of publishes had a value that cannot be stored: %s", err.Error())
		}
		for _, p := range group {
			p.done <- err
		}
	}
}

func (w *writer) nextGroup() []*publish {
	w.waitingMu.Lock()
	defer w.waitingMu.Unlock()
	count, events, size := 0, 0, 0
	for ; count < len(w.waiting) && events < groupEvents && size < groupBytes; count++ {
		for i := range w.waiting[count].entries {
			events, size = events+1, size+len(w.waiting[count].entries[i].text)
		}
	}
	group := w.waiting[:count:count]
	w.waiting, w.committing = append([]*publish(nil), w.waiting[count:]...), count > 0
	return group
}

func (w *writer) takeWaiting() []*publish {
	w.waitingMu.Lock()
	defer w.waitingMu.Unlock()
	all := w.waiting
	w.waiting = nil
	return all
}

// commit stores a group in one round trip, unless the subscriptions have changed since it last looked.
func (w *writer) commit(ctx context.Context, group []*publish) error {
	// Of several events with one id, the first is the one that may be stored.
	var entries []*entry
	firstIn := map[uuid.UUID]*publish{}
	for _, p := range group {
		for i := range p.entries {
			if e := &p.entries[i]; firstIn[e.id] == nil {
				firstIn[e.id], entries = p, append(entries, e)
				p.accepted++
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
				firstIn[id].accepted--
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
