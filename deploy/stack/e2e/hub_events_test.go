package e2e

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/event"
)

// join adds a third engine, "agents", written on pkg alone. It gets the events of those types, and the scopes on the hub.
func (l *linked) join(types string, scopes []string, handle func(context.Context, busclient.Client, event.Envelope) error) busclient.Client {
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	l.t.Cleanup(server.Close)
	require.NoError(l.t, l.busAdmin().Register(l.t.Context(), "agents", rest.Registration{BaseURL: server.URL}))
	issued, err := l.busAdmin().Provision(l.t.Context(), "acme", rest.Plan{
		Engines:       []string{"agents"},
		Grants:        []rest.Grant{{Caller: "agents", Target: "hub", Scopes: scopes}},
		Subscriptions: []rest.Subscription{{Consumer: "agents", Types: []string{types}}},
	})
	require.NoError(l.t, err)
	agents := busclient.Client{URL: l.bus.URL, Tenant: "acme", Key: issued.EngineKeys["agents"]}
	routes.Handle("POST /{tenant}/inbound", busclient.Receiver{
		Secrets: func(context.Context, string) ([]string, error) { return []string{issued.Secrets["agents"]}, nil },
		Handle:  func(ctx context.Context, e event.Envelope) error { return handle(ctx, agents, e) },
	})
	return agents
}

func TestEveryEventOfTheHubReachesAConsumer(t *testing.T) {
	t.Parallel()
	l, delivered := newLinked(t, nil), make(chan event.Envelope, 100)
	l.join("hub.*", []string{"cards:read"}, func(_ context.Context, _ busclient.Client, e event.Envelope) error {
		delivered <- e
		return nil
	})
	l.acme = l.acme.With(auth.HeaderRequestID, "req-1")

	company, contact := l.create("/companies", obj{"name": "A"}), l.create("/contacts", obj{"name": "A"})
	deal := obj{"pipeline_id": l.acme.Get("/pipelines/ventas").Text("id"), "title": "T", "contact_id": contact}
	card, other := l.create("/cards", deal), l.create("/cards", deal)
	l.create("/cards/"+card+"/links", obj{"card_id": other})
	l.acme.Post("/cards/"+card+"/move", obj{"phase": "ganado"}).Expect(http.StatusOK)
	for action, body := range map[string]obj{
		"reschedule": {"scheduled_at": "2031-01-01"}, "cancel": {}, "no-show": {}, "complete": {"outcome": obj{"result": "seguimiento"}},
	} {
		visit := l.create("/appointments", obj{"card_id": card, "type": "visita", "scheduled_at": "2030-01-01"})
		l.acme.Post("/appointments/"+visit+"/"+action, body).Expect(http.StatusOK)
	}
	for _, path := range []string{"/companies/" + company, "/contacts/" + contact, "/entries/" + l.acme.Get("/entries").Text("0.id")} {
		l.acme.Patch(path, obj{"tags": []string{"a"}}).Expect(http.StatusOK)
	}
	for _, path := range []string{"/cards/" + card, "/cards/" + other, "/contacts/" + contact, "/companies/" + company} {
		l.acme.Delete(path, nil).Expect(http.StatusNoContent)
	}

	var received []string
	for range l.published("id") {
		e := receive(t, delivered)
		data := gjson.ParseBytes(e.Data)
		assert.Equal(t, []string{"hub", "panel:ana", "req-1", data.Get("entityType").Str + ":" + data.Get("entityId").Str},
			[]string{e.Source, e.Actor, e.RequestID, e.Subject})
		received = append(received, e.Type)
	}
	l.await(`{"parked":0}`)

	// The hub itself lists what it can emit, when it refuses an unknown type.
	refusal := l.acme.Post("/subscriptions", obj{"url": newWebhook(t).URL, "event_types": []string{"x"}}).Text("error")
	_, known, _ := strings.Cut(refusal, "one of ")
	slices.Sort(received)
	assert.ElementsMatch(t, strings.Split("hub."+strings.NewReplacer(", ", " hub.", "_", "-").Replace(known), " "), slices.Compact(received))
}

