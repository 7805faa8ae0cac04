package engine_test

import (
	"net/http"
	"testing"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/internal/notes"
)

func start(t *testing.T, env enginetest.Env) *enginetest.Service {
	t.Helper()
	return enginetest.Start(t, notes.Open, enginetest.Setup{Env: env})
}

func newTenant(service *enginetest.Service, slug string) string {
	return service.Admin.Post("/admin/tenants", `{"slug":"`+slug+`"}`).Expect(http.StatusCreated).Text("apiKey")
}

func TestContract(t *testing.T) {
	t.Parallel()
	enginetest.Contract{
		Start: start, NewTenant: newTenant,
		Collection: "/notes", NewRow: func(text string) string { return `{"text":` + text + `}` }, TextPath: "text",
		Created: http.StatusCreated, BodyLimit: 64 << 10, MissingTenant: http.StatusForbidden,
	}.Run(t)
}
