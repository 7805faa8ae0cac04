package token

import (
	"context"
	"slices"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

const lifetime = 5 * time.Minute

// Wish is what an engine wants to call.
type Wish struct {
	Target string   `json:"target" minLength:"1"`
	Scopes []string `json:"scopes,omitzero" maxItems:"500" doc:"All that are granted, unless given."`
}

// Resolve issues a token under the grant as it is now. It never issues one with fewer scopes than were asked for.
func (s *Service) Resolve(ctx context.Context, who auth.Principal, wish Wish) (busclient.Resolution, error) {
	if who.Engine == "" {
		return busclient.Resolution{}, apierr.Forbidden("only an engine's key can resolve, and this is the tenant's")
	}
	target, err := s.store.ResolveTarget(ctx, db.ResolveTargetParams{TenantID: who.TenantID, Caller: who.Engine, Target: wish.Target})
	if err != nil {
		return busclient.Resolution{}, pg.OrMissing(err, subscription.MissingEngine(wish.Target))
	}
	if !target.Granted {
		return busclient.Resolution{}, apierr.Forbidden("%s has no grant to call %s in this tenant", who.Engine, wish.Target)
	}
	for _, scope := range wish.Scopes {
		if !slices.Contains(target.Scopes, scope) {
			return busclient.Resolution{}, apierr.Forbidden("%s is not granted %s on %s; it has %q", who.Engine, apierr.Quote(scope), wish.Target, target.Scopes)
		}
	}
	scopes := slices.DeleteFunc(target.Scopes, func(scope string) bool { return wish.Scopes != nil && !slices.Contains(wish.Scopes, scope) })

	keys, err := s.current(ctx)
	if err != nil {
		return busclient.Resolution{}, err
	}
	now := s.store.Now()
	issuedAt := now.Truncate(time.Second) // A JWT's times are whole seconds.
	resolution := busclient.Resolution{BaseURL: target.BaseUrl, ExpiresAt: issuedAt.Add(lifetime), Scopes: scopes}
	resolution.Token, err = sign(keys.signer(now), claims{
		caller: who.Engine, target: wish.Target, tenant: who.Tenant, scopes: scopes, issuedAt: issuedAt, expiresAt: resolution.ExpiresAt,
	})
	return resolution, err
}
