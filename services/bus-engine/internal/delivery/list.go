package delivery

import (
	"context"
	"math"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/eventlog"
)

// Filter selects deliveries for a list.
type Filter struct {
	Statuses []Status        `query:"status" comma:"true" enum:"pending,retrying,delivering,delivered,dead" doc:"dead lists the dead letters."`
	Consumer string          `query:"consumer"`
	EventID  *eventlog.ID    `query:"eventId"`
	Subject  string          `query:"subject"`
	Types    []event.Pattern `query:"type" comma:"true" doc:"Patterns such as hub.card.*; the event must match one."`
	eventlog.Ordering
}

// List returns a page of deliveries, in the order of their events.
func (s *Service) List(ctx context.Context, who auth.Principal, filter Filter, request page.Request) (page.Page[Delivery], error) {
	return page.List(request, filter, func(d Delivery) ID { return d.ID }, func(seen *ID, limit int) ([]Delivery, error) {
		return s.list(ctx, who, filter, seen, limit)
	})
}

// OfEvent returns the deliveries of the event at a position, as many as a page holds.
func (s *Service) OfEvent(ctx context.Context, who auth.Principal, position int64) ([]Delivery, error) {
	backlogs, err := s.backlogs(ctx, who, "")
	if err != nil {
		return nil, err
	}
	return s.run(ctx, search{tenantID: who.TenantID, backlogs: backlogs, ascending: true, first: position, last: position, limit: page.MaxLimit})
}

func (s *Service) list(ctx context.Context, who auth.Principal, filter Filter, seen *ID, limit int) (_ []Delivery, err error) {
	q := search{
		tenantID: who.TenantID, statuses: filter.Statuses, subject: filter.Subject,
		ascending: filter.Ascending(), first: 1, last: math.MaxInt64, seen: seen, limit: limit,
	}
	if q.backlogs, err = s.backlogs(ctx, who, filter.Consumer); err != nil {
		return nil, err
	}
	if len(filter.Types) > 0 || filter.Subject != "" {
		if q.types, q.last, err = s.Log.StoredTypes(ctx, who.TenantID, filter.Subject, filter.Types); err != nil {
			return nil, err
		}
	}
	if filter.EventID != nil {
		if q.first, err = s.Log.Position(ctx, who.TenantID, *filter.EventID); err != nil {
			return nil, pg.OrMissing(err, nil)
		}
		q.last = q.first
	}
	return s.run(ctx, q)
}
