package delivery

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/eventlog"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// A subscription's deliveries lie on three shelves, each in publish order: unfinished, delivered and dead. A search
// takes a page from each shelf that can match and merges them, in one statement, so that a delivery which changes
// shelf meanwhile is seen once.
//
// Deliveries have no index by subject or type. For those filters a small shelf is read through, and for a large one
// the search walks the events' index and looks each event up on the shelf.
const smallShelf = 2000

type search struct {
	tenantID    uuid.UUID
	backlogs    []db.ListBacklogsRow // The subscriptions to look in.
	statuses    []Status             // Empty is all.
	subject     string
	types       []string // Nil is all. A subject needs them.
	first, last int64    // Positions, both included.
	seen        *ID      // Only what follows it.
	ascending   bool
	limit       int
}

type shelf struct {
	table, where, columns string
	size                  int64
}

const (
	unfinishedColumns = "d.attempts, d.last_status, d.last_error, d.created_at, NULL::boolean AS dead, coalesce(d.retry_at, d.queued_at) AS at, 0 AS duration_ms"
	finishedColumns   = "d.attempts, d.last_status, d.last_error, d.created_at, d.dead, d.finished_at AS at, d.duration_ms, false AS sending"
	waitingColumns    = unfinishedColumns + ", false AS sending"
	sendingColumns    = unfinishedColumns + ", true AS sending"

	// inFlight is read with the rows. Read before them, it could show an attempt that has failed as still delivering.
	inFlight = `coalesce((SELECT l.sending FROM leases l
		WHERE l.tenant_id = @tenant AND l.subscription_id = @subscription# AND l.expires_at > now()), '{}')`
	// Each is looked up by itself. As a condition on the queue, the list would only filter a walk through all of it.
	rowsInFlight = `(SELECT q.* FROM unnest(` + inFlight + `) AS flight,
		LATERAL (SELECT * FROM queue WHERE tenant_id = @tenant AND subscription_id = @subscription# AND position = flight LIMIT 1) q)`
)

// found is a row of the search's statement.
type found struct {
	Subscription, Position, Run int64
	Attempts                    int32
	LastStatus                  *int32
	LastError                   *string
	CreatedAt                   time.Time
	Dead                        *bool     // Nil while it is unfinished.
	At                          time.Time // When it finished, or is due.
	DurationMs                  int32
	Sending                     bool
	EventID                     uuid.UUID
	Type, Subject               string
}

func (s *Service) run(ctx context.Context, q search) ([]Delivery, error) {
	args := pgx.NamedArgs{"tenant": q.tenantID, "subject": q.subject, "limit": q.limit}
	var pages []string
	for i, backlog := range q.backlogs {
		suffix := strconv.Itoa(i)
		types := q.typesOf(backlog)
		if types != nil && len(types) == 0 {
			continue
		}
		args["subscription"+suffix], args["types"+suffix] = backlog.ID, types
		for _, shelf := range q.shelvesOf(backlog) {
			pages = append(pages, "("+strings.ReplaceAll(q.pageOf(shelf), "#", suffix)+")")
		}
	}
	if len(pages) == 0 {
		return nil, nil
	}
	if q.seen != nil {
		args["seen_position"], args["seen_subscription"], args["seen_run"] = q.seen.Position, q.seen.Subscription, q.seen.Run
		if q.ascending {
			q.first = max(q.first, q.seen.Position)
		} else {
			q.last = min(q.last, q.seen.Position)
		}
	}
	args["first"], args["last"] = q.first, q.last

	direction := eventlog.Direction(q.ascending)
	order := " ORDER BY d.position" + direction + ", d.subscription_id" + direction + ", d.run" + direction
	rows, err := pg.Select[found](ctx, s.Store.DB, `
		SELECT d.*, e.id, e.type, e.subject
		FROM (SELECT * FROM (`+strings.Join(pages, " UNION ALL ")+`) d`+order+` LIMIT @limit) d,
		LATERAL (SELECT id, type, subject FROM events WHERE tenant_id = @tenant AND position = d.position LIMIT 1) e`+order, args)

	deliveries := make([]Delivery, len(rows))
	for i, row := range rows {
		deliveries[i] = row.delivery(q.backlogs[slices.IndexFunc(q.backlogs, func(b db.ListBacklogsRow) bool { return b.ID == row.Subscription })])
	}
	return deliveries, err
}

// typesOf leaves out the types that the subscription never took, as looking for them would walk all their events.
func (q search) typesOf(backlog db.ListBacklogsRow) []string {
	ever := subscription.Patterns(backlog.TypesEver)
	return slices.DeleteFunc(slices.Clone(q.types), func(eventType string) bool { return !event.MatchesAny(ever, eventType) })
}

