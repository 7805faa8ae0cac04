package dispatch

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Deliveries are saved in batches: when this many have been made, or this long after the last flush.
const (
	flushSize     = 512
	flushInterval = 20 * time.Millisecond
)

// flusher is the owner's record of what it has saved.
type flusher struct {
	flushedAt, renewedAt time.Time
	markedAt             time.Time
	marked               []int64 // The attempts that show as delivering.
	// unsaved is a flush that failed. It may have committed all the same, so it is repeated just as it was.
	unsaved *flush
}

// flush is one transaction of the owner.
type flush struct {
	outcomes []outcome
	changes  []*laneChange
	lease    *db.RenewLeaseParams // Nil if the lease's row is left alone, which keeps its versions few.
}

// flushIsUrgent reports whether a lane waits for a flush, or a batch is full. The lock must be held.
func (o *owner) flushIsUrgent() bool {
	return len(o.window.changes) > 0 || len(o.window.outcomes) >= flushSize
}

func (o *owner) flush(ctx context.Context) (released bool, err error) {
	f, started := &o.flusher, time.Now()
	if f.unsaved == nil {
		if f.unsaved = o.nextFlush(started); f.unsaved == nil {
			return false, nil
		}
	}
	batch := f.unsaved
	if err := o.store.DB.Tx(ctx, func(ctx context.Context) error { return o.save(ctx, batch) }); err != nil {
		return false, err
	}
	f.unsaved, f.flushedAt = nil, started
	if batch.lease != nil {
		if batch.lease.Seconds == 0 {
			return true, nil
		}
		o.renewed(started)
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	o.window.saved(batch.changes)
	o.moreLanes = o.moreLanes || len(batch.changes) > 0
	o.launch()
	return false, nil
}

// nextFlush returns nil if nothing needs saving yet.
func (o *owner) nextFlush(now time.Time) *flush {
	o.mu.Lock()
	defer o.mu.Unlock()
	f, done := &o.flusher, o.done()
	o.stopping = o.stopping || done

	renew := done || now.Sub(f.renewedAt) >= renewInterval
	if slow := o.poll / 2; renew || now.Sub(f.markedAt) >= slow {
		marked := o.window.sendingSince(now.Add(-slow))
		renew = renew || !slices.Equal(marked, f.marked)
		f.marked, f.markedAt = marked, now
	}
	// A failed attempt would still show as delivering if its mark outlived the flush that saves it.
	if len(f.marked) > 0 && len(o.window.changes) > 0 {
		f.marked, renew = o.window.sendingSince(f.markedAt.Add(-o.poll/2)), true
	}
	if !renew && !o.flushIsUrgent() && (len(o.window.outcomes) == 0 || now.Sub(f.flushedAt) < flushInterval) {
		return nil
	}

	batch := new(flush)
	batch.outcomes, batch.changes = o.window.take()
	if renew {
		batch.lease = &db.RenewLeaseParams{
			TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Cursor: o.window.checkpoint(), Sending: f.marked,
		}
		if !done {
			batch.lease.Seconds = leaseDuration.Seconds()
		}
	}
	return batch
}

// save only queues writes, so the whole flush is one round trip, and a frozen owner holds no lock.
func (o *owner) save(ctx context.Context, batch *flush) error {
	errs := []error{
		o.store.HoldLease(ctx, db.HoldLeaseParams{TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Epoch: o.epoch}),
		o.saveOutcomes(ctx, batch.outcomes),
		o.saveLanes(ctx, batch.changes),
	}
	if batch.lease != nil {
		errs = append(errs, o.store.RenewLease(ctx, *batch.lease))
	}
	return errors.Join(errs...)
}

func (o *owner) saveOutcomes(ctx context.Context, outcomes []outcome) error {
	var errs []error
	ended := db.FinishDeliveriesParams{TenantID: o.tenantID, SubscriptionID: o.subscriptionID}
	for _, r := range outcomes {
		millis := r.Duration.Milliseconds()
		if !r.Delivered() {
			errs = append(errs, o.store.RecordFailedAttempt(ctx, db.RecordFailedAttemptParams{
				TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Position: r.position, Run: r.run,
				At: r.startedAt, Attempt: r.attempt, DurationMs: int32(millis), Status: int32(r.Status), Error: r.Error, Response: r.Excerpt,
			}))
		}
		if !r.retryAt.IsZero() {
			errs = append(errs, o.store.ScheduleRetry(ctx, db.ScheduleRetryParams{
				TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Position: r.position, Run: r.run,
				Subject: r.subject, Attempts: r.attempt, RetryAt: r.retryAt, Status: int32(r.Status), Error: r.Error,
			}))
			continue
		}
		ended.Positions = append(ended.Positions, r.position)
		ended.Runs = append(ended.Runs, r.run)
		ended.Attempts = append(ended.Attempts, r.attempt)
		ended.Ends = append(ended.Ends, r.startedAt.Add(time.Duration(millis)*time.Millisecond))
		ended.DurationsMs = append(ended.DurationsMs, int32(millis))
		ended.Statuses = append(ended.Statuses, int32(r.Status))
		ended.Errors = append(ended.Errors, r.Error)
	}
	if len(ended.Positions) > 0 {
		errs = append(errs, o.store.FinishDeliveries(ctx, ended))
	}
	return errors.Join(errs...)
}

func (o *owner) saveLanes(ctx context.Context, changes []*laneChange) error {
	if len(changes) == 0 {
		return nil
	}
	var errs []error
	settle := db.SettleLanesParams{TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Now: o.store.Now()}
	for _, change := range changes {
		if len(change.park) > 0 {
			errs = append(errs, o.store.ParkRows(ctx, db.ParkRowsParams{
				TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Subject: change.lane.subject, Positions: change.park,
			}))
		}
		settle.Subjects, settle.Lowest = append(settle.Subjects, change.lane.subject), append(settle.Lowest, change.lowest)
	}
	return errors.Join(append(errs, o.store.SettleLanes(ctx, settle))...)
}
