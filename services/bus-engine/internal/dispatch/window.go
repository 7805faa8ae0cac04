package dispatch

import (
	"math"
	"slices"
	"time"

	"github.com/oklog/ulid/v2"
)

// job is an unfinished delivery that the owner holds in memory.
type job struct {
	position, run int64
	attempts      int32 // Made so far.
	parked        bool  // Its row is in a lane in Postgres, as opposed to fresh.

	eventID   ulid.ULID
	eventTime time.Time
	eventType string
	requestID string
	size      int64
	envelope  []byte // Nil if it is too large to hold while it waits.
}

// lane is the first unfinished deliveries of one subject, in order. Only jobs[0] is ever in flight.
type lane struct {
	subject      string
	jobs         []job
	sendingSince time.Time // Zero unless jobs[0] is in flight.

	// spilled means that the lane goes on in Postgres. It then takes no more jobs: later rows are parked behind the
	// others, and the lane is read anew once it has run empty and been saved.
	spilled bool
	unsaved *laneChange
}

func (l *lane) sending() bool { return !l.sendingSince.IsZero() }

// laneChange is what the next flush owes Postgres for one lane: rows to park, and then the lane's own row.
type laneChange struct {
	lane   *lane
	park   []int64
	lowest int64 // No row that this change parks comes before it.
}

// window is the part of a subscription's queue that its owner holds in memory. It does no I/O and has no lock.
//
// Order rests on one invariant. Each unfinished row up to the cursor is either in a lane here or parked in Postgres,
// and a lane that owes Postgres a change stays here until the change is saved. So a subject is never run from memory
// and from Postgres at once, and nothing follows a failure until that failure has been committed.
type window struct {
	cursor int64
	lanes  map[string]*lane
	ready  []*lane // Lanes whose first job may start, in the order they became so.

	fresh, parked int // Jobs held, by kind.
	spilled       int // Lanes held that are spilled.

	outcomes []outcome
	changes  []*laneChange
}

func newWindow(cursor int64) *window {
	return &window{cursor: cursor, lanes: map[string]*lane{}}
}

// addFresh takes the next row after the cursor. behindParked says that its subject has parked rows.
func (w *window) addFresh(subject string, next job, behindParked bool) {
	w.cursor = next.position
	l := w.lanes[subject]
	if l == nil {
		l = &lane{subject: subject}
		w.lanes[subject] = l
	}
	if behindParked && !l.spilled {
		w.spill(l, 0)
	}
	if l.spilled {
		w.park(l, next.position)
		return
	}
	w.fresh++
	if l.jobs = append(l.jobs, next); len(l.jobs) == 1 {
		w.ready = append(w.ready, l)
	}
}

// addParked takes the first rows of a lane that fell due in Postgres. With no rows, it only has the lane settled.
func (w *window) addParked(subject string, jobs []job) {
	if l := w.lanes[subject]; l != nil { // A replay or a redelivery has parked rows beside the fresh ones held.
		w.spill(l, 0)
		return
	}
	l := &lane{subject: subject, jobs: jobs, spilled: true}
	w.lanes[subject] = l
	w.parked += len(jobs)
	w.spilled++
	w.advance(l)
}

// start returns a lane whose first job is now in flight, or nil if none is ready.
func (w *window) start(now time.Time) *lane {
	for len(w.ready) > 0 {
		l := w.ready[0]
		w.ready[0], w.ready = nil, w.ready[1:]
		if len(l.jobs) > 0 { // It may have been spilled while it waited.
			l.sendingSince = now
			return l
		}
	}
	return nil
}

// finish ends the attempt in flight. Only a delivery lets the lane go on from memory.
func (w *window) finish(l *lane, result outcome) {
	w.outcomes = append(w.outcomes, result)
	w.forget(l.jobs[:1])
	l.jobs, l.sendingSince = l.jobs[1:], time.Time{}
	if !result.Delivered() {
		w.spill(l, 0)
		l.unsaved.lowest = min(l.unsaved.lowest, result.position)
		return
	}
	w.advance(l)
}

// abandon gives back a job that was started but not attempted.
func (w *window) abandon(l *lane) {
	l.sendingSince = time.Time{}
	w.spill(l, 0)
}

func (w *window) advance(l *lane) {
	switch {
	case len(l.jobs) > 0:
		w.ready = append(w.ready, l)
	case l.spilled:
		w.owe(l)
	default:
		delete(w.lanes, l.subject)
	}
}

// spill hands all but the lane's first jobs back to Postgres. The one in flight always stays.
func (w *window) spill(l *lane, keep int) {
	if !l.spilled {
		l.spilled = true
		w.spilled++
	}
	if l.sending() {
		keep = max(keep, 1)
	}
	w.owe(l)
	for _, dropped := range l.jobs[keep:] {
		if !dropped.parked {
			w.park(l, dropped.position)
		}
	}
	w.forget(l.jobs[keep:])
	l.jobs = l.jobs[:keep]
}

// trim spills what each lane holds beyond its first jobs, to make room for other subjects.
func (w *window) trim(keep int) {
	for _, l := range w.lanes {
		if len(l.jobs) > keep && !l.jobs[0].parked {
			w.spill(l, keep)
		}
	}
}

func (w *window) forget(jobs []job) {
	for _, gone := range jobs {
		if gone.parked {
			w.parked--
		} else {
			w.fresh--
		}
	}
	clear(jobs) // The slice's array would keep their envelopes alive.
}

func (w *window) park(l *lane, position int64) {
	change := w.owe(l)
	change.park = append(change.park, position)
	change.lowest = min(change.lowest, position)
}

func (w *window) owe(l *lane) *laneChange {
	if l.unsaved == nil {
		l.unsaved = &laneChange{lane: l, lowest: math.MaxInt64}
		w.changes = append(w.changes, l.unsaved)
	}
	return l.unsaved
}

// take returns all that Postgres is owed. The caller must save it and then call saved, before it takes again.
func (w *window) take() (outcomes []outcome, changes []*laneChange) {
	outcomes, changes = w.outcomes, w.changes
	w.outcomes, w.changes = make([]outcome, 0, len(outcomes)), nil
	for _, change := range changes {
		change.lane.unsaved = nil
	}
	return outcomes, changes
}

// saved lets go of the lanes that are now wholly in Postgres.
func (w *window) saved(changes []*laneChange) {
	for _, change := range changes {
		if l := change.lane; len(l.jobs) == 0 && l.unsaved == nil {
			delete(w.lanes, l.subject)
			w.spilled--
		}
	}
}

// checkpoint is the cursor that another owner could start from, once what was just taken is saved.
func (w *window) checkpoint() int64 {
	cursor := w.cursor
	for _, l := range w.lanes {
		if len(l.jobs) > 0 && !l.jobs[0].parked {
			cursor = min(cursor, l.jobs[0].position-1)
		}
	}
	return cursor
}

// sendingSince is the positions, in order, of the attempts in flight that started before the time.
func (w *window) sendingSince(before time.Time) []int64 {
	positions := []int64{}
	for _, l := range w.lanes {
		if l.sending() && l.sendingSince.Before(before) {
			positions = append(positions, l.jobs[0].position)
		}
	}
	slices.Sort(positions)
	return positions
}

// subjects names the lanes held, or only the spilled ones.
func (w *window) subjects(onlySpilled bool) []string {
	subjects := []string{}
	for subject, l := range w.lanes {
		if l.spilled || !onlySpilled {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}
