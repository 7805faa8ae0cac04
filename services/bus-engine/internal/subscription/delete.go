package subscription

import (
	"context"
	"errors"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Delete removes a subscription. If it has deliveries that must be confirmed, and they go with it.
func (s *Service) Delete(ctx context.Context, who auth.Principal, consumer string, confirmed bool) error {
	return s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		row, err := s.Find(ctx, who, consumer)
		if err == nil {
			err = s.Remove(ctx, row)
		}
		if err != nil {
			return err
		}
		// Remove holds the locks, so no delivery can be queued after this check.
		used, err := s.Store.HasDeliveries(ctx, db.HasDeliveriesParams{TenantID: who.TenantID, SubscriptionID: row.ID})
		if err != nil {
			return err
		}
		if used && !confirmed {
			return apierr.Conflict(`the subscription has deliveries; to delete them too, send {"confirm": %q}`, consumer)
		}
		return audit.Record(ctx, s.Store, audit.Change{Action: "subscription.deleted", Tenant: who.Tenant, Target: consumer})
	})
}

// Remove deletes a subscription, in the caller's transaction. Its lease goes with it, which fences its owner out.
// Nothing can reach its deliveries after that, so they are left for Purge.
func (s *Service) Remove(ctx context.Context, row db.Subscription) error {
	pg.AfterCommit(ctx, func() {
		s.Dispatcher.Stir(row.TenantID, row.ID)
		s.PurgeDue.Wake()
	})
	return errors.Join(
		s.Store.LockHistory(ctx, row.TenantID),
		s.Store.LockTenant(ctx, row.TenantID),
		s.Store.DeleteSubscription(ctx, db.DeleteSubscriptionParams{TenantID: row.TenantID, ID: row.ID}),
		s.Store.BumpRoutingVersion(ctx, row.TenantID),
	)
}

// Purge deletes the deliveries of the subscriptions that were removed.
func (s *Service) Purge(ctx context.Context) error {
	for {
		err := s.Store.DB.Tx(ctx, func(ctx context.Context) error {
			deleted, err := s.Store.ClaimDeletedSubscription(ctx)
			if err != nil {
				return err
			}
			return s.Store.DeleteDeliveries(ctx, db.DeleteDeliveriesParams(deleted))
		})
		if err != nil {
			return pg.OrMissing(err, nil)
		}
	}
}
