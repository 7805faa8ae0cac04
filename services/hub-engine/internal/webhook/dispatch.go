package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/sender"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

const (
	signatureHeader = "X-Signature-256"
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
	e.Metrics.MustRegister(s.attempts, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "hub_webhook_pending_deliveries", Help: "Webhook deliveries that are neither delivered nor discarded.",
	}, s.backlog))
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

type endpoint struct {
	tenant  string
	url     *url.URL
	headers db.Headers
	secret  string
}

func (s *Service) endpointOf(ctx context.Context, q queue) (*endpoint, error) {
	row, err := s.queries.GetEndpoint(ctx, q.TenantID, q.SubscriptionID)
	if err != nil {
		return nil, err
	}
	secret, secretErr := s.engine.Keyring.Open(row.SealedSecret)
	headers, headersErr := s.openHeaders(row.SealedHeaders)
	target, urlErr := url.Parse(row.URL)
	if err := errors.Join(secretErr, headersErr, urlErr); err != nil {
		return nil, fmt.Errorf("reading the subscription %s: %w", q.SubscriptionID, err)
	}
	return &endpoint{tenant: row.Slug, url: target, headers: headers, secret: string(secret)}, nil
}

// notice is a delivery's body. It has no content: the subscriber reads the entity.
type notice struct {
	Type       string    `json:"type"`
	EntityType string    `json:"entityType"`
	EntityID   uuid.UUID `json:"entityId"`
	TenantSlug string    `json:"tenantSlug"`
	EventID    string    `json:"eventId"`
	OccurredAt time.Time `json:"occurredAt"`
}

func (s *Service) attempt(ctx context.Context, to *endpoint, d db.WebhookDelivery) db.RecordAttemptParams {
	entity, _, _ := strings.Cut(d.Type, ".")
	body, _ := wire.Marshal(notice{ // None of these types can fail to encode.
		Type: d.Type, EntityType: entity, EntityID: d.EntityID, TenantSlug: to.tenant, EventID: d.EventID, OccurredAt: d.CreatedAt,
	})
	header := http.Header{}
	for name, value := range to.headers {
		header.Set(name, value)
	}
	header.Set(signatureHeader, "sha256="+event.HMAC(to.secret, body))
	header.Set(event.HeaderEventID, d.EventID)
	header.Set(event.HeaderTimestamp, strconv.FormatInt(d.CreatedAt.Unix(), 10))
	header.Set(auth.HeaderRequestID, d.RequestID)
	result := s.sender.Post(ctx, to.url, header, body)

	now, attempts := s.engine.Now(), int(d.Attempts)+1
	record := db.RecordAttemptParams{TenantID: d.TenantID, SubscriptionID: d.SubscriptionID, ID: d.ID, ClaimedUntil: *d.NextAttemptAt}
	if result.Status != 0 {
		record.LastStatus = new(int32(result.Status))
	}
	switch {
	case result.Delivered():
		record.Status, record.FinishedAt = delivered, &now
	case s.schedule.Exhausted(attempts):
		record.Status, record.FinishedAt, record.LastError = discarded, &now, &result.Error
	default:
		record.Status, record.LastError = pending, &result.Error
		record.NextAttemptAt = new(now.Add(s.schedule.Wait(attempts, result.RetryAfter)))
	}
	s.attempts.WithLabelValues(record.Status).Inc()
	return record
}
