// Package outbox takes an engine's events to the bus without ever losing one. An event is queued in the transaction
// of the change it tells of, and a relay sends each tenant's queue in order until the bus acknowledges it. What the
// bus refuses is parked where the admin can see it, and a key that the bus rejects pauses the queue.
//
// An engine adds Migrations and Sealed to its Spec, calls Open, and then Enqueue in its writes.
package outbox

import (
	"context"
	"embed"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/outbox/internal/db"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/pkg/worker"
)

//go:embed migrations
var files embed.FS

// Migrations creates the outbox's tables in an engine's schema.
var Migrations = pg.Migrations{Name: "outbox", Files: files}

// Sealed is where the outbox keeps the tenants' bus keys.
var Sealed = secret.Column{Table: "outbox_links", Name: "sealed_key"}

// Config is how an engine reaches the bus.
type Config struct {
	Engine   string // Its name on the bus.
	BusURL   string // Without one this replica sends nothing.
	Schedule worker.Schedule
}

// Outbox is an engine's queues, one for each tenant.
type Outbox struct {
	config  Config
	engine  *engine.Engine
	queries *db.Queries
	replica uuid.UUID
	relay   worker.Keyed[uuid.UUID]
	// probedAt belongs to the probe.
	probedAt time.Time
}

// Open adds the relay and its metrics to the engine.
func Open(e *engine.Engine, config Config) *Outbox {
	o := &Outbox{config: config, engine: e, queries: db.New(e.DB), replica: uuid.New(), probedAt: e.Now()}
	o.relay.Due = func(ctx context.Context) ([]uuid.UUID, error) { return o.queries.DueTenants(ctx, e.Now()) }
	o.relay.Drain = o.drain
	if config.BusURL != "" {
		e.Go(func(ctx context.Context) { o.relay.Run(ctx, e.Log, "bus relay", e.Poll) })
		e.Go(func(ctx context.Context) { worker.Loop(ctx, e.Log, "bus probe", e.Poll, nil, o.probe) })
	}
	e.Scrape(o.measure)
	return o
}

// Enqueue adds events to the tenant's queue, in the context's transaction. Each needs its ID and Time. Events of one
// subject keep their order if the transaction holds that subject's row lock.
func (o *Outbox) Enqueue(ctx context.Context, tenantID uuid.UUID, envelopes ...event.Envelope) error {
	inserts := &pg.Inserts{DB: o.engine.DB}
	for _, envelope := range envelopes {
		text, err := wire.Marshal(envelope)
		if err != nil {
			return fmt.Errorf("encoding an event: %w", err)
		}
		if err := db.New(inserts).Enqueue(ctx, tenantID, string(text), envelope.Time); err != nil {
			return err
		}
	}
	if err := inserts.Flush(ctx); err != nil {
		return err
	}
	o.wakeAfterCommit(ctx, tenantID)
	return nil
}

func (o *Outbox) wakeAfterCommit(ctx context.Context, tenantID uuid.UUID) {
	pg.AfterCommit(ctx, func() { o.relay.Wake(tenantID) })
}
