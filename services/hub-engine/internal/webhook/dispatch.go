package webhook

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/sender"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

const (
	// inFlight is the most attempts that one replica makes at once to one endpoint.
	inFlight = 32
	// claimMargin is how long after an attempt's timeout another replica may take a delivery over.
	claimMargin = 3 * time.Second
)

// The states of a delivery.
const (
	pending   = "pending"
	delivered = "delivered"
	discarded = "discarded"
)

// Service keeps subscriptions and delivers to them.
type Service struct {
	engine   *engine.Engine
	journal  *journal.Journal
	queries  *db.Queries
	guard    Guard
	schedule worker.Schedule
	sender   *sender.Sender
	queues   worker.Keyed[queue]
	attempts *prometheus.CounterVec

	running sync.WaitGroup
	mu      sync.Mutex
	flights map[queue]flight
}

// queue is one subscription's deliveries.
type queue = db.DueSubscriptionsRow

// Open adds the deliveries, their clean-up and their metrics to the engine.
func Open(e *engine.Engine, j *journal.Journal, guard Guard, schedule worker.Schedule) *Service {
	s := &Service{
		engine: e, journal: j, queries: j.Queries, guard: guard, schedule: schedule, sender: sender.New(guard.Dial, e.AttemptTimeout),
		flights: map[queue]flight{},
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "hub_webhook_attempts_total", Help: "Webhook attempts, by the status in which they left their delivery.",
		}, []string{"status"}),
	}
	s.queues.Due = func(ctx context.Context) ([]queue, error) { return s.queries.DueSubscriptions(ctx, e.Now()) }
	s.queues.Drain = s.drain
	j.OnDelivery = s.wake
	e.Go(s.run)
	e.Sweep("webhook deliveries", s.sweep)
	e.Metrics.MustRegister(s.attempts)
	e.Scrape(s.measure)
	return s
}

func (s *Service) wake(tenantID, subscriptionID uuid.UUID) {
	s.queues.Wake(queue{TenantID: tenantID, SubscriptionID: subscriptionID})
}

// flight is what one replica has under way for a queue.
type flight struct {
	attempts int // Claimed, and not yet recorded.
	finished []db.RecordAttemptParams
}

// drain records the attempts that have finished, and starts as many due ones as there is room for. It waits for
// none: each wakes the queue when it ends, so a slow answer holds back no other.
func (s *Service) drain(ctx context.Context, q queue) error {
	room, err := s.recordFinished(context.WithoutCancel(ctx), q)
	if err != nil || room == 0 || ctx.Err() != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // A shutdown lets what is claimed finish.
	now := s.engine.Now()
	deliveries, err := s.queries.ClaimDeliveries(ctx, now.Add(s.engine.AttemptTimeout+claimMargin), q.TenantID, q.SubscriptionID, now, int64(room))
	if err != nil || len(deliveries) == 0 {
		return err
	}
	to, err := s.endpointOf(ctx, q)
	if err != nil {
		return pg.OrMissing(err, nil) // The subscription has just been deleted.
	}
	s.update(q, func(f *flight) { f.attempts += len(deliveries) })
	for _, delivery := range deliveries {
		s.running.Go(func() {
			record := s.attempt(ctx, to, delivery)
			s.update(q, func(f *flight) { f.finished = append(f.finished, record) })
			s.queues.Wake(q)
		})
	}
	return nil
}

func (s *Service) update(q queue, change func(*flight)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.flights[q]
	change(&f)
	if s.flights[q] = f; f.attempts == 0 {
		delete(s.flights, q)
	}
}

// recordFinished returns how many more attempts may start. Those that it fails to record are made again, once their
// claims run out.
func (s *Service) recordFinished(ctx context.Context, q queue) (room int, _ error) {
	var records []db.RecordAttemptParams
	s.update(q, func(f *flight) {
		records, f.finished = f.finished, nil
		f.attempts -= len(records)
		room = inFlight - f.attempts
	})
	if len(records) == 0 {
		return room, nil
	}
	return room, s.engine.DB.Tx(ctx, func(ctx context.Context) (err error) {
		for _, record := range records {
			err = errors.Join(err, s.queries.RecordAttempt(ctx, record))
		}
		return err
	})
}

func (s *Service) run(ctx context.Context) {
	defer s.sender.Close()
	s.queues.Run(ctx, s.engine.Log, "webhooks", s.engine.Poll)
	s.running.Wait()
	for q := range s.flights {
		if _, err := s.recordFinished(context.WithoutCancel(ctx), q); err != nil {
			s.engine.Log.ErrorContext(ctx, "recording the last webhook attempts failed", "error", err)
		}
	}
}
