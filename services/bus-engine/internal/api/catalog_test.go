package api_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

func TestTheSeededCatalog(t *testing.T) {
	b, acme := start(t)
	assert.Len(t, b.Admin.Get("/admin/event-types").Rows(), 45)
	assert.Len(t, acme.Get("/event-types?owner=hub").Rows(), 42)
	assert.JSONEq(t, `[["whatsapp.message.received",true],["whatsapp.message.status",false],["whatsapp.metadata.updated",false]]`,
		acme.Get("/event-types?owner=whatsapp").JSON("#.[type,content]").Raw)
	for _, eventType := range []string{"hub.card.moved", "hub.card-link.created", "hub.appointment.no-show"} {
		acme.Post("/events", `{"type":"`+eventType+`","subject":"card:1","data":{"entityType":"card","entityId":"1","fromStage":"a"}}`).Expect(http.StatusAccepted)
	}
}

func TestVersionsOfAType(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", `{"types":["*"],"active":false}`)
	other := acme.On(b.Replica(nil))
	other.Publish("warms the cache")
	const path = "/admin/event-types/ops.role.created"
	role := func(members string) string { return `{"type":"ops.role.created","subject":"role:1",` + members + `}` }

	created := b.Admin.Put(path, `{"schema":{"required":["name"]}}`).Expect(http.StatusCreated)
	assert.Equal(t, []string{"ops", "1", "false"}, created.Texts("[owner,version,content]"))
	other.Post("/events", role(`"data":{"name":"a"}`)).Expect(http.StatusAccepted)

	b.Admin.Put(path, `{"owner":"ops","version":2,"schema":{"required":["name"]}}`).Expect(http.StatusCreated)
	b.Admin.Put(path, `{"version":2,"schema":{"properties":{"level":{"type":"integer","minimum":1}},"additionalProperties":false}}`).Expect(http.StatusOK)
	invalid(acme.Post("/events", role(`"version":2,"data":{"level":0,"name":"a"}`)), "data.level", "data.name")
	other.Post("/events", role(`"version":2,"data":{"level":1}`)).Expect(http.StatusAccepted)
	invalid(acme.Post("/events", role(`"data":{"level":1}`)), "data.name is required")

	invalid(b.Admin.Put(path, `{"owner":"hub","schema":{}}`), "owner")
	invalid(b.Admin.Put(path, `{}`), "schema is required")
	invalid(b.Admin.Put(path, `{"schema":{"$ref":"#"}}`), "refers to itself")
	invalid(b.Admin.Put("/admin/event-types/ops.role", `{"schema":{}}`), "<engine>.<entity>.<verb>")

	b.Admin.Delete(path+"?version=1", nil).Expect(http.StatusNoContent)
	assert.Equal(t, []string{"2"}, acme.Get("/event-types?owner=ops").Texts("#.version"))
	b.Admin.Delete(path, nil).Expect(http.StatusNoContent)
	missing(b.Admin.Delete(path, nil))
	acme.Post("/events", role(`"version":2`)).Refused(http.StatusBadRequest, "unknown_type")
	acme.SetActive("agents", true)
	assert.Len(t, agents.Await(3), 3, "stored events outlive their type")
	acme.Post("/events", bustest.Event("a")).Expect(http.StatusAccepted)
}
