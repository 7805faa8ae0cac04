package eventlog

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// maxReadBytes ends a page of large events early, with a cursor, so that no read holds hundreds of megabytes.
const maxReadBytes = 8 << 20

// ID is an event's id as a parameter.
type ID ulid.ULID

// UnmarshalText reads a ULID in either case.
func (id *ID) UnmarshalText(text []byte) error {
	parsed, err := ulid.ParseStrict(string(text))
	if err != nil {
		return errors.New("must be a ULID: 26 characters such as 01J9ZK3Q8X5V2M7N4P6R8T0W1Y")
	}
	*id = ID(parsed)
	return nil
}

// MarshalText writes it in upper case.
func (id ID) MarshalText() ([]byte, error) { return ulid.ULID(id).MarshalText() }

// Schema implements huma.SchemaProvider.
func (ID) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"01J9ZK3Q8X5V2M7N4P6R8T0W1Y"}}
}

// Stored is an envelope as it was stored, which goes out without being decoded.
type Stored []byte

// MarshalJSON implements json.Marshaler.
func (s Stored) MarshalJSON() ([]byte, error) { return s, nil }

// Schema implements huma.SchemaProvider.
func (Stored) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[event.Envelope](), true, "")
}

// Ordering is the order of a list that follows the log.
type Ordering struct {
	Order string `query:"order" enum:"desc,asc" default:"desc" doc:"asc is publish order."`
}

// Ascending reports whether the oldest comes first.
func (o Ordering) Ascending() bool { return o.Order == "asc" }

// Filter selects events for a list.
type Filter struct {
	Types   []event.Pattern `query:"type" comma:"true" doc:"Patterns such as hub.card.*; an event must match one."`
	Subject string          `query:"subject"`
	Source  string          `query:"source" doc:"The engine that published."`
	Since   *wire.Instant   `query:"since" doc:"The earliest time, included."`
	Until   *wire.Instant   `query:"until" doc:"The latest time, excluded."`
	Ordering
}

// Window turns optional bounds into [since, until). It refuses ones that are the wrong way round.
func Window(since, until *wire.Instant, sinceName, untilName string) (from, to time.Time, err error) {
	from, to = db.Dawn, db.Dusk
	if since != nil {
		from = *since.UTC()
	}
	if until != nil {
		to = *until.UTC()
	}
	if to.Before(from) {
		err = apierr.Invalid(untilName, "must not be before %s", sinceName)
	}
	return from, to, err
}

// List returns a page of the tenant's events.
func (l *Log) List(ctx context.Context, tenantID uuid.UUID, filter Filter, request page.Request) (page.Page[Stored], error) {
	search, err := l.searchOf(ctx, tenantID, filter)
	if err != nil {
		return page.Page[Stored]{}, err
	}
	hits, err := page.List(request, filter, func(hit Hit) int64 { return hit.Position }, func(seen *int64, limit int) ([]Hit, error) {
		if seen != nil && search.Ascending {
			search.After = *seen
		} else if seen != nil {
			search.Last = *seen - 1
		}
		return l.Find(ctx, search, limit)
	})
	if err != nil {
		return page.Page[Stored]{}, err
	}
	if fitting := Fitting(hits.Items); len(fitting) < len(hits.Items) {
		hits.Items = fitting
		if hits.Next, err = page.Cursor(filter, fitting[len(fitting)-1].Position); err != nil {
			return page.Page[Stored]{}, err
		}
	}
	rows, err := l.Envelopes(ctx, tenantID, hits.Items)
	return page.Map(page.Page[db.GetEnvelopesRow]{Items: rows, Next: hits.Next}, func(row db.GetEnvelopesRow) Stored { return Stored(row.Envelope) }), err
}

func (l *Log) searchOf(ctx context.Context, tenantID uuid.UUID, filter Filter) (search Search, err error) {
	search = Everything(tenantID)
	search.Subject, search.Ascending = filter.Subject, filter.Ascending()
	if search.Since, search.Until, err = Window(filter.Since, filter.Until, "since", "until"); err != nil {
		return search, err
	}
	if len(filter.Types) > 0 || filter.Source != "" || filter.Subject != "" {
		search.Types, search.Last, err = l.StoredTypes(ctx, tenantID, filter.Subject, filter.Types)
		search.Types = slices.DeleteFunc(search.Types, func(eventType string) bool { return filter.Source != "" && filter.Source != event.Owner(eventType) })
	}
	return search, err
}

// Fitting is the first hits whose envelopes may be read together.
func Fitting(hits []Hit) []Hit {
	size := 0
	for i, hit := range hits {
		if size += hit.Size; size > maxReadBytes {
			return hits[:i]
		}
	}
	return hits
}

// Envelopes reads the hits' envelopes, in order. One that retention has just deleted is left out.
func (l *Log) Envelopes(ctx context.Context, tenantID uuid.UUID, hits []Hit) ([]db.GetEnvelopesRow, error) {
	if len(hits) == 0 {
		return nil, nil
	}
	return l.store.GetEnvelopes(ctx, db.GetEnvelopesParams{TenantID: tenantID, Positions: Positions(hits)})
}

// Positions lists the hits' positions.
func Positions(hits []Hit) []int64 {
	positions := make([]int64, len(hits))
	for i, hit := range hits {
		positions[i] = hit.Position
	}
	return positions
}

// Position finds an event in the log. It fails with no rows if the tenant has none with that id.
func (l *Log) Position(ctx context.Context, tenantID uuid.UUID, id ID) (int64, error) {
	return l.store.FindEvent(ctx, db.FindEventParams{TenantID: tenantID, ID: uuid.UUID(id)})
}

// Get returns one event and its position.
func (l *Log) Get(ctx context.Context, tenantID uuid.UUID, id ID) (envelope event.Envelope, position int64, _ error) {
	row, err := l.store.GetEvent(ctx, db.GetEventParams{TenantID: tenantID, ID: uuid.UUID(id)})
	if err != nil {
		return envelope, 0, pg.OrMissing(err, apierr.NotFound("the event", ulid.ULID(id)))
	}
	err = wire.Unmarshal(row.Envelope, &envelope)
	return envelope, row.Position, err
}
