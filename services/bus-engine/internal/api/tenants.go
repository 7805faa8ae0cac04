package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/bus-engine/internal/tenant"
)

const tenantPath = "/admin/tenants/{slug}"

// SlugPath names a tenant on an admin route.
type SlugPath struct {
	Slug string `path:"slug" example:"acme"`
}

func (p SlugPath) slug() string { return p.Slug }

// inTenant finds the tenant in an admin route's path, and gives the handler its principal to act as.
func inTenant[In interface{ slug() string }, Out any](
	a API, handler func(context.Context, auth.Principal, *In) (Out, error),
) func(context.Context, *In) (Out, error) {
	return func(ctx context.Context, in *In) (out Out, err error) {
		as, err := a.Tenants.As(ctx, (*in).slug())
		if err != nil {
			return out, err
		}
		return handler(ctx, as, in)
	}
}

func (a API) tenantRoutes(e *engine.Engine) {
	const tag = "Tenants"

	engine.Handle(e, engine.Route{
		ID: "createTenant", Method: http.MethodPost, Path: "/admin/tenants", AltStatus: http.StatusCreated, Tag: tag,
		Doc: "Create a tenant. The answer is 201 with its key, shown once, or 200 if the slug exists.",
	}, func(ctx context.Context, in *struct{ Body tenant.NewTenant }) (engine.Reply[tenant.Enrolment], error) {
		enrolment, err := a.Tenants.Create(ctx, in.Body)
		return engine.CreatedIf(enrolment.Created, enrolment), err
	})

	engine.Handle(e, engine.Route{
		ID: "listTenants", Method: http.MethodGet, Path: "/admin/tenants", Tag: tag,
		Doc: "List the tenants.",
	}, func(ctx context.Context, _ *engine.None) ([]tenant.Tenant, error) {
		return a.Tenants.List(ctx)
	})

	engine.Handle(e, engine.Route{
		ID: "getTenant", Method: http.MethodGet, Path: tenantPath, Tag: tag,
		Doc: "Get a tenant.",
	}, func(ctx context.Context, in *SlugPath) (tenant.Tenant, error) {
		return a.Tenants.Get(ctx, in.Slug)
	})

	type deleteInput struct {
		SlugPath
		Body Confirmation
	}
	engine.Handle(e, engine.Route{
		ID: "deleteTenant", Method: http.MethodDelete, Path: tenantPath, Tag: tag,
		Doc: "Delete a tenant and all it has. If it has events this is 409 unless confirmed.",
	}, func(ctx context.Context, in *deleteInput) (engine.None, error) {
		return in.Body.ifConsistent(in.Slug, func(confirmed bool) error { return a.Tenants.Delete(ctx, in.Slug, confirmed) })
	})

	type provisionInput struct {
		SlugPath
		Body tenant.Plan
	}
	engine.Handle(e, engine.Route{
		ID: "provisionTenant", Method: http.MethodPost, Path: tenantPath + "/provision", Tag: tag,
		Doc: "Create whatever the tenant lacks: itself, engine keys, grants and subscriptions. It changes nothing that exists, " +
			"and shows a credential only if this call created or rotated it.",
	}, func(ctx context.Context, in *provisionInput) (tenant.Provision, error) {
		return a.Tenants.Provision(ctx, in.Slug, in.Body)
	})
}
