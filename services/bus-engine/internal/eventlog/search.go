package eventlog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Search selects some of a tenant's events. Each filter has an index, so a page costs about what it returns.
type Search struct {
	TenantID     uuid.UUID
	Types        []string // Nil is every type. StoredTypes gives a list for it.
	Subject      string   // It needs Types.
	Since, Until time.Time
	// After and Last bound the positions: (After, Last].
	After, Last int64
	Ascending   bool
	// Exhaustive says that every match will be read in the end. Then one pass over the log beats merging many types,
	// each of which is read a page ahead.
	Exhaustive bool
}

const fewTypes = 3

// Everything is the search that no filter narrows, newest first.
func Everything(tenantID uuid.UUID) Search {
	return Search{TenantID: tenantID, Since: db.Dawn, Until: db.Dusk, Last: math.MaxInt64}
}

// Hit is an event that a search found.
type Hit struct {
	Position int64
	Size     int
}

// StoredTypes returns the types of the tenant's events, or of one subject's, that match every list of patterns that is
// not empty. It is never nil. A search by them must end at newest: past it, it would skip the events of a new type.
func (l *Log) StoredTypes(ctx context.Context, tenantID uuid.UUID, subject string, lists ...[]event.Pattern) (types []string, newest int64, err error) {
	var stored db.ListStoredTypesRow
	if subject == "" {
		stored, err = l.store.ListStoredTypes(ctx, tenantID)
	} else {
		var own db.ListTypesOfSubjectRow
		own, err = l.store.ListTypesOfSubject(ctx, db.ListTypesOfSubjectParams{TenantID: tenantID, Subject: subject})
		stored = db.ListStoredTypesRow(own)
	}
	return slices.DeleteFunc(append([]string{}, stored.Types...), func(eventType string) bool {
		return slices.ContainsFunc(lists, func(patterns []event.Pattern) bool {
			return len(patterns) > 0 && !event.MatchesAny(patterns, eventType)
		})
	}), stored.Newest, err
}

// Find returns the search's first hits.
func (l *Log) Find(ctx context.Context, search Search, limit int) (hits []Hit, _ error) {
	if search.Types != nil && len(search.Types) == 0 {
		return nil, nil
	}
	for part, err := range l.stretches(ctx, search) {
		if err != nil {
			return nil, err
		}
		found, err := pg.Select[Hit](ctx, l.store.DB, search.sql(), pgx.NamedArgs{
			"tenant": search.TenantID, "types": search.Types, "subject": search.Subject, "since": search.Since, "until": search.Until,
			"after": part.After, "last": part.Last, "limit": limit - len(hits),
		})
		if hits = append(hits, found...); err != nil || len(hits) == limit {
			return hits, err
		}
	}
	return hits, nil
}

func (s Search) sql() string {
	walk := Walk{
		Columns: "e.position, octet_length(e.envelope)", After: "@after", Last: "@last", Ascending: s.Ascending,
		Filter: "e.time >= @since AND e.time < @until", BySubject: s.Subject != "", Exhaustive: s.Exhaustive && len(s.Types) > fewTypes,
	}
	if s.Types != nil {
		walk.Types = "@types"
	}
	return walk.SQL()
}

// Walk is a query for the first @limit events of @tenant, as e, in publish order. Its strings are constant SQL.
type Walk struct {
	Columns     string // They include e.position.
	After, Last string // The positions: (After, Last].
	Filter      string
	BySubject   bool   // Only the events of @subject. It needs Types.
	Types       string // If set, only the events whose type is in this array.
	Ascending   bool
	Exhaustive  bool // As in Search.
}

// SQL follows an index for each type, and merges them.
func (w Walk) SQL() string {
	direction, position, where := Direction(w.Ascending), "e.position + 0", w.Filter
	byType := w.Types != "" && !w.Exhaustive
	switch {
	case w.BySubject:
		where += " AND e.subject = @subject AND e.type || '' = wanted"
	case byType:
		where += " AND e.type = wanted"
	case w.Types != "":
		position, where = "e.position", where+" AND e.type || '' = ANY ("+w.Types+")" // Spelled so that it is only a filter.
	default:
		position = "e.position"
	}
	sql := fmt.Sprintf("SELECT %s FROM events e WHERE e.tenant_id = @tenant AND %[2]s > %[3]s AND %[2]s <= %[4]s AND %[5]s ORDER BY %[2]s%[6]s LIMIT @limit",
		w.Columns, position, w.After, w.Last, where, direction)
	if byType {
		sql = fmt.Sprintf("SELECT e.* FROM unnest(%s::text[]) AS wanted, LATERAL (%s) e ORDER BY e.position%s LIMIT @limit", w.Types, sql, direction)
	}
	return sql
}

// Direction is the SQL for an order, with a space before it.
func Direction(ascending bool) string {
	if ascending {
		return " ASC"
	}
	return " DESC"
}
