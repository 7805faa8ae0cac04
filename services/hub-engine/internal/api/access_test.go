package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/idempotency"
)

func TestADeadKeyOpensNoRoute(t *testing.T) {
	t.Parallel()
	service := start(t, allowLoopback)
	rotated, disabled, deleted, other := newTenant(t, service), newTenant(t, service), newTenant(t, service), newTenant(t, service)
	ids := map[*tenant]map[string]string{rotated: rotated.furnish(), disabled: disabled.furnish(), deleted: deleted.furnish()}
	for _, each := range ids {
		each["subscriptions"] = nothing
	}
	bodies := rotated.writeBodies(ids[rotated], newEndpoint(t).URL)
	service.Admin.Post("/admin/tenants/"+rotated.slug+"/rotate-key", nil).Expect(http.StatusOK)
	service.Admin.Patch("/admin/tenants/"+disabled.slug, obj{"status": "disabled"}).Expect(http.StatusOK)
	service.Admin.Delete("/admin/tenants/"+deleted.slug, obj{"confirm": deleted.slug}).Expect(http.StatusNoContent)
	before := service.Dump()

	for _, operation := range service.Operations() {
		if !strings.HasPrefix(operation.Path, "/{tenant}") {
			continue
		}
		body := bodies[operation.Spec.Get("operationId").Str]
		refused := func(client enginetest.Client, ids map[string]string, status int) {
			t.Helper()
			client.Do(operation.Method, fill(operation, ids), bodyFor(operation, body)).Expect(status)
			client.OverMCP().Do(operation.Method, fill(operation, ids), bodyFor(operation, body)).Expect(status)
		}
		for c, own := range ids {
			refused(c.Client, own, http.StatusUnauthorized)
			assert.Contains(t, []int{401, 404, 405}, c.old().Do(operation.Method, fill(operation, own), bodyFor(operation, body)).Status, operation.Path)
		}
		refused(rotated.With(auth.HeaderEngineKey, other.key), ids[rotated], http.StatusForbidden)
	}
	assert.Equal(t, before, service.Dump())
}

// bodyFor is the body to send, which a GET must not have.
func bodyFor(operation enginetest.Operation, body obj) any {
	if operation.Method == http.MethodGet {
		return nil
	}
	return with(obj{}, body)
}

func TestNoIssuedSecretCanBeFoundAgain(t *testing.T) {
	t.Parallel()
	service := start(t, allowLoopback)
	// Each request is replayed, to show that its record holds the secret.
	issue := func(client enginetest.Client, path string, body obj, field string) *response {
		t.Helper()
		keyed := client.With(idempotency.Header, path)
		first := keyed.Post(path, body)
		assert.Equal(t, "no-store", first.Header.Get("Cache-Control"))
		assert.Equal(t, first.Text(field), keyed.Post(path, body).Text(field))
		return first
	}
	first := issue(service.Admin, "/admin/tenants", obj{"slug": "acme", "template": "generico"}, "apiKey").Text("apiKey")
	key := issue(service.Admin, "/admin/tenants/acme/rotate-key", nil, "apiKey").Text("apiKey")
	c := &tenant{t: t, hub: service, Client: service.Tenant("acme", key)}
	c.sales = c.get("/pipelines/ventas").Text("id")
	subscription := issue(c.Client, "/subscriptions", obj{"url": newEndpoint(t).URL, "headers": obj{"X-Token": "a-header-secret"}}, "secret")
	ids := c.furnish()
	ids["subscriptions"] = subscription.Text("id")
	rotated := issue(c.Client, "/subscriptions/"+ids["subscriptions"]+"/rotate-secret", nil, "secret").Text("secret")

	secrets := []string{first, key, subscription.Text("secret"), rotated, "a-header-secret"}
	service.AssertHidden(secrets...)
	for _, operation := range service.Operations() {
		if operation.Method != http.MethodGet {
			continue
		}
		var answer *response
		if strings.HasPrefix(operation.Path, "/{tenant}") {
			answer = c.Get(fill(operation, ids))
		} else {
			answer = service.Admin.Get(strings.Replace(operation.Path, "{id}", "acme", 1))
		}
		assert.Contains(t, []int{200, 400}, answer.Status, operation.Path)
		for _, secret := range secrets {
			assert.NotContains(t, answer.Body, secret, operation.Path)
		}
	}
}
