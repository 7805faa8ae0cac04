package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/page"
)

// tenant exists on both engines, and has a history of its own.
type tenant struct {
	recorder

	slug     string
	bus, hub rest.Client // They reach the first replica of each directly.
	secrets  map[string]string
	board    rest.Pipeline
	webhook  struct{ ID, Secret string }
}

// onboard gives the tenant a board of tasks, a webhook, a link to the bus, and every subscriber.
func (r *run) onboard(ctx context.Context, t *tenant) error {
	bus, hub := r.buses[0], r.hubs[0]
	var plan rest.Plan
	for _, s := range subscribers {
		plan.Subscriptions = append(plan.Subscriptions, rest.Subscription{Consumer: s.name, Types: []string{"*"}})
		t.history.Subscribers = append(t.history.Subscribers, s.name)
	}
	issued, err := bus.Admin.Provision(ctx, t.slug, plan)
	if err != nil {
		return err
	}
	hubKey, err := hub.Admin.CreateHubTenant(ctx, t.slug, "tareas")
	if err != nil {
		return err
	}
	t.bus, t.hub, t.secrets = rest.Tenant(bus.URL, t.slug, issued.TenantKey), rest.Tenant(hub.URL, t.slug, hubKey), issued.Secrets
	var boards [1]rest.Pipeline
	if err := t.hub.Get(ctx, "/pipelines", &boards); err != nil {
		return err
	}
	t.board = boards[0]
	if err := t.hub.Do(ctx, http.MethodPost, "/subscriptions", map[string]string{"url": r.webhookURL + "/" + t.slug}, &t.webhook); err != nil {
		return err
	}
	return rest.Link(ctx, hub.Admin, bus.Admin, t.slug)
}

// drain waits until the hub has nothing to publish, and then until neither engine has anything to deliver.
func (r *run) drain(ctx context.Context, t *tenant) error {
	for _, queue := range []struct {
		client rest.Client
		path   string
	}{{r.hubs[0].Admin, "/admin/tenants/" + t.slug + "/bus"}, {t.bus, "/deliveries/summary"}} {
		err := await(ctx, queue.client.URL+queue.path+" to show an empty queue", func(ctx context.Context) (bool, error) {
			var left struct{ Pending, Retrying, Delivering int }
			// A replica may still have to find that some of its connections are gone.
			answered := queue.client.Get(ctx, queue.path, &left) == nil
			return answered && left.Pending+left.Retrying+left.Delivering == 0, nil
		})
		if err != nil {
			return err
		}
	}
	return await(ctx, "the webhook to have nothing pending", func(ctx context.Context) (bool, error) {
		var left []Webhook
		answered := t.hub.Get(ctx, t.webhookLog()+"?status=pending&limit=1", &left) == nil
		return answered && len(left) == 0, nil
	})
}

func (t *tenant) webhookLog() string { return "/subscriptions/" + t.webhook.ID + "/deliveries" }

// inspect completes the recorded history with what the APIs show.
func (t *tenant) inspect(ctx context.Context) (History, error) {
	h := t.snapshot()
	err := errors.Join(
		readAll(ctx, t.hub, "/cards?select=title,stage_id", &h.Cards),
		readAll(ctx, t.hub, "/cards/stage-transitions?select=card_id", &h.Transitions),
		readAll(ctx, t.hub, "/changes?entity=card", &h.Changes),
		readAll(ctx, t.hub, t.webhookLog()+"?select=event_id,status,attempts", &h.Webhooks),
		readAll(ctx, t.bus, "/events?order=asc", &h.Events),
		readAll(ctx, t.bus, "/deliveries?order=asc", &h.Deliveries),
	)
	return h, err
}

func readAll[T any](ctx context.Context, from rest.Client, pathAndQuery string, into *[]T) error {
	for cursor := ""; ; {
		response, err := from.Send(ctx, http.MethodGet, pathAndQuery+"&limit=500&cursor="+url.QueryEscape(cursor), nil)
		if err != nil {
			return err
		}
		var rows []T
		if err := json.Unmarshal(response.Body, &rows); err != nil {
			return fmt.Errorf("%s: %w", pathAndQuery, err)
		}
		*into = append(*into, rows...)
		if cursor = response.Header.Get(page.NextCursorHeader); cursor == "" {
			return nil
		}
	}
}
