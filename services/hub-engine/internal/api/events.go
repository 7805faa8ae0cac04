package api

import (
	"context"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/hub-engine/internal/webhook"
)

func (a *API) changes(e *engine.Engine) {
	r := resourceOf(e, "changes")
	r.old = &engine.Tenantless{DefaultLimit: 200, MaxLimit: 1000}
	list(r.route("listChanges", "GET /changes", "List who changed what, newest first."), a.Journal.Changes)
}

func (a *API) subscriptions(e *engine.Engine) {
	r, s := resourceOf(e, "subscriptions"), a.Webhooks
	list(r.route("listSubscriptions", "GET /subscriptions", "List the webhook subscriptions, newest first."), s.List)
	post(r.route("createSubscription", "POST /subscriptions", "Subscribe a URL to events. The secret is shown this once.").creating(), s.Create,
		func(ctx context.Context, in *withBody[webhook.NewSubscription]) error {
			return s.CheckURL(ctx, in.Body.URL)
		})
	read(r.route("getSubscription", "GET /subscriptions/{id}", "Get a subscription."), s.Get)
	update(r.route("updateSubscription", "PATCH /subscriptions/{id}", "Change a subscription."), s.Update,
		func(ctx context.Context, in *targetAndBody[webhook.SubscriptionPatch]) error {
			return s.CheckURL(ctx, in.Body.URL)
		})
	remove(r.route("deleteSubscription", "DELETE /subscriptions/{id}", "Delete a subscription and its deliveries."), s.Delete)

	r = r.tenantOnly()
	trigger(r.route("rotateSubscriptionSecret", "POST /subscriptions/{id}/rotate-secret", "Replace the secret. The new one is shown this once."), s.RotateSecret)
	list(r.route("listDeliveries", "GET /subscriptions/{id}/deliveries", "List a subscription's deliveries, newest first."), s.Deliveries)
	trigger(r.route("redeliver", "POST /subscriptions/{id}/redeliver", "Requeue a subscription's discarded deliveries."), s.Redeliver)
}
