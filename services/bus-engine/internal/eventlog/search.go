package eventlog

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Search selects some of a tenant's events. Each filter has an index, so a page costs about what it returns.
type Search struct {
	TenantID     uuid.UUID
	Types        []string // Nil is every type. StoredTypes gives a list for it.
	Subject      string
	Since, Until time.Time
	// After and Last bound the positions: (After, Last].
	After, Last int64
	Ascending   bool
	// Exhaustive says that every match will be read in the end. Then one pass over the log beats merging the types.
	Exhaustive bool
}

// Everything is the search that no filter narrows, newest first.
func Everything(tenantID uuid.UUID) Search {
	return Search{TenantID: tenantID, Since: db.Dawn, Until: db.Dusk, Last: math.MaxInt64}
}

// Hit is an event that a search found.
type Hit struct {
	Position int64
	Type     string
	Size     int
}

// StoredTypes returns those of the tenant's stored types that are wanted. It is never nil.
func (l *Log) StoredTypes(ctx context.Context, tenantID uuid.UUID, wanted func(eventType string) bool) ([]string, error) {
	stored, err := l.store.ListStoredTypes(ctx, tenantID)
	return slices.DeleteFunc(append([]string{}, stored...), func(eventType string) bool { return !wanted(eventType) }), err
}

// Find returns the search's first hits.
func (l *Log) Find(ctx context.Context, search Search, limit int) ([]Hit, error) {
	if search.Types != nil && len(search.Types) == 0 {
		return nil, nil
	}
	stretches := []db.FindStretchesRow{{LastPosition: math.MaxInt64}}
	if search.Since.After(db.Dawn) || search.Until.Before(db.Dusk) {
		var err error
		stretches, err = l.store.FindStretches(ctx, db.FindStretchesParams{TenantID: search.TenantID, Since: search.Since, Until: search.Until})
		if err != nil {
			return nil, err
		}
	}
	if !search.Ascending {
		slices.Reverse(stretches)
	}

	var hits []Hit
	for _, stretch := range stretches {
		after, last := max(search.After, stretch.AfterPosition), min(search.Last, stretch.LastPosition)
		if after >= last || len(hits) == limit {
			continue
		}
		found, err := pg.Select[Hit](ctx, l.store.DB, search.sql(), pgx.NamedArgs{
			"tenant": search.TenantID, "types": search.Types, "subject": search.Subject, "since": search.Since, "until": search.Until,
			"after": after, "last": last, "limit": limit - len(hits),
		})
		if err != nil {
			return nil, err
		}
		hits = append(hits, found...)
	}
	return hits, nil
}

func (s Search) sql() string {
	walk := Walk{Ascending: s.Ascending}
	where := " AND e.time >= @since AND e.time < @until"
	switch {
	case s.Subject != "":
		walk.Column, walk.Value = "subject", "@subject"
	case s.Types != nil && !s.Exhaustive:
		walk.Column, walk.Value = "type", "wanted"
	}
	if s.Types != nil && walk.Column != "type" {
		where += " AND e.type || '' = ANY (@types)" // Spelled so that it is only ever a filter.
	}
	sql := "SELECT e.position, e.type, octet_length(e.envelope) FROM events e WHERE " + walk.Where("@after", "@last") + where +
		" ORDER BY " + walk.Order() + " LIMIT @limit"
	if walk.Column == "type" {
		sql = "SELECT e.* FROM unnest(@types::text[]) AS wanted, LATERAL (" + sql + ") e ORDER BY " + Walk{Ascending: s.Ascending}.Order() + " LIMIT @limit"
	}
	return sql
}

// Walk is SQL that reads the events, as e, of @tenant in publish order: all of them, or those with one value in an
// indexed column. It is spelled with ranges so that only that column's index can serve it, whatever the statistics say.
type Walk struct {
	Column, Value string
	Ascending     bool
}

// Where selects the positions in (after, last].
func (w Walk) Where(after, last string) string {
	if w.Column == "" {
		return "e.tenant_id = @tenant AND e.position > " + after + " AND e.position <= " + last
	}
	key := "(e." + w.Column + ", e.position)"
	return "e.tenant_id = @tenant AND " + key + " > (" + w.Value + ", " + after + ") AND " + key + " <= (" + w.Value + ", " + last + ")"
}

// Order is the matching ORDER BY list.
func (w Walk) Order() string {
	direction := Direction(w.Ascending)
	if w.Column == "" {
		return "e.position" + direction
	}
	return "e." + w.Column + direction + ", e.position" + direction
}

// Direction is the SQL for an order, with a space before it.
func Direction(ascending bool) string {
	if ascending {
		return " ASC"
	}
	return " DESC"
}
