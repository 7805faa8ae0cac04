package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// ConsumerPath names a subscription.
type ConsumerPath struct {
	Consumer string `path:"consumer" doc:"A registered engine."`
}

// SecretRotation is the body of rotate-secret.
type SecretRotation struct {
	GraceSeconds int32 `json:"graceSeconds,omitempty" minimum:"0" maximum:"604800" doc:"How long the old secret signs too."`
}

// NewSecret is shown once.
type NewSecret struct {
	Secret string `json:"secret"`
}

func (a API) subscriptionRoutes(e *engine.Engine) {
	const tag, path = "Subscriptions", "/{tenant}/subscriptions/{consumer}"

	engine.Handle(e, engine.Route{
		ID: "listSubscriptions", Method: http.MethodGet, Path: "/{tenant}/subscriptions", Tag: tag,
		Doc: "List the subscriptions. An engine's key sees only its own.",
	}, func(ctx context.Context, _ *engine.None) ([]subscription.Subscription, error) {
		return a.Subscriptions.List(ctx, principal(ctx))
	})

	engine.Handle(e, engine.Route{
		ID: "getSubscription", Method: http.MethodGet, Path: path, Tag: tag,
		Doc: "Get a consumer's subscription.",
	}, func(ctx context.Context, in *ConsumerPath) (subscription.Subscription, error) {
		return a.Subscriptions.Get(ctx, principal(ctx), in.Consumer)
	})

	type putInput struct {
		ConsumerPath
		Body subscription.Settings
	}
	engine.Handle(e, engine.Route{
		ID: "putSubscription", Method: http.MethodPut, Path: path, AltStatus: http.StatusCreated, Tag: tag,
		Doc: "Create, change, pause or resume a subscription. Creating it answers 201 with the secret, which is shown once.",
	}, func(ctx context.Context, in *putInput) (engine.Reply[subscription.SavedSubscription], error) {
		types, err := a.Catalog.Current(ctx)
		if err != nil {
			return engine.Reply[subscription.SavedSubscription]{}, err
		}
		saved, err := a.Subscriptions.Put(ctx, principal(ctx), in.Consumer, in.Body)
		saved.Unmatched = slices.DeleteFunc(subscription.Patterns(saved.Types), types.HasMatch)
		return engine.CreatedIf(saved.Secret != nil, saved), err
	})

	type deleteInput struct {
		ConsumerPath
		Body Confirmation
	}
	engine.Handle(e, engine.Route{
		ID: "deleteSubscription", Method: http.MethodDelete, Path: path, Tag: tag,
		Doc: "Delete a subscription. If it has deliveries this is 409 unless confirmed, and they go with it.",
	}, func(ctx context.Context, in *deleteInput) (engine.None, error) {
		return in.Body.ifConsistent(in.Consumer, func(confirmed bool) error {
			return a.Subscriptions.Delete(ctx, principal(ctx), in.Consumer, confirmed)
		})
	})

	type rotateInput struct {
		ConsumerPath
		Body SecretRotation
	}
	engine.Handle(e, engine.Route{
		ID: "rotateSubscriptionSecret", Method: http.MethodPost, Path: path + "/rotate-secret", Tag: tag,
		Doc: "Replace the secret that signs deliveries. The old one stops signing, at once or after graceSeconds.",
	}, func(ctx context.Context, in *rotateInput) (NewSecret, error) {
		secret, err := a.Subscriptions.RotateSecret(ctx, principal(ctx), in.Consumer, time.Duration(in.Body.GraceSeconds)*time.Second)
		return NewSecret{Secret: secret}, err
	})
}
