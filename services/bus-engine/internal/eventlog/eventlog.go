// Package eventlog stores each tenant's events in the order they were published, and queues each for the
// subscriptions that match it, in the same transaction.
package eventlog

import (
	"sync"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/nicetry/engines/pkg/engine"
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

	mu      sync.Mutex
	writers map[uuid.UUID]*writer
}

// New returns the log in the store.
func New(e *engine.Engine, store *db.Store, types *catalog.Service, dispatcher *dispatch.Dispatcher) *Log {
	published := promauto.With(e.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "bus_events_published_total", Help: "Events answered with 202, by whether they were new.",
	}, []string{"result"})
	return &Log{
		store: store, catalog: types, dispatcher: dispatcher, writers: map[uuid.UUID]*writer{},
		accepted: published.WithLabelValues("accepted"), duplicates: published.WithLabelValues("duplicate"),
	}
}
