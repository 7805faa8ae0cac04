package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/bus-engine/internal/catalog"
)

// TypePath names an event type.
type TypePath struct {
	Type string `path:"type" example:"ops.role.created"`
}

func (a API) catalogRoutes(e *engine.Engine) {
	const tag = "Catalog"

	type listInput struct {
		Owner string `query:"owner" doc:"Only the types of this engine."`
	}
	list := func(ctx context.Context, in *listInput) ([]catalog.EventType, error) {
		return a.Catalog.List(ctx, in.Owner)
	}
	engine.Handle(e, engine.Route{
		ID: "listEventTypes", Method: http.MethodGet, Path: "/{tenant}/event-types", Tag: tag,
		Doc: "List the types that can be published, with the schema of each version.",
	}, list)
	engine.Handle(e, engine.Route{
		ID: "adminListEventTypes", Method: http.MethodGet, Path: "/admin/event-types", Tag: tag,
		Doc: "List the catalog, which all tenants share.",
	}, list)

	type putInput struct {
		TypePath
		Body catalog.Definition
	}
	engine.Handle(e, engine.Route{
		ID: "putEventType", Method: http.MethodPut, Path: "/admin/event-types/{type}", AltStatus: http.StatusCreated, Tag: tag,
		Doc: "Add or replace one version of a type. For a change that breaks publishers or consumers, add a version.",
	}, func(ctx context.Context, in *putInput) (engine.Reply[catalog.EventType], error) {
		saved, created, err := a.Catalog.Put(ctx, in.Type, in.Body)
		return engine.CreatedIf(created, saved), err
	})

	type deleteInput struct {
		TypePath
		Version int32 `query:"version" minimum:"1" doc:"Every version, unless given."`
	}
	engine.Handle(e, engine.Route{
		ID: "deleteEventType", Method: http.MethodDelete, Path: "/admin/event-types/{type}", Tag: tag,
		Doc: "Take a type out of the catalog. Its stored events are still delivered.",
	}, func(ctx context.Context, in *deleteInput) (engine.None, error) {
		return engine.None{}, a.Catalog.Delete(ctx, in.Type, in.Version)
	})
}
