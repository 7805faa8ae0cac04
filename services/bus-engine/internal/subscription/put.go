package subscription

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

const defaultConcurrency = 32

// Settings is a change to a subscription. What is absent keeps its value.
type Settings struct {
	Types          []event.Pattern `json:"types,omitzero" minItems:"1" maxItems:"100" minLength:"1" example:"[\"hub.card.*\"]" doc:"Required the first time. It replaces the types and the filter together."`
	Filter         wire.Object     `json:"filter,omitzero" doc:"Top-level fields of data, and the values that they must all equal."`
	Active         *bool           `json:"active,omitzero" doc:"A paused subscription keeps queueing. True at first."`
	MaxConcurrency *int32          `json:"maxConcurrency,omitzero" minimum:"1" maximum:"256" doc:"Attempts in flight at once. 32 at first."`
}

// SavedSubscription is a subscription that was just written.
type SavedSubscription struct {
	Subscription
	Secret    *string         `json:"secret" doc:"It signs the deliveries. Shown only when the subscription is created."`
	Unmatched []event.Pattern `json:"unmatched,omitempty" doc:"Patterns that match no type of today's catalog: typos, or types yet to come."`
}

// applyTo returns the subscription as the settings would leave it.
func (c Settings) applyTo(row db.Subscription) (db.Subscription, error) {
	switch {
	case c.Types != nil:
		if _, err := parseFilter(c.Filter); err != nil {
			return row, err
		}
		filter, err := wire.Marshal(c.Filter)
		if err != nil {
			return row, err
		}
		row.Filter, row.Types = string(filter), nil
		for _, pattern := range wire.Distinct(c.Types) {
			row.Types = append(row.Types, string(pattern))
		}
	case row.ID == 0:
		return row, apierr.Invalid("types", `is required to create a subscription, as in ["hub.card.*"]`)
	case c.Filter != nil:
		return row, apierr.Invalid("filter", "must be sent with types, as they are replaced together")
	}
	if c.Active != nil {
		row.Active = *c.Active
	}
	if c.MaxConcurrency != nil {
		row.MaxConcurrency = *c.MaxConcurrency
	}
	return row, nil
}

// Differs reports whether the settings would change the subscription. The order of types does not count.
func (c Settings) Differs(row db.Subscription) (bool, error) {
	next, err := c.applyTo(row)
	if err != nil {
		return false, err
	}
	was, wasErr := parseFilter(wire.Object(row.Filter))
	is, isErr := parseFilter(wire.Object(next.Filter))
	same := next.Active == row.Active && next.MaxConcurrency == row.MaxConcurrency && maps.Equal(was, is) &&
		slices.Equal(slices.Sorted(slices.Values(next.Types)), slices.Sorted(slices.Values(row.Types)))
	return !same, errors.Join(wasErr, isErr)
}

// Put creates or changes the consumer's subscription. Every event published after it returns, on any replica, is
// matched against the result.
func (s *Service) Put(ctx context.Context, who auth.Principal, consumer string, settings Settings) (SavedSubscription, error) {
	if err := Permit(who, consumer); err != nil {
		return SavedSubscription{}, err
	}
	key := db.GetSubscriptionParams{TenantID: who.TenantID, Consumer: consumer}
	if err := s.wakeIfResuming(ctx, key, settings); err != nil {
		return SavedSubscription{}, err
	}
	return pg.Transact(ctx, s.Store.DB, func(ctx context.Context) (SavedSubscription, error) {
		if _, err := s.Store.HoldEngine(ctx, consumer); err != nil {
			return SavedSubscription{}, pg.OrMissing(err, MissingEngine(consumer))
		}
		if err := s.Store.LockTenant(ctx, who.TenantID); err != nil {
			return SavedSubscription{}, err
		}
		row, err := s.Store.GetSubscription(ctx, key)
		if pg.NoRows(err) {
			row = db.Subscription{TenantID: who.TenantID, Consumer: consumer, Active: true, MaxConcurrency: defaultConcurrency}
		} else if err != nil {
			return SavedSubscription{}, err
		}
		if row, err = settings.applyTo(row); err != nil {
			return SavedSubscription{}, err
		}
		return s.write(ctx, who.Tenant, row)
	})
}

// wakeIfResuming works while the subscription is still paused, so that a large backlog is woken in chunks, with
// no lock that a publish needs.
func (s *Service) wakeIfResuming(ctx context.Context, key db.GetSubscriptionParams, settings Settings) error {
	row, err := s.Store.GetSubscription(ctx, key)
	if err != nil || row.Active {
		return pg.OrMissing(err, nil)
	}
	next, err := settings.applyTo(row)
	if err == nil && next.Active {
		_, err = s.Dispatcher.WakeRetries(ctx, row.TenantID, row.ID, db.Dawn, db.Dusk)
	}
	return pg.OrMissing(err, nil)
}

func (s *Service) write(ctx context.Context, tenant string, row db.Subscription) (saved SavedSubscription, err error) {
	row.UpdatedAt = s.Store.Now()
	action := "subscription.updated"
	if row.ID == 0 {
		action, row.CreatedAt, saved.Secret = "subscription.created", row.UpdatedAt, new(secret.New(secretPrefix))
		row.ID, err = s.Store.CreateSubscription(ctx, db.CreateSubscriptionParams{
			TenantID: row.TenantID, Consumer: row.Consumer, Types: row.Types, Filter: row.Filter, Active: row.Active,
			MaxConcurrency: row.MaxConcurrency, Secret: s.Store.Keyring.Seal([]byte(*saved.Secret)), Now: row.UpdatedAt,
		})
	} else {
		pg.AfterCommit(ctx, func() { s.Dispatcher.Stir(row.TenantID, row.ID) })
		err = s.Store.UpdateSubscription(ctx, db.UpdateSubscriptionParams{
			TenantID: row.TenantID, ID: row.ID, Types: row.Types, Filter: row.Filter, Active: row.Active,
			MaxConcurrency: row.MaxConcurrency, Now: row.UpdatedAt,
		})
	}
	if err != nil {
		return saved, err
	}
	saved.Subscription = view(tenant, row)
	return saved, errors.Join(
		s.Store.BumpRoutingVersion(ctx, row.TenantID),
		audit.Record(ctx, s.Store, audit.Change{Action: action, Tenant: tenant, Target: row.Consumer, Detail: saved.Subscription}),
	)
}

// Check finds the faults that the settings would have as those of a new subscription.
func (c Settings) Check() error {
	_, err := c.applyTo(db.Subscription{})
	return err
}
