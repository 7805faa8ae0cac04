package api_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	enginetest.Contract{
		Start: start,
		NewTenant: func(service *enginetest.Service, slug string) string {
			return service.Admin.Post("/admin/tenants", obj{"slug": slug}).Expect(http.StatusCreated).Text("apiKey")
		},
		Collection: "/companies", NewRow: func(text string) string { return `{"name":` + text + `}` }, TextPath: "name",
		Created: http.StatusCreated, BodyLimit: 5 << 20, MissingTenant: http.StatusNotFound,
		Furnish: samples, FurnishEnv: allowLoopback,
	}.Run(t)
}

// samples leaves the admin's routes to the tenant acme, whose key is not needed afterwards.
func samples(t *testing.T, service *enginetest.Service) enginetest.Samples {
	c, endpoint := newTenant(t, service), newEndpoint(t).URL
	ids := c.furnish()
	ids["subscriptions"], ids["tenants"] = c.add("/subscriptions", obj{"url": endpoint, "event_types": []string{"entry.deleted"}}), "acme"
	// A patch of the first contact replaces its identities.
	known := c.create("/contacts", obj{"identities": []obj{whatsapp("known")}})
	ids["linkId"], ids["identityId"] = ids["links"], known.Text("identities.0.id")
	bodies := map[string]string{}
	for id, body := range c.writeBodies(ids, endpoint) {
		text, err := json.Marshal(body)
		require.NoError(t, err)
		bodies[id] = string(text)
	}
	return enginetest.Samples{Slug: c.slug, Key: c.key, Bodies: bodies, Param: func(operation enginetest.Operation, name string) string {
		if name == "id" && strings.Contains(operation.Path, "/identities") {
			return known.Text("id")
		}
		return cmp.Or(ids[name], ids[strings.Split(operation.Path, "/")[2]])
	}}
}
