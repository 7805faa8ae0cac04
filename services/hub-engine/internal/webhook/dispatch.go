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
}

// queue is one subscription's deliveries.
type queue = db.DueSubscriptionsRow

// Open adds the deliveries, their clean-up and their metrics to the engine.
func Open(e *engine.Engine, j *journal.Journal, guard Guard, schedule worker.Schedule) *Service {
	s := &Service{
		engine: e, journal: j, queries: j.Queries, guard: guard, schedule: schedule, sender: sender.New(guard.Dial, e.AttemptTimeout),
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "hub_webhook_attempts_total", Help: "Webhook attempts, by the status in which they left their delivery.",
		}, []string{"status"}),
	}
	s.queues.Due = func(ctx context.Context) ([]queue, error) { return s.queries.DueSubscriptions(ctx, e.Now()) }
	s.queues.Drain = s.drain
	j.OnDelivery = s.wake
	e.Go(func(ctx context.Context) {
		defer s.sender.Close()
		s.queues.Run(ctx, e.Log, "webhooks", e.Poll)
	})
	e.Sweep("webhook deliveries", s.sweep)
	e.Metrics.MustRegister(s.attempts, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "hub_webhook_pending_deliveries", Help: "Webhook deliveries that are neither delivered nor discarded.",
	}, s.backlog))
	return s
}

func (s *Service) wake(tenantID, subscriptionID uuid.UUID) {
	s.queues.Wake(queue{TenantID: tenantID, SubscriptionID: subscriptionID})
}

func (s *Service) drain(ctx context.Context, q queue) error {
	for ctx.Err() == nil {
		// A shutdown lets the attempts in flight finish, and records them.
		if count, err := s.deliverSome(context.WithoutCancel(ctx), q); err != nil || count < inFlight {
			return err
		}
	}
	return nil
}

// deliverSome claims due deliveries, attempts them together, and records how they went. No connection to the
// database is held meanwhile.
func (s *Service) deliverSome(ctx context.Context, q queue) (int, error) {
	now := s.engine.Now()
	claimedUntil := now.Add(s.engine.AttemptTimeout + claimMargin)
	deliveries, err := s.queries.ClaimDeliveries(ctx, claimedUntil, q.TenantID, q.SubscriptionID, now, inFlight)
	if err != nil || len(deliveries) == 0 {
		return 0, err
	}
	to, err := s.endpointOf(ctx, q)
	if err != nil {
		return 0, pg.OrMissing(err, nil) // The subscription has just been deleted.
	}
	records := make([]db.RecordAttemptParams, len(deliveries))
	var attempts sync.WaitGroup
	for i, delivery := range deliveries {
		attempts.Go(func() { records[i] = s.attempt(ctx, to, delivery) })
	}
	attempts.Wait()
	return len(deliveries), s.engine.DB.Tx(ctx, func(ctx context.Context) (err error) {
		for _, record := range records {
			err = errors.Join(err, s.queries.RecordAttempt(ctx, record))
		}
		return err
	})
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
