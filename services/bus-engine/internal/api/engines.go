package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/bus-engine/internal/registry"
)

// EnginePath names an engine.
type EnginePath struct {
	Name string `path:"name"`
}

func (a API) engineRoutes(e *engine.Engine) {
	const tag, path = "Registry", "/admin/engines/{name}"

	engine.Handle(e, engine.Route{
		ID: "listEngines", Method: http.MethodGet, Path: "/admin/engines", Tag: tag,
		Doc: "List the registered engines.",
	}, func(ctx context.Context, _ *engine.None) ([]registry.Engine, error) {
		return a.Registry.ListEngines(ctx)
	})

	engine.Handle(e, engine.Route{
		ID: "getEngine", Method: http.MethodGet, Path: path, Tag: tag,
		Doc: "Get a registered engine.",
	}, func(ctx context.Context, in *EnginePath) (registry.Engine, error) {
		return a.Registry.GetEngine(ctx, in.Name)
	})

	type putInput struct {
		EnginePath
		Body registry.Registration
	}
	engine.Handle(e, engine.Route{
		ID: "putEngine", Method: http.MethodPut, Path: path, AltStatus: http.StatusCreated, Tag: tag,
		Doc: "Register an engine, or change its URL or scopes.",
	}, func(ctx context.Context, in *putInput) (engine.Reply[registry.Engine], error) {
		saved, created, err := a.Registry.PutEngine(ctx, in.Name, in.Body)
		return engine.CreatedIf(created, saved), err
	})

	type deleteInput struct {
		EnginePath
		Body Confirmation
	}
	engine.Handle(e, engine.Route{
		ID: "deleteEngine", Method: http.MethodDelete, Path: path, Tag: tag,
		Doc: "Delete an engine. If it has keys, grants or subscriptions this is 409 unless confirmed, and they go with it.",
	}, func(ctx context.Context, in *deleteInput) (engine.None, error) {
		return in.Body.ifConsistent(in.Name, func(confirmed bool) error { return a.Registry.DeleteEngine(ctx, in.Name, confirmed) })
	})
}
