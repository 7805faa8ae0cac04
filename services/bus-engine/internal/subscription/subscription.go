// Package subscription keeps which events each consumer of a tenant takes, and the secret that signs them.
package subscription

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/dispatch"
)

const secretPrefix = "bus_sig_"

// Service manages subscriptions. Its methods act for a principal: an engine's key reaches only its own.
type Service struct {
	Store      *db.Store
	Dispatcher *dispatch.Dispatcher
}

// Subscription is what a read shows, which is never the secret.
type Subscription struct {
	Tenant         string      `json:"tenant"`
	Consumer       string      `json:"consumer"`
	Types          []string    `json:"types"`
	Filter         wire.Object `json:"filter"`
	Active         bool        `json:"active"`
	MaxConcurrency int32       `json:"maxConcurrency"`
	CreatedAt      time.Time   `json:"createdAt"`
	UpdatedAt      time.Time   `json:"updatedAt"`
}

func view(tenant string, row db.Subscription) Subscription {
	return Subscription{
		Tenant: tenant, Consumer: row.Consumer, Types: row.Types, Filter: wire.Object(row.Filter), Active: row.Active,
		MaxConcurrency: row.MaxConcurrency, CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt,
	}
}

// Permit refuses an engine that names a consumer other than itself.
func Permit(who auth.Principal, consumer string) error {
	if who.Engine != "" && who.Engine != consumer {
		return apierr.Forbidden("the key of %s reaches only its own subscription and deliveries", who.Engine)
	}
	return nil
}

// Find returns the consumer's subscription as it is stored.
func (s *Service) Find(ctx context.Context, who auth.Principal, consumer string) (db.Subscription, error) {
	if err := Permit(who, consumer); err != nil {
		return db.Subscription{}, err
	}
	row, err := s.Store.GetSubscription(ctx, db.GetSubscriptionParams{TenantID: who.TenantID, Consumer: consumer})
	return row, pg.OrMissing(err, Missing(consumer))
}

// Missing is the 404 of a subscription.
func Missing(consumer string) error { return apierr.NotFound("the subscription of", consumer) }

// Get returns the consumer's subscription.
func (s *Service) Get(ctx context.Context, who auth.Principal, consumer string) (Subscription, error) {
	row, err := s.Find(ctx, who, consumer)
	return view(who.Tenant, row), err
}

// List returns the subscriptions that the principal may see.
func (s *Service) List(ctx context.Context, who auth.Principal) ([]Subscription, error) {
	rows, err := s.Store.ListSubscriptions(ctx, db.ListSubscriptionsParams{TenantID: who.TenantID, Consumer: who.Engine})
	all := make([]Subscription, len(rows))
	for i, row := range rows {
		all[i] = view(who.Tenant, row)
	}
	return all, err
}

// RotateSecret returns a new secret. The old one signs beside it for the grace period.
func (s *Service) RotateSecret(ctx context.Context, who auth.Principal, consumer string, grace time.Duration) (string, error) {
	if err := Permit(who, consumer); err != nil {
		return "", err
	}
	next := secret.New(secretPrefix)
	rotation := db.RotateSubscriptionSecretParams{
		TenantID: who.TenantID, Consumer: consumer, Secret: s.Store.Keyring.Seal([]byte(next)), Now: s.Store.Now(),
	}
	if grace > 0 {
		rotation.PreviousUntil = new(rotation.Now.Add(grace))
	}
	return next, s.Store.Tx(ctx, func(ctx context.Context) error {
		id, err := s.Store.RotateSubscriptionSecret(ctx, rotation)
		if err != nil {
			return pg.OrMissing(err, Missing(consumer))
		}
		pg.AfterCommit(ctx, func() { s.Dispatcher.Stir(who.TenantID, id) })
		return audit.Record(ctx, s.Store, audit.Change{Action: "subscription.secret-rotated", Tenant: who.Tenant, Target: consumer})
	})
}

// Delete removes a subscription. If it has deliveries, confirm must name the consumer, and they go with it.
func (s *Service) Delete(ctx context.Context, who auth.Principal, consumer, confirm string) error {
	return s.Store.Tx(ctx, func(ctx context.Context) error {
		row, err := s.Find(ctx, who, consumer)
		if err != nil {
			return err
		}
		if confirm != consumer {
			// Under the lock, no delivery can be queued between the check and the deletion.
			err := errors.Join(s.Store.LockHistory(ctx, who.TenantID), s.Store.LockTenant(ctx, who.TenantID))
			used, checkErr := s.Store.HasDeliveries(ctx, db.HasDeliveriesParams{TenantID: who.TenantID, SubscriptionID: row.ID})
			if err := cmp.Or(err, checkErr); err != nil {
				return err
			}
			if used {
				return apierr.Conflict(`the subscription has deliveries; to delete them too, send {"confirm": %q}`, consumer)
			}
		}
		return errors.Join(
			s.Remove(ctx, row),
			audit.Record(ctx, s.Store, audit.Change{Action: "subscription.deleted", Tenant: who.Tenant, Target: consumer}),
		)
	})
}

// Remove deletes a subscription and all its deliveries. It must run in a transaction.
func (s *Service) Remove(ctx context.Context, row db.Subscription) error {
	deliveries := db.DeleteDeliveriesParams{TenantID: row.TenantID, SubscriptionID: row.ID}
	pg.AfterCommit(ctx, func() { s.Dispatcher.Stir(row.TenantID, row.ID) })
	// The lease goes with the subscription, which fences its owner out. The bulk of the deliveries goes before
	// publishers are made to wait, and what they queued meanwhile goes after.
	return errors.Join(
		s.Store.LockHistory(ctx, row.TenantID),
		s.Store.DeleteSubscription(ctx, db.DeleteSubscriptionParams{TenantID: row.TenantID, ID: row.ID}),
		s.Store.DeleteDeliveries(ctx, deliveries),
		s.Store.LockTenant(ctx, row.TenantID),
		s.Store.BumpRoutingVersion(ctx, row.TenantID),
		s.Store.DeleteDeliveries(ctx, deliveries),
	)
}
