// Package delivery is how people see and operate deliveries: lists, counts and attempt logs, redelivery, replay, and
// the retention that ends it all. Package dispatch does the sending.
package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/dispatch"
	"github.com/nicetry/engines/services/bus-engine/internal/eventlog"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// Service acts for a principal: an engine's key reaches only the deliveries to that engine.
type Service struct {
	Store         *db.Store
	Log           *eventlog.Log
	Subscriptions *subscription.Service
	Dispatcher    *dispatch.Dispatcher
}

// Status is where a delivery stands.
type Status string

// A delivery is pending until its first attempt has failed. It shows as delivering only while an attempt is slow.
const (
	Pending    Status = "pending"
	Retrying   Status = "retrying"
	Delivering Status = "delivering"
	Delivered  Status = "delivered"
	Dead       Status = "dead"
)

// ID spells out a delivery's key, which spares the busiest tables an index.
type ID struct{ Subscription, Position, Run int64 }

const idFormat = "dlv_%d_%d_%d"

func (id ID) String() string { return fmt.Sprintf(idFormat, id.Subscription, id.Position, id.Run) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText accepts only what String writes.
func (id *ID) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), idFormat, &id.Subscription, &id.Position, &id.Run)
	if err != nil || id.String() != string(text) || id.Position < 1 {
		return errors.New("must be the id of a delivery, as GET /deliveries shows it")
	}
	return nil
}

// Schema implements huma.SchemaProvider.
func (ID) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"dlv_1_1_0"}}
}

// Delivery is one event on its way to one consumer.
type Delivery struct {
	ID            ID          `json:"id" doc:"Opaque."`
	EventID       eventlog.ID `json:"eventId"`
	Consumer      string      `json:"consumer"`
	Type          string      `json:"type"`
	Subject       string      `json:"subject"`
	Status        Status      `json:"status" enum:"pending,retrying,delivering,delivered,dead"`
	Attempts      int32       `json:"attempts" doc:"Finished attempts since it was last queued."`
	Replay        bool        `json:"replay"`
	NextAttemptAt *time.Time  `json:"nextAttemptAt" doc:"The earliest time. A pause or an earlier delivery of its subject holds it longer."`
	LastStatus    *int32      `json:"lastStatus" doc:"The consumer's last HTTP status."`
	LastError     *string     `json:"lastError"`
	CreatedAt     time.Time   `json:"createdAt"`
	DeliveredAt   *time.Time  `json:"deliveredAt"`

	lastDuration time.Duration
}

// Attempt is one try.
type Attempt struct {
	Attempt    int32     `json:"attempt"`
	At         time.Time `json:"at"`
	DurationMs int32     `json:"durationMs"`
	Status     *int32    `json:"status"`
	Error      *string   `json:"error"`
	Response   *string   `json:"response" doc:"The start of a failed response."`
}

// Diagnosis is a delivery with what explains its state.
type Diagnosis struct {
	Delivery
	AttemptLog []Attempt `json:"attemptLog" doc:"Oldest first. A redelivery counts from 1 again."`
	BlockedBy  *string   `json:"blockedBy" doc:"The earlier delivery of the same subject that it waits for."`
}

// Get returns a delivery with its attempts.
func (s *Service) Get(ctx context.Context, who auth.Principal, id ID) (Diagnosis, error) {
	one, err := s.searchFor(ctx, who, id)
	if err != nil {
		return Diagnosis{}, err
	}
	found, err := s.find(ctx, one, id)
	if err != nil {
		return Diagnosis{}, err
	}
	diagnosis := Diagnosis{Delivery: found}
	if diagnosis.AttemptLog, err = s.attemptLog(ctx, who.TenantID, found); err != nil {
		return diagnosis, err
	}
	if found.Status == Pending || found.Status == Retrying {
		types, _, err := s.Log.StoredTypes(ctx, who.TenantID, found.Subject, subscription.Patterns(one.backlogs[0].TypesEver))
		if err != nil {
			return diagnosis, err
		}
		head, err := s.Store.FindLaneHead(ctx, db.FindLaneHeadParams{
			TenantID: who.TenantID, SubscriptionID: id.Subscription, Subject: found.Subject, Types: types,
		})
		if err == nil && head.Position < id.Position {
			diagnosis.BlockedBy = new(ID{Subscription: id.Subscription, Position: head.Position, Run: head.Run}.String())
		}
		return diagnosis, pg.OrMissing(err, nil)
	}
	return diagnosis, nil
}

// searchFor is a 404 unless the principal may see the delivery's subscription.
func (s *Service) searchFor(ctx context.Context, who auth.Principal, id ID) (search, error) {
	backlogs, err := s.backlogs(ctx, who, "")
	backlogs = slices.DeleteFunc(backlogs, func(b db.ListBacklogsRow) bool { return b.ID != id.Subscription })
	if err == nil && len(backlogs) == 0 {
		err = id.missing()
	}
	return search{
		tenantID: who.TenantID, backlogs: backlogs, ascending: true, first: id.Position, last: id.Position, limit: 1,
		seen: &ID{Subscription: id.Subscription, Position: id.Position, Run: id.Run - 1},
	}, err
}

func (id ID) missing() error { return apierr.NotFound("the delivery", id) }

func (s *Service) find(ctx context.Context, one search, id ID) (Delivery, error) {
	found, err := s.run(ctx, one)
	if err != nil {
		return Delivery{}, err
	}
	if len(found) == 0 || found[0].ID != id {
		return Delivery{}, id.missing()
	}
	return found[0], nil
}

func (s *Service) attemptLog(ctx context.Context, tenantID uuid.UUID, d Delivery) ([]Attempt, error) {
	failed, err := s.Store.ListFailedAttempts(ctx, db.ListFailedAttemptsParams{
		TenantID: tenantID, SubscriptionID: d.ID.Subscription, Position: d.ID.Position, Run: d.ID.Run,
	})
	var log []Attempt
	for _, row := range failed {
		log = append(log, Attempt{Attempt: row.Attempt, At: row.At, DurationMs: row.DurationMs, Status: row.Status, Error: &row.Error, Response: row.Response})
	}
	if d.Status == Delivered {
		log = append(log, Attempt{
			Attempt: d.Attempts, At: d.DeliveredAt.Add(-d.lastDuration), DurationMs: int32(d.lastDuration.Milliseconds()), Status: d.LastStatus,
		})
	}
	return log, err
}
