package eventlog

import (
	"context"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// routing is a tenant's subscriptions as of one version. It is never changed, only replaced.
type routing struct {
	version int64
	routes  []route
}

type route struct {
	subscription.Matcher
	subscriptionID int64
	active         bool
}

// loadRouting labels what it reads with a version that was current before. If the subscriptions have changed again
// since, that version is stale for good, and the next commit finds out.
func loadRouting(ctx context.Context, store *db.Store, tenantID uuid.UUID, version int64) (*routing, error) {
	rows, err := store.ListSubscriptions(ctx, db.ListSubscriptionsParams{TenantID: tenantID})
	if err != nil {
		return nil, err
	}
	loaded := &routing{version: version}
	for _, row := range rows {
		matcher, err := subscription.MatcherOf(row)
		if err != nil {
			return nil, err
		}
		loaded.routes = append(loaded.routes, route{Matcher: matcher, subscriptionID: row.ID, active: row.Active})
	}
	return loaded, nil
}

// rowsOf matches the entries, and also returns the active subscriptions that get any of them.
func (r *routing) rowsOf(entries []*entry) (rows db.AppendEventsParams, woken []int64) {
	count := len(entries)
	rows = db.AppendEventsParams{
		RoutingVersion: r.version, Ids: make([]uuid.UUID, count), Times: make([]time.Time, count),
		Types: make([]string, count), Subjects: make([]string, count), RequestIds: make([]string, count),
		Envelopes: make([][]byte, count), Subscribers: make([]string, count),
	}
	matched := make([]bool, len(r.routes))
	var literal []byte
	for i, e := range entries {
		literal = append(literal[:0], '{')
		for j, route := range r.routes {
			if !route.Matches(e.Type, e.data) {
				continue
			}
			if len(literal) > 1 {
				literal = append(literal, ',')
			}
			literal = strconv.AppendInt(literal, route.subscriptionID, 10)
			if route.active && !matched[j] {
				matched[j], woken = true, append(woken, route.subscriptionID)
			}
		}
		rows.Ids[i], rows.Times[i], rows.Types[i], rows.Subjects[i] = e.id, e.Time, e.Type, e.Subject
		rows.RequestIds[i], rows.Envelopes[i], rows.Subscribers[i] = e.RequestID, e.text, string(append(literal, '}'))
	}
	return rows, woken
}
