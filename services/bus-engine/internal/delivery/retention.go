package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/dispatch"
)

const expiredError = "still unfinished when its retention ran out"

// Retention deletes old events, but never silently: a delivery that is still unfinished first becomes a dead letter,
// and an event stays until its dead letters are old too. It works in small batches and takes no lock that a publish
// needs.
type Retention struct {
	*Service
	Period time.Duration
	ranAt  time.Time
}

// Sweep runs a pass if one is due. Passes are spaced out because each reads the events that dead letters hold back.
func (r *Retention) Sweep(ctx context.Context) error {
	now := r.Store.Now()
	if now.Sub(r.ranAt) < min(time.Hour, r.Period/10) {
		return nil
	}
	cutoff := now.Add(-r.Period)
	tenants, err := r.Store.ListTenantsWithOldEvents(ctx, cutoff)
	for _, tenantID := range tenants {
		err = errors.Join(err, r.sweepTenant(ctx, tenantID, cutoff))
	}
	if err == nil {
		r.ranAt = now
	}
	return err
}

func (r *Retention) sweepTenant(ctx context.Context, tenantID uuid.UUID, cutoff time.Time) error {
	backlogs, err := r.Store.ListBacklogs(ctx, []uuid.UUID{tenantID})
	if err != nil {
		return err
	}
	for _, backlog := range backlogs {
		if oldest := backlog.OldestQueuedAt; !oldest.IsZero() && oldest.Before(cutoff) {
			if err := r.expire(ctx, tenantID, backlog.ID, cutoff); err != nil {
				return err
			}
		}
	}
	for after := int64(0); ; {
		last, err := r.Store.EndOfOldEvents(ctx, db.EndOfOldEventsParams{TenantID: tenantID, After: after, Cutoff: cutoff, Most: dispatch.Chunk})
		if err != nil {
			return err
		}
		if last == 0 {
			return r.Store.DeleteEmptySpans(ctx, tenantID)
		}
		batch := db.ListNeededEventsParams{TenantID: tenantID, After: after, Last: last, Cutoff: cutoff}
		if err := r.Store.DB.Tx(ctx, func(ctx context.Context) error { return r.deleteEvents(ctx, batch) }); err != nil {
			return err
		}
		after = last
	}
}

func (r *Retention) expire(ctx context.Context, tenantID uuid.UUID, subscriptionID int64, cutoff time.Time) error {
	for {
		expired, err := dispatch.Amend(ctx, r.Dispatcher, tenantID, subscriptionID, func(ctx context.Context, _ int64) ([]db.ExpireDeliveriesRow, error) {
			return r.Store.ExpireDeliveries(ctx, db.ExpireDeliveriesParams{
				TenantID: tenantID, SubscriptionID: subscriptionID, Cutoff: cutoff, Most: dispatch.Chunk, Now: r.Store.Now(), Error: expiredError,
			})
		})
		if err != nil || len(expired) == 0 {
			return pg.OrMissing(err, nil)
		}
	}
}

func (r *Retention) deleteEvents(ctx context.Context, batch db.ListNeededEventsParams) error {
	if err := r.Store.LockHistory(ctx, batch.TenantID); err != nil {
		return err
	}
	needed, err := r.Store.ListNeededEvents(ctx, batch)
	if err != nil {
		return err
	}
	kept := append([]int64{}, needed...) // A nil slice would be NULL, which keeps everything.
	subscriptions, err := r.Store.ListSubscriptions(ctx, db.ListSubscriptionsParams{TenantID: batch.TenantID})
	for _, row := range subscriptions {
		err = errors.Join(err, r.Store.DeleteOldDeliveries(ctx, db.DeleteOldDeliveriesParams{
			TenantID: batch.TenantID, SubscriptionID: row.ID, After: batch.After, Last: batch.Last, Kept: kept,
		}))
	}
	return errors.Join(err, r.Store.DeleteOldEvents(ctx, db.DeleteOldEventsParams{TenantID: batch.TenantID, After: batch.After, Last: batch.Last, Kept: kept}))
}
