package outbox

import (
	"context"
	"time"

	"github.com/nicetry/engines/pkg/engine"
)

func (o *Outbox) measure(ctx context.Context, gauge engine.Gauge) error {
	totals, err := o.queries.GetTotals(ctx)
	if err != nil {
		return err
	}
	var age time.Duration
	if totals.Pending > 0 {
		age = o.engine.Now().Sub(totals.Oldest)
	}
	gauge("outbox_pending_events", "Events that the bus does not have yet.", float64(totals.Pending), nil)
	gauge("outbox_oldest_pending_seconds", "The age of the oldest of them.", age.Seconds(), nil)
	gauge("outbox_parked_events", "Events that the bus refused.", float64(totals.Parked), nil)
	gauge("outbox_paused_tenants", "Tenants whose key the bus rejected.", float64(totals.Paused), nil)
	return nil
}