func TestAThirdEngineReadsTheCardItHearsOf(t *testing.T) {
	t.Parallel()
	l, read := newLinked(t, nil), make(chan string, 1)
	l.join("hub.card.created", []string{"cards:read"}, func(_ context.Context, agents busclient.Client, e event.Envelope) error {
		response, err := agents.Engine("hub", "cards:read").Get("/cards/" + gjson.GetBytes(e.Data, "entityId").Str)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		card, err := io.ReadAll(response.Body)
		read <- string(card)
		return err
	})
	created := l.acme.Post("/cards", obj{
		"pipeline_id": l.acme.Get("/pipelines/ventas").Text("id"), "title": "T", "contact_id": l.create("/contacts", obj{"name": "A"}),
	}).Expect(http.StatusCreated)
	assert.Equal(t, created.Body, receive(t, read))
}

func TestTheBusTokenOpensOnlyItsScopes(t *testing.T) {
	t.Parallel()
	l := newLinked(t, nil)
	scopes := l.hub.Public.Get("/").Texts("scopes")
	assert.Len(t, scopes, 9*3+2)
	agents := l.join("none.*", scopes, nil)
	bearing := func(scopes ...string) enginetest.Client {
		resolution, err := agents.Resolve(t.Context(), "hub", scopes...)
		require.NoError(t, err)
		return l.hub.Public.With("Authorization", "Bearer "+resolution.Token)
	}
	only, allBut := map[string]enginetest.Client{}, map[string]enginetest.Client{"": bearing(scopes...).Under("/acme")}
	for i, scope := range scopes {
		only[scope], allBut[scope] = bearing(scope).Under("/acme"), bearing(slices.Delete(slices.Clone(scopes), i, i+1)...).Under("/acme")
	}

	everything := bearing(scopes...)
	for _, operation := range l.hub.Operations() {
		path, ofTenant := strings.CutPrefix(operation.FillPath("acme", operation.Example), "/acme")
		if operation.Spec.Get("security.0.adminKey").Exists() {
			everything.Do(operation.Method, path, nil).Expect(http.StatusUnauthorized)
		}
		if !ofTenant || path == "/mcp" {
			continue
		}
		scope := operation.Spec.Get("security.1.busToken.0").Str
		assert.Equal(t, path == "/whoami", scope == "", "%s has no scope", path)
		for _, protocol := range []func(enginetest.Client) enginetest.Client{func(c enginetest.Client) enginetest.Client { return c }, enginetest.Client.OverMCP} {
			protocol(allBut[scope]).Do(operation.Method, path, nil).Refused(http.StatusForbidden, apierr.CodeForbidden, scope)
			if scope != "" {
				assert.Contains(t, []int{200, 400, 404}, protocol(only[scope]).Do(operation.Method, path, nil).Status, path)
			}
		}
	}

	merge, source := "/contacts/"+l.create("/contacts", obj{"name": "A"})+"/merge", obj{"source_id": l.create("/contacts", obj{"name": "B"})}
	only["contacts:write"].Post(merge, source).Refused(http.StatusForbidden, apierr.CodeForbidden, "contacts:delete")
	allBut[""].Post(merge, source).Expect(http.StatusOK)

	l.hub.Admin.Post("/admin/tenants", obj{"slug": "other"}).Expect(http.StatusCreated)
	everything.Get("/other/cards").Expect(http.StatusForbidden)
	everything.Get("/cards").Expect(http.StatusUnauthorized)
	everything.OverMCP().Get("/cards").Expect(http.StatusUnauthorized)

	reader := only["cards:read"]
	l.hub.Admin.Patch("/admin/tenants/acme", obj{"status": "disabled"}).Expect(http.StatusOK)
	reader.Get("/cards").Expect(http.StatusUnauthorized)
	l.hub.Admin.Patch("/admin/tenants/acme", obj{"status": "active"}).Expect(http.StatusOK)
	l.hub.Admin.Delete(linkPath, nil).Expect(http.StatusNoContent)
	reader.Get("/cards").Refused(http.StatusUnauthorized, apierr.CodeUnauthorized, "bus key")
	everything.Get("/other/cards").Expect(http.StatusForbidden)
	l.hub.Admin.Put(linkPath, obj{"apiKey": l.newKey("acme", "hub")}).Expect(http.StatusOK)
	reader.Get("/cards").Expect(http.StatusOK)
	l.hub.Clock.Advance(6 * time.Minute)
	for _, operation := range l.hub.Operations() {
		if path, ofTenant := strings.CutPrefix(operation.FillPath("acme", operation.Example), "/acme"); ofTenant {
			allBut[""].Do(operation.Method, path, nil).Expect(http.StatusUnauthorized)
			allBut[""].OverMCP().Do(operation.Method, path, nil).Expect(http.StatusUnauthorized)
		}
	}
}
