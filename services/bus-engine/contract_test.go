package bus_test

import (
	"net/http"
	"testing"

	"github.com/nicetry/engines/pkg/enginetest"
	bus "github.com/nicetry/engines/services/bus-engine"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	enginetest.Contract{
		Start: func(t *testing.T, env enginetest.Env) *enginetest.Service {
			return enginetest.Start(t, bus.Open, enginetest.Setup{Env: env})
		},
		NewTenant: func(service *enginetest.Service, slug string) string {
			return service.Admin.Post("/admin/tenants", `{"slug":"`+slug+`"}`).Expect(http.StatusCreated).Text("apiKey")
		},
		Collection:    "/events",
		NewRow:        func(text string) string { return `{"type":"` + bustest.Type + `","subject":` + text + `}` },
		TextPath:      "subject",
		Created:       http.StatusAccepted,
		BodyLimit:     1 << 20,
		MissingTenant: http.StatusForbidden,
	}.Run(t)
}
