package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/bus-engine/internal/delivery"
	"github.com/nicetry/engines/services/bus-engine/internal/eventlog"
)

// TrackedEvent is an event with its deliveries.
type TrackedEvent struct {
	event.Envelope
	Deliveries []delivery.Delivery `json:"deliveries" doc:"The first 500. GET /deliveries?eventId= pages through them all."`
}

func (a API) eventRoutes(e *engine.Engine) {
	const tag = "Events"

	engine.Handle(e, engine.Route{
		ID: "publishEvents", Method: http.MethodPost, Path: "/{tenant}/events", Status: http.StatusAccepted, Tag: tag,
		Doc: "Publish one event, or an array of up to 100. The answer comes once all are stored and queued; one bad event refuses them all.",
	}, func(ctx context.Context, in *struct{ Body eventlog.Batch }) (busclient.Receipt, error) {
		return a.Log.Publish(ctx, &in.Body)
	})

	type listInput struct {
		eventlog.Filter
		page.Request
	}
	engine.Handle(e, engine.Route{
		ID: "listEvents", Method: http.MethodGet, Path: "/{tenant}/events", Tag: tag,
		Doc: "List events, newest first. A page of large events may be short: go on while there is a cursor.",
	}, func(ctx context.Context, in *listInput) (page.Page[eventlog.Stored], error) {
		return a.Log.List(ctx, principal(ctx).TenantID, in.Filter, in.Request)
	})

	type getInput struct {
		ID eventlog.ID `path:"id"`
	}
	engine.Handle(e, engine.Route{
		ID: "getEvent", Method: http.MethodGet, Path: "/{tenant}/events/{id}", Tag: tag,
		Doc: "Get an event with the state of its deliveries.",
	}, func(ctx context.Context, in *getInput) (tracked TrackedEvent, err error) {
		var position int64
		if tracked.Envelope, position, err = a.Log.Get(ctx, principal(ctx).TenantID, in.ID); err == nil {
			tracked.Deliveries, err = a.Deliveries.OfEvent(ctx, principal(ctx), position)
		}
		return tracked, err
	})
}
