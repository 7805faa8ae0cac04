package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/bus-engine/internal/registry"
)

// GrantPath names a grant.
type GrantPath struct {
	SlugPath
	Caller string `path:"caller"`
	Target string `path:"target"`
}

// GrantedScopes is the body of a grant.
type GrantedScopes struct {
	Scopes []string `json:"scopes" maxItems:"500" doc:"Some of those that the target exposes."`
}

func (a API) grantRoutes(e *engine.Engine) {
	const tag, path = "Grants", tenantPath + "/grants/{caller}/{target}"

	engine.Handle(e, engine.Route{
		ID: "listGrants", Method: http.MethodGet, Path: "/{tenant}/grants", Tag: tag,
		Doc: "List what this engine can resolve or, with the tenant's key, every grant.",
	}, func(ctx context.Context, _ *engine.None) ([]registry.Grant, error) {
		return a.Registry.ListGrants(ctx, principal(ctx))
	})

	engine.Handle(e, engine.Route{
		ID: "adminListGrants", Method: http.MethodGet, Path: tenantPath + "/grants", Tag: tag,
		Doc: "List a tenant's grants.",
	}, inTenant(a, func(ctx context.Context, as auth.Principal, _ *SlugPath) ([]registry.Grant, error) {
		return a.Registry.ListGrants(ctx, as)
	}))

	type putInput struct {
		GrantPath
		Body GrantedScopes
	}
	engine.Handle(e, engine.Route{
		ID: "putGrant", Method: http.MethodPut, Path: path, AltStatus: http.StatusCreated, Tag: tag,
		Doc: "Set the scopes with which one engine may call another in the tenant.",
	}, inTenant(a, func(ctx context.Context, as auth.Principal, in *putInput) (engine.Reply[registry.Grant], error) {
		saved, created, err := a.Registry.PutGrant(ctx, as, in.Caller, in.Target, in.Body.Scopes)
		return engine.CreatedIf(created, saved), err
	}))

	engine.Handle(e, engine.Route{
		ID: "deleteGrant", Method: http.MethodDelete, Path: path, Tag: tag,
		Doc: "Delete a grant. Tokens already issued last out their five minutes.",
	}, inTenant(a, func(ctx context.Context, as auth.Principal, in *GrantPath) (engine.None, error) {
		return engine.None{}, a.Registry.DeleteGrant(ctx, as, in.Caller, in.Target)
	}))
}
