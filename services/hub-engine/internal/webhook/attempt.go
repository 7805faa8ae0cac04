package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
)

const signatureHeader = "X-Signature-256"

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
