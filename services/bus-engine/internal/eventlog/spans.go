package eventlog

import (
	"context"
	"fmt"
	"iter"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// spanSize is how many events share one summary of their times. See the table event_spans.
const spanSize = 1024

// noteStored closes spans in the background once there may be enough new events for one.
func (l *Log) noteStored(tenantID uuid.UUID, events int) {
	if unspanned := &l.stateOf(tenantID).unspanned; unspanned.Add(int64(events)) >= spanSize {
		unspanned.Add(-spanSize)
		l.spans.Wake(tenantID)
	}
}

func (l *Log) closeSpans(ctx context.Context, tenantID uuid.UUID) (err error) {
	for err == nil {
		_, err = l.store.CloseSpan(ctx, db.CloseSpanParams{TenantID: tenantID, Size: spanSize})
	}
	return pg.OrMissing(err, nil)
}

// stretch is the positions (After, Last].
type stretch struct{ After, Last int64 }

// spansAtOnce is plenty for a page, and spares a search with an open end from reading the span of every event.
const spansAtOnce = 64

// What follows the last span may hold any time.
const overlappingSpans = `
	SELECT * FROM (
		(SELECT after_position, last_position FROM event_spans
		 WHERE tenant_id = @tenant AND after_position + 0 < @last AND last_position > @after
		   AND upper(times) >= @since AND lower(times) < @until AND times && tstzrange(@since, @until)
		 ORDER BY after_position + 0%[1]s LIMIT @limit)
		UNION ALL
		SELECT coalesce((SELECT last_position FROM event_spans WHERE tenant_id = @tenant ORDER BY after_position DESC LIMIT 1), 0), @last
	) spans WHERE after_position < @last ORDER BY after_position%[1]s LIMIT @limit`

// stretches yields, in the search's order, the parts of its positions that may hold one of its times.
func (l *Log) stretches(ctx context.Context, search Search) iter.Seq2[stretch, error] {
	return func(yield func(stretch, error) bool) {
		if !search.Since.After(db.Dawn) && !search.Until.Before(db.Dusk) {
			yield(stretch{search.After, search.Last}, nil)
			return
		}
		for more := true; more && search.After < search.Last; {
			spans, err := pg.Select[stretch](ctx, l.store.DB, fmt.Sprintf(overlappingSpans, Direction(search.Ascending)), pgx.NamedArgs{
				"tenant": search.TenantID, "after": search.After, "last": search.Last, "since": search.Since, "until": search.Until, "limit": spansAtOnce,
			})
			if err != nil {
				yield(stretch{}, err)
				return
			}
			more = len(spans) == spansAtOnce
			for _, part := range joined(spans) {
				if !yield(stretch{max(part.After, search.After), min(part.Last, search.Last)}, nil) {
					return
				}
				if search.Ascending {
					search.After = max(search.After, part.Last)
				} else {
					search.Last = part.After
				}
			}
		}
	}
}

// joined merges the neighbours that touch, in either order.
func joined(spans []stretch) (parts []stretch) {
	for _, span := range spans {
		if last := len(parts) - 1; last >= 0 && (parts[last].Last == span.After || span.Last == parts[last].After) {
			parts[last] = stretch{min(parts[last].After, span.After), max(parts[last].Last, span.Last)}
		} else {
			parts = append(parts, span)
		}
	}
	return parts
}
