package api

import (
	"context"
	"strings"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/outbox"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/tenant"
)

type (
	byTenant struct {
		Name string `path:"id" doc:"The tenant's id or slug."`
	}
	tenantWrite[T any] struct {
		Name string `path:"id" doc:"The tenant's id or slug."`
		journal.Precondition
		Body T
	}
	busKeyInput struct {
		Name string `path:"id" doc:"The tenant's id or slug."`
		Body tenant.BusKey
	}
)

func (a *API) tenants(e *engine.Engine) {
	admin := func(id, methodAndPath, doc string) route {
		method, path, _ := strings.Cut(methodAndPath, " ")
		return route{e, engine.Route{ID: id, Method: method, Path: path, Doc: doc, Tag: "Tenants"}}
	}
	post(admin("createTenant", "POST /admin/tenants", "Create a tenant. Its key is shown this once; an existing slug is 200 with a null key.").orCreating(),
		func(ctx context.Context, in tenant.NewTenant) (engine.Reply[tenant.CreatedTenant], error) {
			result, err := a.Tenants.Create(ctx, in)
			return engine.CreatedIf(result.Created, result), err
		})
	handle(admin("listTenants", "GET /admin/tenants", "List the tenants, newest first."), a.Tenants.List)
	handle(admin("getTenant", "GET /admin/tenants/{id}", "Get a tenant."),
		func(ctx context.Context, in *byTenant) (versioned[tenant.Tenant], error) {
			return withETag(a.Tenants.Get(ctx, in.Name))
		})
	handle(admin("updateTenant", "PATCH /admin/tenants/{id}", "Change a tenant. A disabled one cannot authenticate."),
		func(ctx context.Context, in *tenantWrite[tenant.TenantPatch]) (versioned[tenant.Tenant], error) {
			return withETag(a.Tenants.Update(ctx, in.Name, in.Precondition, in.Body))
		})
	handle(admin("deleteTenant", "DELETE /admin/tenants/{id}", "Delete a tenant. One with data is 409 unless the body confirms its slug."),
		func(ctx context.Context, in *tenantWrite[tenant.Confirmation]) (engine.None, error) {
			return noContent(a.Tenants.Delete(ctx, in.Name, in.Precondition, in.Body))
		})
	handle(admin("rotateTenantKey", "POST /admin/tenants/{id}/rotate-key", "Replace a tenant's key. The new one is shown this once."),
		func(ctx context.Context, in *byTenant) (tenant.KeyedTenant, error) {
			return a.Tenants.RotateKey(ctx, in.Name)
		})

	handle(admin("getBusLink", "GET /admin/tenants/{id}/bus", "Show a tenant's link to the bus, and its queue."),
		func(ctx context.Context, in *byTenant) (outbox.BusLink, error) {
			return a.Tenants.BusLink(ctx, in.Name)
		})
	handle(admin("putBusLink", "PUT /admin/tenants/{id}/bus", "Store the hub's key in the bus, and resume the queue. 422 unless the bus confirms it."),
		func(ctx context.Context, in *busKeyInput) (outbox.BusLink, error) {
			return a.Tenants.LinkBus(ctx, in.Name, in.Body)
		})
	handle(admin("deleteBusLink", "DELETE /admin/tenants/{id}/bus", "Delete the key. Nothing more is queued, and the backlog waits for the next key."),
		func(ctx context.Context, in *byTenant) (engine.None, error) {
			return noContent(a.Tenants.UnlinkBus(ctx, in.Name))
		})
	handle(admin("retryBusLink", "POST /admin/tenants/{id}/bus/retry", "Requeue the parked events and try the queue now."),
		func(ctx context.Context, in *byTenant) (outbox.BusLink, error) {
			return a.Tenants.RetryBus(ctx, in.Name)
		})

	handle(admin("whoami", "GET /{tenant}/whoami", "Show the tenant of this key, and its time zone."),
		func(ctx context.Context, _ *engine.None) (tenant.Whoami, error) { return a.Tenants.Whoami(ctx) })
}
