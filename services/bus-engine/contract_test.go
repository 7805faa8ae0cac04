package bus_test

import (
	"cmp"
	"net/http"
	"path"
	"strings"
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
		Furnish:       samples,
	}.Run(t)
}

// samples leaves the admin's routes to the tenant acme and the engine spare, so that the rest stays usable.
func samples(t *testing.T, service *enginetest.Service) enginetest.Samples {
	b := bustest.Of(t, service)
	shop := b.NewTenant("shop")
	shop.Subscribe("loops", bustest.Everything)
	b.Register("spare", "things:read")
	b.Admin.Put("/admin/tenants/shop/grants/loops/spare", `{"scopes":["things:read"]}`).Expect(http.StatusCreated)
	b.Admin.Put("/admin/event-types/loops.thing.made", `{"schema":{}}`).Expect(http.StatusCreated)
	eventID := shop.Publish("a")[0]
	ids := map[string]string{"events": eventID, "deliveries": path.Base(shop.DeliveryOf(eventID))}
	names := map[string]string{
		"slug": "acme", "consumer": "loops", "name": "spare", "engine": "spare", "caller": "loops", "target": "spare", "type": "spare.thing.made",
	}
	return enginetest.Samples{
		Slug: shop.Slug, Key: shop.As("loops").Key,
		Param: func(operation enginetest.Operation, name string) string {
			return cmp.Or(names[name], ids[strings.Split(operation.Path, "/")[2]])
		},
		Bodies: map[string]string{
			"publishEvents": `{"type":"loops.thing.made","subject":"a"}`, "putEventType": `{"schema":{}}`, "resolve": `{"target":"spare"}`,
			"putEngine": `{"baseUrl":"http://spare.invalid"}`, "putGrant": `{"scopes":["things:read"]}`, "createTenant": `{"slug":"new"}`,
			"putSubscription": bustest.Everything, "replay": `{"from":"` + eventID + `"}`, "redeliverAll": `{"consumer":"loops"}`,
		},
	}
}
