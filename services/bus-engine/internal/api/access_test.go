package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

// The contract suite tries every route with credentials that prove nothing or another tenant. This is the rest of the
// matrix: keys that are valid, or were, on routes that name what belongs to the engine loops in the tenant acme.
func TestEveryTenantRouteWithEveryKindOfKey(t *testing.T) {
	b, acme := start(t)
	acme.Subscribe("loops", bustest.Everything)
	b.Register("agents")
	eventID := acme.Publish("a")[0]
	acme.Await("loops", counts{Delivered: 1})
	acme.SetActive("loops", false)
	delivery := acme.DeliveryOf(eventID)

	rotated := acme.As("agents")
	agents := b.Tenant("acme", b.Admin.Post("/admin/tenants/acme/engines/agents/key", nil).Text("apiKey"))
	revoked := acme.As("loops")
	b.Admin.Delete("/admin/tenants/acme/engines/loops/key", nil).Expect(http.StatusNoContent)
	other := b.NewTenant("other")

	const loops = "/subscriptions/loops"
	calls := map[string]struct {
		path, body string
		// The status for the key of another engine in acme, and for another tenant's key in its own tenant.
		engine, stranger int
	}{
		"publishEvents":            {"/events", with(`"tenant":"acme"`), 400, 400},
		"listEvents":               {"/events", "", 200, 200},
		"getEvent":                 {"/events/" + eventID, "", 200, 404},
		"listEventTypes":           {"/event-types", "", 200, 200},
		"listSubscriptions":        {"/subscriptions", "", 200, 200},
		"getSubscription":          {loops, "", 403, 404},
		"putSubscription":          {loops, `{"active":true}`, 403, 400},
		"deleteSubscription":       {loops, `{"confirm":"loops"}`, 403, 404},
		"rotateSubscriptionSecret": {loops + "/rotate-secret", "", 403, 404},
		"replay":                   {loops + "/replay", `{"from":"` + eventID + `"}`, 403, 404},
		"listDeliveries":           {"/deliveries?consumer=loops&eventId=" + eventID, "", 403, 200},
		"summarizeDeliveries":      {"/deliveries/summary?consumer=loops", "", 403, 200},
		"getDelivery":              {delivery, "", 404, 404},
		"redeliver":                {delivery + "/redeliver", "", 404, 404},
		"redeliverAll":             {"/deliveries/redeliver", `{"consumer":"loops"}`, 403, 404},
		"resolve":                  {"/resolve", `{"target":"loops"}`, 403, 403},
		"listGrants":               {"/grants", "", 200, 200},
		"whoami":                   {"/whoami", "", 200, 200},
	}
	enginetest.Eventually(t, "the bus is at rest", func() bool {
		return b.Metric("bus_owned_subscriptions") == 0 && b.Count("SELECT count(*) FROM tally_changes") == 0
	})
	before := b.Dump()

	for _, operation := range b.Operations() {
		id := operation.Spec.Get("operationId").Str
		if !strings.HasPrefix(operation.Path, "/{tenant}") || id == "callMCP" {
			continue
		}
		call, listed := calls[id]
		require.True(t, listed, "the matrix lacks %s", id)
		var body any
		if call.body != "" {
			body = call.body
		}
		for _, over := range []func(enginetest.Client) enginetest.Client{func(c enginetest.Client) enginetest.Client { return c }, enginetest.Client.OverMCP} {
			over(rotated.Client).Do(operation.Method, call.path, body).Expect(http.StatusUnauthorized)
			over(revoked.Client).Do(operation.Method, call.path, body).Expect(http.StatusUnauthorized)
			assert.NotContains(t, over(agents).Do(operation.Method, call.path, body).Expect(call.engine).Body, `"consumer":"loops"`, id)
			if seen := over(other.Client).Do(operation.Method, call.path, body).Expect(call.stranger); seen.Status == http.StatusOK {
				assert.NotRegexp(t, eventID+`|acme|"delivered":1`, seen.Body, id)
			}
		}
	}
	assert.Equal(t, before, b.Dump(), "a refusal writes nothing")
}

func TestNoCredentialCanBeFoundAgain(t *testing.T) {
	b, _ := start(t)
	b.Register("hub", "cards:read")
	b.Register("agents")
	var issued []string
	issue := func(client enginetest.Client, path string, body any, field string) string {
		response := client.With("Idempotency-Key", path+strings.Repeat("+", len(issued))).Post(path, body)
		assert.Equal(t, "no-store", response.Header.Get("Cache-Control"), path)
		issued = append(issued, response.Texts("["+field+"].@flatten")...)
		return issued[len(issued)-1]
	}
	issue(b.Admin, "/admin/tenants", `{"slug":"shop"}`, "apiKey")
	issue(b.Admin, "/admin/tenants/shop/provision", `{`+plan+`,"rotate":["tenant"]}`, "tenantApiKey,engines.#.apiKey,subscriptions.#.secret")
	agents := b.Tenant("shop", issue(b.Admin, "/admin/tenants/shop/engines/agents/key", nil, "apiKey"))
	issue(agents, "/subscriptions/agents/rotate-secret", `{"graceSeconds":60}`, "secret")
	issue(agents, "/resolve", `{"target":"hub"}`, "token")
	client := b.Admin.With("X-Engine-Key", issue(b.Admin, "/admin/tenants/shop/rotate-key", nil, "apiKey"))

	b.AssertHidden(issued...)
	named := strings.NewReplacer("{tenant}", "shop", "{slug}", "shop", "{consumer}", "agents", "{name}", "agents")
	for _, operation := range b.Operations() {
		if operation.Method == http.MethodGet {
			body := client.Get(named.Replace(operation.Path)).Body
			for _, secret := range issued {
				assert.NotContains(t, body, secret, operation.Path)
			}
		}
	}
}
