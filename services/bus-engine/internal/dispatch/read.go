package dispatch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Memory does not grow with a backlog. The owners of a process share a number of jobs of each kind, fresh and parked,
// though each may hold twice its concurrency, and a job holds its envelope only if that is small.
const (
	jobsPerProcess = 8192
	jobsPerOwner   = 2048
	inlineSize     = 4 << 10
	// leastLanes is how many parked lanes an owner may hold, even at a low concurrency, so that reads stay large.
	leastLanes = 256
	// stallTime is how long a full window may take to turn over before its long lanes have to make room.
	stallTime = 500 * time.Millisecond
	// A read that finds a crowd of rows shows a steady flow. The next then waits a moment, to find more at once.
	crowd      = 8
	crowdPause = 10 * time.Millisecond
)

// share is how many jobs of each kind the owner may hold. The lock must be held.
func (o *owner) share() int {
	return max(min(jobsPerProcess/max(int(o.ownerCount.Load()), 1), jobsPerOwner), 2*o.settings.concurrency)
}

// worthReading is the room if it is large enough for a round trip, or if attempts are waiting for it; otherwise 0.
// The lock must be held.
func (o *owner) worthReading(room, capacity int) int {
	if o.stopping || !o.settings.active || room <= 0 {
		return 0
	}
	if room < capacity/4 && (len(o.window.ready) > 0 || room < capacity/16) {
		return 0
	}
	return room
}

// freshRoom is how many fresh rows to read now. The lock must be held.
func (o *owner) freshRoom() int {
	if !o.moreFresh || o.resting {
		return 0
	}
	return o.worthReading(o.share()-o.window.fresh, o.share())
}

// laneRoom is how many parked lanes to read now. The lock must be held.
func (o *owner) laneRoom() int {
	jobs := o.worthReading(o.share()-o.window.parked, o.share())
	if !o.moreLanes || jobs == 0 {
		return 0
	}
	lanes := max(leastLanes, 2*o.settings.concurrency)
	return min(jobs, o.worthReading(lanes-o.window.spilled, lanes))
}

// pace watches how fast the fresh rows are being read while there is a backlog of them.
type pace struct {
	since time.Time
	rows  int
}

// unstall keeps a few slow subjects from filling the window while the others wait behind them in Postgres and
// attempts stand idle. The lock must be held.
func (o *owner) unstall() {
	if !o.moreFresh || o.pace.since.IsZero() || time.Since(o.pace.since) < stallTime {
		return
	}
	if o.running < o.settings.concurrency {
		o.window.trim(max(o.share()/(2*o.settings.concurrency), 1))
	}
	o.pace = pace{since: time.Now()}
}

func (o *owner) readFresh(ctx context.Context) error {
	o.mu.Lock()
	o.unstall()
	o.resting = o.resting && time.Now().Before(o.restUntil)
	room, cursor := o.freshRoom(), o.window.cursor
	o.moreFresh = o.moreFresh && room == 0 // Cleared before the read, so a wake-up during it is not lost.
	o.mu.Unlock()
	if room == 0 {
		return nil
	}
	rows, err := o.store.ReadFresh(ctx, db.ReadFreshParams{
		TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Cursor: cursor, Most: int32(room), InlineSize: inlineSize,
	})
	if err != nil {
		return err
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	for _, row := range rows {
		o.window.addFresh(row.Subject, job{
			position: row.Position, eventID: ulid.ULID(row.ID), eventTime: row.Time, eventType: row.Type,
			requestID: row.RequestID, size: int64(row.Size), envelope: row.Envelope,
		}, row.BehindParked)
	}
	if o.pace.rows += len(rows); o.pace.since.IsZero() || o.pace.rows >= o.share() || len(rows) < room {
		o.pace = pace{since: time.Now()}
	}
	if len(rows) < room {
		// The newest position was read first, so no fresh row is left up to there. Replayed lanes wait for this.
		o.window.cursor = max(o.window.cursor, o.newest)
		o.resting, o.restUntil = len(rows) >= crowd, time.Now().Add(crowdPause)
	} else {
		o.moreFresh = true
	}
	o.launch()
	return nil
}

func (o *owner) readLanes(ctx context.Context) error {
	now := o.store.Now()
	o.mu.Lock()
	if !o.nextDue.IsZero() && !o.nextDue.After(now) {
		o.moreLanes, o.nextDue = true, time.Time{}
	}
	room, jobRoom, cursor := o.laneRoom(), o.share()-o.window.parked, o.window.cursor
	if room == 0 {
		o.mu.Unlock()
		return nil
	}
	held := o.window.subjects(true)
	o.mu.Unlock()

	next, err := o.store.ListNextLanes(ctx, db.ListNextLanesParams{
		TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Horizon: now.Add(o.poll), Cursor: cursor, Held: held, Most: int32(room),
	})
	if err != nil {
		return err
	}
	due := db.ReadLanesParams{TenantID: o.tenantID, SubscriptionID: o.subscriptionID, InlineSize: inlineSize}
	o.nextDue = time.Time{}
	for _, lane := range next {
		if lane.DueAt.After(now) {
			o.nextDue = lane.DueAt
			break
		}
		due.Subjects, due.Heads = append(due.Subjects, lane.Subject), append(due.Heads, lane.Head)
	}
	// Each read leaves most of the room free, so a slow lane cannot keep those that fall due later waiting.
	due.MostEach = int32(max(jobRoom/4/max(len(due.Subjects), 1), min(jobRoom/max(len(due.Subjects), 1), 4)))
	jobs, err := o.readDueJobs(ctx, due, cursor, now)
	if err != nil {
		return err
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	for _, subject := range due.Subjects {
		o.window.addParked(subject, jobs[subject])
	}
	o.moreLanes = len(due.Subjects) == room
	o.launch()
	return nil
}

// readDueJobs returns, for each lane, its first rows up to one that has to wait.
func (o *owner) readDueJobs(ctx context.Context, due db.ReadLanesParams, cursor int64, now time.Time) (map[string][]job, error) {
	if len(due.Subjects) == 0 {
		return nil, nil
	}
	rows, err := o.store.ReadLanes(ctx, due)
	slices.SortFunc(rows, func(a, b db.ReadLanesRow) int { return cmp.Compare(a.Position, b.Position) })
	jobs, cut := make(map[string][]job, len(due.Subjects)), map[string]bool{}
	for _, row := range rows {
		if cut[row.Subject] || row.Position > cursor || row.RetryAt != nil && row.RetryAt.After(now) {
			cut[row.Subject] = true
			continue
		}
		jobs[row.Subject] = append(jobs[row.Subject], job{
			position: row.Position, run: row.Run, attempts: row.Attempts, parked: true,
			eventID: ulid.ULID(row.ID), eventTime: row.Time, eventType: row.Type,
			requestID: row.RequestID, size: int64(row.Size), envelope: row.Envelope,
		})
	}
	return jobs, err
}
