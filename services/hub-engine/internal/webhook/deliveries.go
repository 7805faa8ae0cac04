package webhook

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

const (
	// logLifetime is how long a finished delivery stays visible, and a discarded one redeliverable.
	logLifetime = 30 * 24 * time.Hour
	sweepBatch  = 1000
)

// Delivery is one event on its way to one subscription.
type Delivery struct {
	ID            uuid.UUID  `json:"id" format:"uuid"`
	EventID       string     `json:"event_id"`
	Type          string     `json:"type"`
	EntityID      uuid.UUID  `json:"entity_id" format:"uuid"`
	RequestID     string     `json:"request_id"`
	Status        string     `json:"status" enum:"pending,delivered,discarded"`
	Attempts      int32      `json:"attempts"`
	NextAttemptAt *time.Time `json:"next_attempt_at"`
	LastStatus    *int32     `json:"last_status"`
	LastError     *string    `json:"last_error"`
	FinishedAt    *time.Time `json:"finished_at"`
	CreatedAt     time.Time  `json:"created_at"`
}

// DeliveryQuery asks for a page of a subscription's deliveries.
type DeliveryQuery struct {
	listing.Children
	Status string `query:"status" enum:"pending,delivered,discarded"`
}

var newestDeliveries = listing.ByCreation(func(d Delivery) uuid.UUID { return d.ID }).Descending()

// Deliveries lists a subscription's deliveries, newest first.
func (s *Service) Deliveries(ctx context.Context, in *DeliveryQuery) (page.Page[Delivery], error) {
	if _, err := s.Get(ctx, in.ID); err != nil {
		return page.Page[Delivery]{}, err
	}
	query := listing.From(ctx, s.journal.DB, "webhook_deliveries").Where("subscription_id = ?", in.ID).Equal("status", in.Status)
	return newestDeliveries.Page(ctx, query, *in.Paging(), []string{in.ID.String(), in.Status})
}

// Redelivery is the answer of a redeliver.
type Redelivery struct {
	Requeued int64 `json:"requeued"`
}

// Redeliver gives each discarded delivery of a subscription all its attempts again.
func (s *Service) Redeliver(ctx context.Context, id uuid.UUID) (Redelivery, error) {
	subscription, err := s.Get(ctx, id)
	if err != nil {
		return Redelivery{}, err
	}
	requeued, err := s.queries.RequeueDiscarded(ctx, s.engine.Now(), subscription.TenantID, id)
	pg.AfterCommit(ctx, func() { s.wake(subscription.TenantID, id) })
	return Redelivery{Requeued: requeued}, err
}

func (s *Service) sweep(ctx context.Context) error {
	for {
		deleted, err := s.queries.DeleteOldDeliveries(ctx, s.engine.Now().Add(-logLifetime), sweepBatch)
		if err != nil || deleted < sweepBatch {
			return err
		}
	}
}

func (s *Service) measure(ctx context.Context, gauge engine.Gauge) error {
	count, err := s.queries.CountUnfinishedDeliveries(ctx)
	if err == nil {
		gauge("webhook_pending_deliveries", "Webhook deliveries that are neither delivered nor discarded.", float64(count), nil)
	}
	return err
}
