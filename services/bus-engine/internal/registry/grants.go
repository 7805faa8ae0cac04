package registry

import (
	"context"
	"slices"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// Grant lets one engine get tokens for another, within a tenant.
type Grant struct {
	Tenant    string    `json:"tenant"`
	Caller    string    `json:"caller"`
	Target    string    `json:"target"`
	Scopes    []string  `json:"scopes"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

func grantView(tenant string, row db.Grant) Grant {
	return Grant{Tenant: tenant, Caller: row.Caller, Target: row.Target, Scopes: row.Scopes, CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt}
}

// CheckScopes adds a problem, under the path, for each scope that the target does not expose.
func CheckScopes(target db.Engine, scopes []string, path apierr.Path, problems *apierr.Problems) {
	for i, scope := range scopes {
		if !slices.Contains(target.Scopes, scope) {
			problems.Add(append(slices.Clip(path), i), apierr.InvalidValue, "is %s, which %s does not expose; it exposes %q",
				apierr.Quote(scope), target.Name, target.Scopes)
		}
	}
}

// PutGrant sets the scopes that caller may ask of target in the tenant, and reports whether the grant is new.
func (s *Service) PutGrant(ctx context.Context, tenant auth.Principal, caller, target string, scopes []string) (saved Grant, created bool, err error) {
	err = s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		if _, err := s.Store.HoldEngine(ctx, caller); err != nil {
			return pg.OrMissing(err, subscription.MissingEngine(caller))
		}
		exposing, err := s.Store.HoldEngine(ctx, target)
		if err != nil {
			return pg.OrMissing(err, subscription.MissingEngine(target))
		}
		var problems apierr.Problems
		if CheckScopes(exposing, scopes, apierr.Path{"scopes"}, &problems); len(problems) > 0 {
			return problems.Err()
		}
		row, err := s.Store.PutGrant(ctx, db.PutGrantParams{
			TenantID: tenant.TenantID, Caller: caller, Target: target, Scopes: wire.Distinct(scopes), Now: s.Store.Now(),
		})
		if err != nil {
			return err
		}
		saved, created = grantView(tenant.Tenant, row.Grant), row.Created
		return audit.Record(ctx, s.Store, audit.Change{Action: "grant.saved", Tenant: tenant.Tenant, Target: caller + "/" + target, Detail: saved})
	})
	return saved, created, err
}

// ListGrants returns the tenant's grants or, for an engine, those that it can resolve.
func (s *Service) ListGrants(ctx context.Context, who auth.Principal) ([]Grant, error) {
	rows, err := s.Store.ListGrants(ctx, db.ListGrantsParams{TenantID: who.TenantID, Caller: who.Engine})
	grants := make([]Grant, len(rows))
	for i, row := range rows {
		grants[i] = grantView(who.Tenant, row)
	}
	return grants, err
}

// DeleteGrant removes a grant. Tokens that were issued under it last until they expire.
func (s *Service) DeleteGrant(ctx context.Context, tenant auth.Principal, caller, target string) error {
	name := caller + "/" + target
	return s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		if _, err := s.Store.DeleteGrant(ctx, db.DeleteGrantParams{TenantID: tenant.TenantID, Caller: caller, Target: target}); err != nil {
			return pg.OrMissing(err, apierr.NotFound("the grant", name))
		}
		return audit.Record(ctx, s.Store, audit.Change{Action: "grant.deleted", Tenant: tenant.Tenant, Target: name})
	})
}