func (q search) wants(status Status) bool {
	return len(q.statuses) == 0 || slices.Contains(q.statuses, status)
}

// shelvesOf marks with # the arguments that are the subscription's own.
func (q search) shelvesOf(b db.ListBacklogsRow) []shelf {
	const waiting = " AND d.position <> ALL (" + inFlight + ")"
	var shelves []shelf
	for _, candidate := range []struct {
		wanted bool
		shelf
	}{
		{q.wants(Pending) && q.wants(Retrying), shelf{"queue", "true" + waiting, waitingColumns, b.Pending + b.Retrying}},
		{q.wants(Pending) && !q.wants(Retrying), shelf{"queue", "d.attempts = 0" + waiting, waitingColumns, b.Pending + b.Retrying}},
		{!q.wants(Pending) && q.wants(Retrying), shelf{"queue", "d.attempts > 0" + waiting, waitingColumns, b.Retrying}},
		{q.wants(Delivering), shelf{rowsInFlight, "true", sendingColumns, 0}},
		{q.wants(Delivered), shelf{"finished", "d.dead = false", finishedColumns, b.Delivered}},
		{q.wants(Dead), shelf{"finished", "d.dead = true", finishedColumns, b.Dead}},
	} {
		if candidate.wanted {
			shelves = append(shelves, candidate.shelf)
		}
	}
	return shelves
}

// pageOf is the SQL for the shelf's first matches.
func (q search) pageOf(s shelf) string {
	direction := eventlog.Direction(q.ascending)
	onShelf := " FROM " + s.table + " d WHERE d.tenant_id = @tenant AND d.subscription_id = @subscription# AND " + s.where
	rows := "SELECT d.subscription_id, d.position, d.run, " + s.columns + onShelf
	if q.seen != nil {
		follows := map[bool]string{true: ">", false: "<"}[q.ascending]
		rows += " AND (d.position + 0, d.subscription_id, d.run) " + follows + " (@seen_position::bigint, @seen_subscription::bigint, @seen_run::bigint)"
	}
	byRun := "" // The queue has one row for each position, and its index no run.
	if s.table == "finished" {
		byRun = ", d.run" + direction
	}

	var matches []string
	if q.subject != "" {
		matches = append(matches, "e.subject = @subject")
	}
	if q.types != nil {
		matches = append(matches, "e.type || '' = ANY (@types#)")
	}
	if len(matches) == 0 || s.size <= smallShelf || q.first == q.last {
		if len(matches) > 0 {
			rows += " AND (SELECT " + strings.Join(matches, " AND ") + " FROM events e WHERE e.tenant_id = @tenant AND e.position = d.position)"
		}
		return rows + " AND d.position BETWEEN @first AND @last ORDER BY d.position" + direction + byRun + " LIMIT @limit"
	}

	// The walk keeps to the stretch of the log that the shelf covers. Its limit counts events, each of which brings
	// all its deliveries.
	walk := eventlog.Walk{
		Columns: "e.position", Ascending: q.ascending, BySubject: q.subject != "",
		After:  "greatest(@first, (SELECT d.position" + onShelf + " ORDER BY 1 LIMIT 1)) - 1",
		Last:   "least(@last, (SELECT d.position" + onShelf + " ORDER BY 1 DESC LIMIT 1))",
		Filter: "(SELECT true FROM (" + rows + " AND d.position = e.position LIMIT 1) d)",
	}
	if q.types != nil {
		walk.Types = "@types#"
	}
	return "SELECT d.* FROM (" + walk.SQL() + ") e, LATERAL (" + rows + " AND d.position = e.position OFFSET 0) d"
}

func (row found) delivery(backlog db.ListBacklogsRow) Delivery {
	d := Delivery{
		ID:      ID{Subscription: row.Subscription, Position: row.Position, Run: row.Run},
		EventID: eventlog.ID(row.EventID), Consumer: backlog.Consumer, Type: row.Type, Subject: row.Subject,
		Attempts: row.Attempts, Replay: row.Run != 0, LastStatus: row.LastStatus, LastError: row.LastError, CreatedAt: row.CreatedAt,
		lastDuration: time.Duration(row.DurationMs) * time.Millisecond,
	}
	switch {
	case row.Dead != nil && *row.Dead:
		d.Status = Dead
	case row.Dead != nil:
		d.Status, d.DeliveredAt = Delivered, &row.At
	case row.Sending:
		d.Status = Delivering
	case row.Attempts > 0:
		d.Status, d.NextAttemptAt = Retrying, &row.At
	default:
		d.Status, d.NextAttemptAt = Pending, &row.At
	}
	return d
}
