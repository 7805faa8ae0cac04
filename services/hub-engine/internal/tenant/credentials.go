package tenant

import (
	"context"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
)

// Credentials is how the engine recognises tenants' callers. Without a verifier it takes no token.
func (s *Service) Credentials(verifier *busclient.Verifier) engine.Credentials {
	credentials := engine.Credentials{Key: s.ownerOfKey, TenantExists: s.exists}
	if verifier != nil {
		credentials.Token = func(ctx context.Context, token, slug string) (auth.Principal, error) {
			claims, err := verifier.Verify(ctx, token)
			if err != nil {
				return auth.Principal{}, err
			}
			if claims.Tenant != slug { // Whatever the hub knows of the token's own tenant.
				return auth.Principal{}, apierr.Forbidden("this token is not for the tenant %s", apierr.Quote(slug))
			}
			return s.bearerOf(ctx, claims)
		}
	}
	return credentials
}

func (s *Service) ownerOfKey(ctx context.Context, hash secret.Hash) (auth.Principal, error) {
	return s.byKey.Get(hash, func() (auth.Principal, error) {
		row, err := s.queries.FindTenantByKey(ctx, hash.Bytes())
		return auth.Principal{TenantID: row.ID, Tenant: row.Slug}, pg.OrMissing(err, auth.ErrUnknown)
	})
}

func (s *Service) withSlug(ctx context.Context, slug string) (Tenant, error) {
	return s.bySlug.Get(slug, func() (Tenant, error) {
		row, err := s.queries.FindTenant(ctx, uuid.Nil, slug)
		return Tenant(row), err
	})
}

func (s *Service) exists(ctx context.Context, slug string) (bool, error) {
	_, err := s.withSlug(ctx, slug)
	return err == nil, pg.OrMissing(err, nil)
}

// bearerOf needs the bus link, which is the only proof that a slug means the same customer in both engines.
func (s *Service) bearerOf(ctx context.Context, claims busclient.Claims) (auth.Principal, error) {
	tenant, err := s.withSlug(ctx, claims.Tenant)
	switch {
	case err != nil && !pg.NoRows(err):
		return auth.Principal{}, err
	case tenant.Status != active || !tenant.Bus:
		return auth.Principal{}, apierr.Unauthorized("bus tokens are accepted only for an active tenant whose bus key is stored in the hub")
	}
	return auth.Principal{TenantID: tenant.ID, Tenant: tenant.Slug, Engine: claims.Engine, Scoped: true, Scopes: claims.Scopes}, nil
}

// Whoami is whose a key is.
type Whoami struct {
	Tenant   string  `json:"tenant"`
	Engine   *string `json:"engine" doc:"Always null: only the tenant's own key can call this route."`
	Name     string  `json:"name"`
	Timezone string  `json:"timezone"`
}

// Whoami describes the caller's tenant.
func (s *Service) Whoami(ctx context.Context) (Whoami, error) {
	tenant, err := s.Get(ctx, auth.From(ctx).TenantID.String())
	return Whoami{Tenant: tenant.Slug, Name: tenant.Name, Timezone: tenant.Timezone}, err
}
