package dispatch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

const (
	leaseDuration = 10 * time.Second
	renewInterval = 2 * time.Second
	// leaseMargin is how long before its lease expires an owner that could not renew it stops sending.
	leaseMargin = time.Second
	// failurePause separates the turns of an owner whose database is failing.
	failurePause = 100 * time.Millisecond
	// leaseLostState is the SQLSTATE that hold_lease raises.
	leaseLostState = "BL001"
)

var errLeaseLost = errors.New("the lease has another owner, or the subscription is gone")

// owner sends one subscription's deliveries for as long as it holds the lease. One goroutine takes turns with
// Postgres: it flushes, and then reads. Others, as many as the subscription allows, make the attempts.
type owner struct {
	*Dispatcher
	tenantID       uuid.UUID
	subscriptionID int64
	epoch          int64

	// leased ends when the lease may have, and takes every attempt and query with it.
	leased    context.Context
	loseLease context.CancelFunc
	expiry    *time.Timer
	turnDue   worker.Signal
	attempts  sync.WaitGroup
	ownLoads  *semaphore.Weighted

	// The goroutine that takes turns has these to itself.
	generation int64
	newest     int64 // The tenant's last position, as of the settings.
	polledAt   time.Time
	busyAt     time.Time
	nextDue    time.Time // Of a parked lane, on the bus's clock. Zero if none is near.
	restUntil  time.Time
	pace       pace
	flusher    flusher

	mu         sync.Mutex
	window     *window
	settings   settings
	trustUntil time.Time // The settings may be used until then.
	stirs      int
	sendUntil  time.Time
	running    int  // Goroutines that make attempts.
	moreFresh  bool // There may be rows after the cursor.
	resting    bool // They are not read before restUntil.
	moreLanes  bool // A parked lane may be due.
	stopping   bool
}

func (d *Dispatcher) newOwner(ctx context.Context, lease db.ClaimLeasesRow, claimedAt time.Time) *owner {
	o := &owner{
		Dispatcher: d, tenantID: lease.TenantID, subscriptionID: lease.SubscriptionID, epoch: lease.Epoch,
		turnDue: worker.NewSignal(), ownLoads: semaphore.NewWeighted(loadBudgetPerOwner),
		generation: lease.Generation, busyAt: claimedAt, window: newWindow(lease.Cursor),
	}
	o.leased, o.loseLease = context.WithCancel(context.WithoutCancel(ctx))
	o.expiry = time.AfterFunc(leaseDuration, o.loseLease)
	o.renewed(claimedAt)
	return o
}

// renewed counts from when the renewal was sent, which is before Postgres started counting.
func (o *owner) renewed(sentAt time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flusher.renewedAt, o.sendUntil = sentAt, sentAt.Add(leaseDuration-leaseMargin)
	o.expiry.Reset(time.Until(o.sendUntil))
}

// run returns once the lease is released or lost. Whatever was not saved by then is sent again by the next owner.
func (o *owner) run() {
	defer o.attempts.Wait()
	defer o.expiry.Stop()
	defer o.loseLease()

	timer := time.NewTimer(o.poll)
	defer timer.Stop()
	for failing := false; o.leased.Err() == nil; {
		released, err := o.turn(o.leased)
		if released || errors.Is(err, errLeaseLost) || pg.State(err) == leaseLostState {
			return
		}
		if err != nil {
			if !failing {
				o.log.Error("delivery is waiting for the database", "subscription", o.subscriptionID, "error", err)
			}
			failing, o.polledAt = true, time.Time{} // The poll repeats whichever read failed.
			worker.Pause(o.leased, failurePause)
			continue
		}
		failing = false
		timer.Reset(o.patience())
		select {
		case <-o.turnDue:
		case <-timer.C:
		case <-o.leased.Done():
		}
	}
}

func (o *owner) turn(ctx context.Context) (released bool, err error) {
	if released, err = o.flush(ctx); released || err != nil {
		return released, err
	}
	for _, read := range []func(context.Context) error{o.readSettings, o.readFresh, o.readLanes} {
		if err := read(ctx); err != nil {
			return false, err
		}
	}
	return false, nil
}

// patience is how long the next turn can wait if nothing calls for it sooner.
func (o *owner) patience() time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.window.lanes) > 0 && o.settings.active {
		o.busyAt = time.Now()
	}
	if o.needsTurn() || o.done() {
		return 0
	}
	wait := min(time.Until(o.polledAt.Add(o.poll)), time.Until(o.flusher.renewedAt.Add(renewInterval)))
	if len(o.window.outcomes) > 0 {
		wait = min(wait, time.Until(o.flusher.flushedAt.Add(flushInterval)))
	}
	if o.resting {
		wait = min(wait, time.Until(o.restUntil))
	}
	if !o.nextDue.IsZero() {
		wait = min(wait, o.nextDue.Sub(o.store.Now()))
	}
	return wait
}

// needsTurn reports whether there is work for Postgres that should not wait. The lock must be held.
func (o *owner) needsTurn() bool {
	return o.flushIsUrgent() || o.freshRoom() > 0 || o.laneRoom() > 0 || o.settingsAreNeeded()
}

// done reports whether the lease can be released. The lock must be held.
func (o *owner) done() bool {
	if o.running > 0 || o.stopping {
		return o.running == 0
	}
	if !o.settings.active {
		return o.trusted(time.Now())
	}
	idle := len(o.window.lanes) == 0 && !o.moreFresh && !o.moreLanes && o.nextDue.IsZero()
	// A steady flow keeps its lease through a lull. Past that, to claim it again costs less than to go on polling.
	return idle && time.Since(o.busyAt) > o.poll/2
}

// update changes the owner from another goroutine, and has it take a turn.
func (o *owner) update(change func()) {
	o.mu.Lock()
	change()
	o.mu.Unlock()
	o.turnDue.Wake()
}

// wake tells the owner that events were queued.
func (o *owner) wake() { o.update(func() { o.moreFresh = true }) }

// stir tells the owner that its settings or its lanes were changed. It starts no attempt until it has read them.
func (o *owner) stir() { o.update(func() { o.stirs++; o.trustUntil = time.Time{} }) }

// stop lets the attempts in flight finish and be saved, and then releases the lease.
func (o *owner) stop() { o.update(func() { o.stopping = true }) }

// missedNews reports whether a wake-up or a stir came too late for an owner that has returned.
func (o *owner) missedNews() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.moreFresh && o.settings.active || o.stirs > 0 && o.trustUntil.IsZero()
}
