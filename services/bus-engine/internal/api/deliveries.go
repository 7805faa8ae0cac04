package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/bus-engine/internal/delivery"
)

func (a API) deliveryRoutes(e *engine.Engine) {
	const tag = "Deliveries"

	type listInput struct {
		delivery.Filter
		page.Request
	}
	engine.Handle(e, engine.Route{
		ID: "listDeliveries", Method: http.MethodGet, Path: "/{tenant}/deliveries", Tag: tag,
		Doc: "List deliveries, those of the newest event first. An engine's key sees only its own.",
	}, func(ctx context.Context, in *listInput) (page.Page[delivery.Delivery], error) {
		return a.Deliveries.List(ctx, principal(ctx), in.Filter, in.Request)
	})

	type summaryInput struct {
		Consumer string `query:"consumer"`
	}
	engine.Handle(e, engine.Route{
		ID: "summarizeDeliveries", Method: http.MethodGet, Path: "/{tenant}/deliveries/summary", Tag: tag,
		Doc: "Count deliveries by status.",
	}, func(ctx context.Context, in *summaryInput) (delivery.Summary, error) {
		return a.Deliveries.Summarize(ctx, principal(ctx), in.Consumer)
	})

	type oneInput struct {
		ID delivery.ID `path:"id"`
	}
	engine.Handle(e, engine.Route{
		ID: "getDelivery", Method: http.MethodGet, Path: "/{tenant}/deliveries/{id}", Tag: tag,
		Doc: "Get a delivery, with its attempts and what blocks it.",
	}, func(ctx context.Context, in *oneInput) (delivery.Diagnosis, error) {
		return a.Deliveries.Get(ctx, principal(ctx), in.ID)
	})

	engine.Handle(e, engine.Route{
		ID: "redeliver", Method: http.MethodPost, Path: "/{tenant}/deliveries/{id}/redeliver", Status: http.StatusAccepted, Tag: tag,
		Doc: "Queue a dead delivery afresh, or try an unfinished one now. A blocked one wakes the delivery that blocks it, and never overtakes.",
	}, func(ctx context.Context, in *oneInput) (delivery.Delivery, error) {
		return a.Deliveries.Redeliver(ctx, principal(ctx), in.ID)
	})

	engine.Handle(e, engine.Route{
		ID: "redeliverAll", Method: http.MethodPost, Path: "/{tenant}/deliveries/redeliver", Status: http.StatusAccepted, Stepwise: true, Tag: tag,
		Doc: "Redeliver a consumer's dead letters, or its retrying deliveries too. Pause the subscription first to keep each subject's order.",
	}, func(ctx context.Context, in *struct{ Body delivery.Redelivery }) (delivery.Requeued, error) {
		return a.Deliveries.RedeliverAll(ctx, principal(ctx), in.Body)
	})

	type replayInput struct {
		ConsumerPath
		Body delivery.Replay
	}
	engine.Handle(e, engine.Route{
		ID: "replay", Method: http.MethodPost, Path: "/{tenant}/subscriptions/{consumer}/replay", Status: http.StatusAccepted, Stepwise: true, Tag: tag,
		Doc: "Deliver stored events that match the subscription, again or for the first time. They arrive with replay: true and their original ids.",
	}, func(ctx context.Context, in *replayInput) (delivery.Replayed, error) {
		return a.Deliveries.Replay(ctx, principal(ctx), in.Consumer, in.Body)
	})
}
