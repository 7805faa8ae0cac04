// Package subscription keeps which events each consumer of a tenant takes, and the secret that signs them.
package subscription

import (
	"context"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/dispatch"
)

const secretPrefix = "bus_sig_"

// Service manages subscriptions. Its methods act for a principal: an engine's key reaches only its own.
type Service struct {
	Store      *db.Store
	Dispatcher *dispatch.Dispatcher
	// PurgeDue wakes the loop that calls Purge.
	PurgeDue worker.Signal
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

// MissingEngine is the 404 of an engine.
func MissingEngine(name string) error { return apierr.NotFound("the engine", name) }

// Readdress has every subscription of the engine read its URL again, after the commit.
func (s *Service) Readdress(ctx context.Context, consumer string) error {
	rows, err := s.Store.ListSubscriptionsOfEngine(ctx, consumer)
	pg.AfterCommit(ctx, func() {
		for _, row := range rows {
			s.Dispatcher.Stir(row.TenantID, row.ID)
		}
	})
	return err
}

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
	return next, s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		id, err := s.Store.RotateSubscriptionSecret(ctx, rotation)
		if err != nil {
			return pg.OrMissing(err, Missing(consumer))
		}
		pg.AfterCommit(ctx, func() { s.Dispatcher.Stir(who.TenantID, id) })
		return audit.Record(ctx, s.Store, audit.Change{Action: "subscription.secret-rotated", Tenant: who.Tenant, Target: consumer})
	})
}
