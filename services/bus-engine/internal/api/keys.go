package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/bus-engine/internal/tenant"
)

// Identity is whose key it is.
type Identity struct {
	Tenant string  `json:"tenant"`
	Engine *string `json:"engine" doc:"Null for the tenant's own key."`
}

// IssuedKey is shown once.
type IssuedKey struct {
	Identity
	APIKey string `json:"apiKey"`
}

func (a API) keyRoutes(e *engine.Engine) {
	const tag, engineKeyPath = "Keys", tenantPath + "/engines/{engine}/key"

	engine.Handle(e, engine.Route{
		ID: "whoami", Method: http.MethodGet, Path: "/{tenant}/whoami", Tag: tag,
		Doc: "Tell whose key this is.",
	}, func(ctx context.Context, _ *engine.None) (Identity, error) {
		who := principal(ctx)
		if who.Engine == "" {
			return Identity{Tenant: who.Tenant}, nil
		}
		return Identity{Tenant: who.Tenant, Engine: &who.Engine}, nil
	})

	engine.Handle(e, engine.Route{
		ID: "rotateTenantKey", Method: http.MethodPost, Path: tenantPath + "/rotate-key", Tag: tag,
		Doc: "Replace the tenant's own key. The old one stops working.",
	}, inTenant(a, func(ctx context.Context, as auth.Principal, _ *SlugPath) (IssuedKey, error) {
		key, err := a.Tenants.RotateKey(ctx, as)
		return IssuedKey{Identity: Identity{Tenant: as.Tenant}, APIKey: key}, err
	}))

	engine.Handle(e, engine.Route{
		ID: "listEngineKeys", Method: http.MethodGet, Path: tenantPath + "/engines", Tag: tag,
		Doc: "List the engines that have a key in the tenant.",
	}, inTenant(a, func(ctx context.Context, as auth.Principal, _ *SlugPath) ([]tenant.EngineKey, error) {
		return a.Tenants.ListEngineKeys(ctx, as)
	}))

	type engineKeyInput struct {
		SlugPath
		Engine string `path:"engine"`
	}
	engine.Handle(e, engine.Route{
		ID: "issueEngineKey", Method: http.MethodPost, Path: engineKeyPath, AltStatus: http.StatusCreated, Tag: tag,
		Doc: "Give an engine its key in the tenant. The first is 201; a later one is 200 and replaces the key before.",
	}, inTenant(a, func(ctx context.Context, as auth.Principal, in *engineKeyInput) (engine.Reply[IssuedKey], error) {
		key, first, err := a.Tenants.IssueEngineKey(ctx, as, in.Engine)
		return engine.CreatedIf(first, IssuedKey{Identity: Identity{Tenant: as.Tenant, Engine: &in.Engine}, APIKey: key}), err
	}))

	engine.Handle(e, engine.Route{
		ID: "revokeEngineKey", Method: http.MethodDelete, Path: engineKeyPath, Tag: tag,
		Doc: "Revoke an engine's key. Its subscription and grants stay.",
	}, inTenant(a, func(ctx context.Context, as auth.Principal, in *engineKeyInput) (engine.None, error) {
		return engine.None{}, a.Tenants.RevokeEngineKey(ctx, as, in.Engine)
	}))
}
