// Package tenant keeps the tenants and their API keys, and onboards a tenant in one step.
package tenant

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/cache"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/registry"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// Service manages tenants.
type Service struct {
	Store         *db.Store
	Registry      *registry.Service
	Subscriptions *subscription.Service
	Idempotency   *idempotency.Store
	Keys          *cache.Cache[secret.Hash, auth.Principal]
}

// Tenant is what a read shows, which is never the key.
type Tenant struct {
	Slug           string    `json:"slug"`
	Name           string    `json:"name"`
	KeyFingerprint string    `json:"keyFingerprint" doc:"The start of the key's SHA-256, in hex."`
	CreatedAt      time.Time `json:"createdAt"`
}

func view(row db.Tenant) Tenant {
	return Tenant{Slug: row.Slug, Name: row.Name, KeyFingerprint: secret.Hash(row.KeyHash).Fingerprint(), CreatedAt: row.CreatedAt}
}

// NewTenant is the body that creates a tenant.
type NewTenant struct {
	Slug string `json:"slug" example:"acme" doc:"The same in every engine: lower-case letters, digits and hyphens."`
	Name string `json:"name,omitempty" maxLength:"200" doc:"The slug, unless given."`
}

// Enrolment is the answer to creating a tenant.
type Enrolment struct {
	Slug    string  `json:"slug"`
	Name    string  `json:"name"`
	APIKey  *string `json:"apiKey" doc:"Shown once. Null if the tenant existed."`
	Created bool    `json:"created"`
}

// Create adds a tenant, or leaves alone one that has the slug.
func (s *Service) Create(ctx context.Context, wanted NewTenant) (Enrolment, error) {
	if err := auth.CheckSlug(wanted.Slug); err != nil {
		return Enrolment{}, apierr.Invalid("slug", "%s", err)
	}
	return pg.Transact(ctx, s.Store.DB, func(ctx context.Context) (Enrolment, error) {
		key := secret.New(tenantKeyPrefix)
		row, err := s.Store.CreateTenant(ctx, db.CreateTenantParams{
			Slug: wanted.Slug, Name: cmp.Or(strings.TrimSpace(wanted.Name), wanted.Slug), KeyHash: secret.HashOf(key).Bytes(), Now: s.Store.Now(),
		})
		if pg.NoRows(err) {
			row, err = s.find(ctx, wanted.Slug)
			return Enrolment{Slug: row.Slug, Name: row.Name}, err
		}
		if err != nil {
			return Enrolment{}, err
		}
		return Enrolment{Slug: row.Slug, Name: row.Name, APIKey: &key, Created: true},
			audit.Record(ctx, s.Store, audit.Change{Action: "tenant.created", Tenant: row.Slug, Target: row.Slug})
	})
}

func (s *Service) find(ctx context.Context, slug string) (db.Tenant, error) {
	row, err := s.Store.GetTenant(ctx, slug)
	return row, pg.OrMissing(err, apierr.NotFound("the tenant", slug))
}

// As returns the principal of the tenant's own key, for the admin to act as.
func (s *Service) As(ctx context.Context, slug string) (auth.Principal, error) {
	row, err := s.find(ctx, slug)
	return auth.Principal{TenantID: row.ID, Tenant: row.Slug}, err
}

// Get returns one tenant.
func (s *Service) Get(ctx context.Context, slug string) (Tenant, error) {
	row, err := s.find(ctx, slug)
	if err != nil {
		return Tenant{}, err
	}
	return view(row), nil
}

// List returns every tenant, by slug.
func (s *Service) List(ctx context.Context) ([]Tenant, error) {
	rows, err := s.Store.ListTenants(ctx)
	tenants := make([]Tenant, len(rows))
	for i, row := range rows {
		tenants[i] = view(row)
	}
	return tenants, err
}

// Delete removes a tenant and all it has. If it has events, that must be confirmed. Nothing can reach
// them afterwards, and they may be millions, so they are left for Purge.
func (s *Service) Delete(ctx context.Context, slug string, confirmed bool) error {
	return s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		row, err := s.find(ctx, slug)
		if err != nil {
			return err
		}
		if err := errors.Join(s.Store.LockHistory(ctx, row.ID), s.Store.LockTenant(ctx, row.ID)); err != nil {
			return err
		}
		newest, err := s.Store.NewestPosition(ctx, row.ID)
		if err != nil {
			return err
		}
		if newest > 0 && !confirmed {
			return apierr.Conflict(`the tenant has events; to delete everything, send {"confirm": %q}`, slug)
		}
		subscriptions, err := s.Store.ListSubscriptions(ctx, db.ListSubscriptionsParams{TenantID: row.ID})
		for _, each := range subscriptions {
			err = errors.Join(err, s.Subscriptions.Remove(ctx, each))
		}
		pg.AfterCommit(ctx, s.Keys.Clear)
		pg.AfterCommit(ctx, s.Subscriptions.PurgeDue.Wake)
		return errors.Join(err, s.Store.DeleteTenant(ctx, row.ID), s.Idempotency.Forget(ctx, row.ID),
			audit.Record(ctx, s.Store, audit.Change{Action: "tenant.deleted", Tenant: slug, Target: slug}))
	})
}

// Purge deletes what the subscriptions and the tenants that were removed have left.
func (s *Service) Purge(ctx context.Context) error {
	err := s.Subscriptions.Purge(ctx)
	for err == nil {
		err = s.Store.DB.Tx(ctx, func(ctx context.Context) error {
			tenantID, err := s.Store.ClaimDeletedTenant(ctx)
			if err != nil {
				return err
			}
			return s.Store.DeleteEvents(ctx, tenantID)
		})
	}
	return pg.OrMissing(err, nil)
}
