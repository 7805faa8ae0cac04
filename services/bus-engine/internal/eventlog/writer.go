package eventlog

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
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

// publish is one request's events, and how many of them were new.
type publish = worker.Call[[]entry, int]

// tenantState is what a replica remembers between one tenant's commits.
type tenantState struct {
	routing   atomic.Pointer[routing]
	unspanned atomic.Int64 // Events stored since spans were last closed.
}

func (l *Log) stateOf(tenantID uuid.UUID) *tenantState {
	state, known := l.tenants.Load(tenantID)
	if !known {
		first := new(tenantState)
		first.routing.Store(&routing{}) // No tenant has version 0, so the first commit loads the real one.
		first.unspanned.Store(spanSize) // Earlier processes may have left any number.
		state, _ = l.tenants.LoadOrStore(tenantID, first)
	}
	return state.(*tenantState)
}

func sizeOf(entries []entry) (size int) {
	for i := range entries {
		size += 1 + len(entries[i].text)/eventBytes
	}
	return size
}

// commitGroup stores the publishes that arrived during the tenant's last commit, with one fsync. They were all validated
// before, so none can make the others fail.
func (l *Log) commitGroup(ctx context.Context, group []*publish) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err := l.commit(ctx, auth.From(ctx).TenantID, group)
	if pg.BadValue(err) { // Validation should have caught it, and it must not pass for the fault of each caller.
		err = fmt.Errorf("a group of publishes had a value that cannot be stored: %s", err.Error())
	}
	for _, p := range group {
		p.Err = err
	}
}

// commit stores a group in one round trip, unless the subscriptions have changed since it last looked.
func (l *Log) commit(ctx context.Context, tenantID uuid.UUID, group []*publish) error {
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

	state := l.stateOf(tenantID)
	for routes := state.routing.Load(); ; {
		rows, woken := routes.rowsOf(entries)
		rows.TenantID, rows.Now = tenantID, l.store.Now()
		result, err := pg.Transact(ctx, l.store.DB, func(ctx context.Context) (db.AppendEventsRow, error) {
			if err := l.store.LockTenant(ctx, tenantID); err != nil {
				return db.AppendEventsRow{}, err
			}
			return l.store.AppendEvents(pg.Last(ctx), rows)
		})
		if err != nil {
			return pg.OrMissing(err, apierr.Unauthorized("the tenant has been deleted"))
		}
		if result.RoutingVersion == routes.version {
			for _, id := range result.Repeated {
				firstIn[id].Out--
			}
			pg.AfterCommit(ctx, func() {
				for _, subscriptionID := range woken {
					l.dispatcher.Wake(tenantID, subscriptionID)
				}
				l.noteStored(tenantID, len(entries)-len(result.Repeated))
			})
			return nil
		}
		if routes, err = loadRouting(ctx, l.store, tenantID, result.RoutingVersion); err != nil {
			return fmt.Errorf("reading the subscriptions: %w", err)
		}
		state.routing.Store(routes)
	}
}
