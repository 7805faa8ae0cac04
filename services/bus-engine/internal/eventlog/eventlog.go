// Package eventlog stores each tenant's events in the order they were published, and queues each for the
// subscriptions that match it, in the same transaction.
package eventlog

import (
	"context"
	"sync"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/bus-engine/internal/catalog"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/dispatch"
)

// Log is the events of every tenant.
type Log struct {
	store      *db.Store
	catalog    *catalog.Service
	dispatcher *dispatch.Dispatcher

	accepted, duplicates prometheus.Counter

	groups  worker.Merger[uuid.UUID, []entry, int]
	spans   worker.Keyed[uuid.UUID]
	tenants sync.Map // From a tenant's id to its *tenantState.
}

// New returns the log in the store.
func New(e *engine.Engine, store *db.Store, types *catalog.Service, dispatcher *dispatch.Dispatcher) *Log {
	published := promauto.With(e.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "bus_events_published_total", Help: "Events answered with 202, by whether they were new.",
	}, []string{"result"})
	l := &Log{
		store: store, catalog: types, dispatcher: dispatcher,
		accepted: published.WithLabelValues("accepted"), duplicates: published.WithLabelValues("duplicate"),
	}
	// A publish with an Idempotency-Key commits with its own record.
	l.groups = worker.Merger[uuid.UUID, []entry, int]{Lanes: 1, Most: groupEvents, Size: sizeOf, Run: l.commitGroup, Alone: pg.InTx}
	l.spans.Drain = l.closeSpans
	e.Go(func(ctx context.Context) { l.spans.Run(ctx, e.Log, "summarising event times", e.Poll) })
	return l
}
