package delivery

import (
	"context"
	"errors"

	"github.com/danielgtaylor/huma/v2"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/dispatch"
	"github.com/nicetry/engines/services/bus-engine/internal/eventlog"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// Point is a place in the log: an event, or a time.
type Point struct {
	event *eventlog.ID
	time  *wire.Instant
}

// UnmarshalText reads an event's id or an instant.
func (p *Point) UnmarshalText(text []byte) error {
	if id := new(eventlog.ID); id.UnmarshalText(text) == nil {
		*p = Point{event: id}
		return nil
	}
	*p = Point{time: new(wire.Instant)}
	if err := p.time.UnmarshalText(text); err != nil {
		return errors.New("must be an event's id, or else it " + err.Error())
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (p Point) MarshalText() ([]byte, error) {
	if p.event != nil {
		return p.event.MarshalText()
	}
	return p.time.MarshalText()
}

// Schema implements huma.SchemaProvider.
func (Point) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"2026-10-07T00:00:00Z"}}
}

// Replay selects the events to deliver again.
type Replay struct {
	From   Point           `json:"from" doc:"An event's id, or a date or a datetime with a zone. Included."`
	To     Point           `json:"to,omitzero" doc:"An event's id, included, or a date or datetime, excluded. The newest event unless given."`
	Types  []event.Pattern `json:"types,omitzero" minItems:"1" maxItems:"100" doc:"Narrows the subscription's own types."`
	DryRun bool            `json:"dryRun,omitzero" doc:"Only count."`
}

// Replayed is the answer to a replay.
type Replayed struct {
	Enqueued int `json:"enqueued"`
	Skipped  int `json:"skipped" doc:"Events that already had an unfinished delivery to the consumer."`
}

// Replay queues the matching events again, each at its original place in its lane. It works in chunks, oldest first,
// and takes no lock that a publish needs.
func (s *Service) Replay(ctx context.Context, who auth.Principal, consumer string, request Replay) (result Replayed, err error) {
	row, err := s.Subscriptions.Find(ctx, who, consumer)
	if err != nil {
		return result, err
	}
	matcher, err := subscription.MatcherOf(row)
	if err != nil {
		return result, err
	}
	wanted, err := s.replaySearch(ctx, row, matcher, request)
	if err == nil && !request.DryRun {
		err = audit.Record(ctx, s.Store, audit.Change{Action: "subscription.replayed", Tenant: who.Tenant, Target: consumer, Detail: request})
	}
	for err == nil {
		var positions []int64
		var more bool
		if positions, more, err = s.nextToReplay(ctx, &wanted, matcher); err != nil || !more {
			break
		}
		var enqueued int
		enqueued, err = s.enqueue(ctx, row, positions, request.DryRun)
		result.Enqueued, result.Skipped = result.Enqueued+enqueued, result.Skipped+len(positions)-enqueued
	}
	return result, pg.OrMissing(err, subscription.Missing(consumer))
}

func (s *Service) replaySearch(ctx context.Context, row db.Subscription, matcher subscription.Matcher, request Replay) (wanted eventlog.Search, err error) {
	wanted = eventlog.Everything(row.TenantID)
	wanted.Ascending, wanted.Exhaustive = true, true
	if wanted.Since, wanted.Until, err = eventlog.Window(request.From.time, request.To.time, "from", "to"); err != nil {
		return wanted, err
	}
	locate := func(field string, id eventlog.ID) (int64, error) {
		position, err := s.Log.Position(ctx, row.TenantID, id)
		return position, pg.OrMissing(err, apierr.Invalid(field, "must be the id of an event that this tenant still has, or a date"))
	}
	// It ends at the newest event: what is published during the replay is delivered by itself.
	wanted.Types, wanted.Last, err = s.Log.StoredTypes(ctx, row.TenantID, "", matcher.Types, request.Types)
	if err == nil && request.To.event != nil {
		wanted.Last, err = locate("to", *request.To.event)
	}
	if err != nil {
		return wanted, err
	}
	if request.From.event != nil {
		first, err := locate("from", *request.From.event)
		if err != nil {
			return wanted, err
		}
		if wanted.After = first - 1; first > wanted.Last {
			return wanted, apierr.Invalid("to", "must not be an event that was published before from")
		}
	}
	return wanted, nil
}

// nextToReplay moves the search past one chunk, and returns those of its events that pass the subscription's filter.
func (s *Service) nextToReplay(ctx context.Context, wanted *eventlog.Search, matcher subscription.Matcher) (positions []int64, more bool, err error) {
	hits, err := s.Log.Find(ctx, *wanted, dispatch.Chunk)
	if err != nil || len(hits) == 0 {
		return nil, false, err
	}
	if !matcher.NeedsData() {
		wanted.After = hits[len(hits)-1].Position
		return eventlog.Positions(hits), true, nil
	}

	hits = eventlog.Fitting(hits)
	wanted.After = hits[len(hits)-1].Position
	rows, err := s.Log.Envelopes(ctx, wanted.TenantID, hits)
	if err != nil {
		return nil, false, err
	}
	for _, row := range rows {
		var envelope event.Envelope
		if err := wire.Unmarshal(row.Envelope, &envelope); err != nil {
			return nil, false, err
		}
		data, err := wire.ParseOpaque(envelope.Data)
		if err != nil {
			return nil, false, err
		}
		if matcher.Matches(envelope.Type, data.(map[string]any)) {
			positions = append(positions, row.Position)
		}
	}
	return positions, true, nil
}

func (s *Service) enqueue(ctx context.Context, row db.Subscription, positions []int64, dryRun bool) (int, error) {
	if len(positions) == 0 {
		return 0, nil
	}
	if dryRun {
		queued, err := s.Store.CountQueued(ctx, db.CountQueuedParams{TenantID: row.TenantID, SubscriptionID: row.ID, Positions: positions})
		return len(positions) - int(queued), err
	}
	queued, err := dispatch.Amend(ctx, s.Dispatcher, row.TenantID, row.ID, func(ctx context.Context, run int64) ([]db.QueueReplayRow, error) {
		return s.Store.QueueReplay(ctx, db.QueueReplayParams{
			TenantID: row.TenantID, SubscriptionID: row.ID, Positions: positions, Run: run, Now: s.Store.Now(),
		})
	})
	return len(queued), err
}
