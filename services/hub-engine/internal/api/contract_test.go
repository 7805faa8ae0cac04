package api_test

import (
	"net/http"
	"testing"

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
	}.Run(t)
}
