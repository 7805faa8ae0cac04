package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/pg"
)

// validBodies has a body that passes the schema, for each operation that needs more than {}.
var validBodies = map[string]obj{
	"createStage": {"name": "S"}, "orderStages": {"stage_ids": []string{}}, "moveCard": {"phase": "ganado"}, "createCardLink": {"card_id": nothing},
	"addIdentity": whatsapp("9"), "mergeContacts": {"source_id": nothing}, "rescheduleAppointment": {"scheduled_at": "2031-01-01"}, "completeAppointment": wentWell,
}

// fill puts the ids of the path's resources in it.
func fill(operation enginetest.Operation, ids map[string]string) string {
	path := strings.TrimPrefix(operation.Path, "/{tenant}")
	resource := strings.Split(path, "/")[1]
	return strings.NewReplacer("{id}", ids[resource], "{slug}", ids[resource], "{linkId}", ids["links"], "{identityId}", ids["identities"]).Replace(path)
}

func TestNoIDOfAnotherTenantIsUsable(t *testing.T) {
	t.Parallel()
	service := start(t, allowLoopback)
	c, other := newTenant(t, service), newTenant(t, service)
	own, foreign := c.furnish(), other.furnish()
	foreign["subscriptions"] = other.add("/subscriptions", obj{"url": newEndpoint(t).URL})
	before := service.Dump()

	filters := map[string]string{
		"pipeline_id": "pipelines", "stage_id": "stages", "owner_id": "users", "contact_id": "contacts", "company_id": "companies",
		"card_id": "cards", "entity_id": "cards", "ids": "contacts",
	}
	for _, operation := range service.Operations() {
		if !strings.HasPrefix(operation.Path, "/{tenant}") {
			continue
		}
		if strings.Count(operation.Path, "{") > 1 {
			notFound(t, c.Do(operation.Method, fill(operation, foreign), bodyFor(operation, validBodies[operation.Spec.Get("operationId").Str])))
		}
		if strings.Count(operation.Path, "{") > 2 {
			notFound(t, c.Do(operation.Method, fill(operation, map[string]string{
				"cards": own["cards"], "contacts": own["contacts"], "links": foreign["links"], "identities": foreign["identities"],
			}), nil))
		}
		for _, name := range enginetest.Column(operation.Spec.Get(`parameters.#(in=="query")#`).Array(), "name") {
			if resource, ok := filters[name]; ok {
				path := fill(operation, own) + "?" + name + "="
				withForeign, withNothing := c.Get(path+foreign[resource]), c.Get(path+nothing)
				assert.Equal(t, withNothing.Status, withForeign.Status, path)
				if withForeign.Status == http.StatusOK {
					assert.Equal(t, withNothing.Body, withForeign.Body, path)
				}
			}
		}
	}

	deal, card := obj{"pipeline_id": c.sales, "title": "T", "contact_id": own["contacts"]}, "/cards/"+own["cards"]
	visit, note := obj{"card_id": own["cards"], "type": "visita", "scheduled_at": "2030-01-01"}, obj{"type": "note", "card_id": own["cards"]}
	filters["source_id"] = "contacts"
	for _, call := range []struct {
		method, path string
		body         obj
		fields       string
	}{
		{"POST", "/cards", deal, "pipeline_id stage_id contact_id owner_id company_id"},
		{"POST", "/cards/find-or-create", deal, "pipeline_id contact_id"},
		{"PATCH", card, obj{}, "contact_id owner_id company_id"},
		{"POST", card + "/move", obj{}, "stage_id"},
		{"POST", card + "/links", obj{}, "card_id"},
		{"POST", "/entries", note, "card_id contact_id owner_id"},
		{"PATCH", "/entries/" + own["entries"], obj{}, "card_id contact_id owner_id"},
		{"POST", "/appointments", visit, "card_id owner_id"},
		{"PATCH", "/appointments/" + own["appointments"], obj{}, "card_id owner_id"},
		{"POST", "/contacts", obj{"name": "A"}, "company_id"},
		{"PATCH", "/contacts/" + own["contacts"], obj{}, "company_id"},
		{"POST", "/contacts/" + own["contacts"] + "/merge", obj{}, "source_id"},
	} {
		for field := range strings.FieldsSeq(call.fields) {
			refused := c.Do(call.method, call.path, with(call.body, obj{field: foreign[filters[field]]}))
			invalid(t, refused, field)
			assert.Equal(t, c.Do(call.method, call.path, with(call.body, obj{field: nothing})).Text("error"), refused.Text("error"))
		}
	}
	has(t, `{"failed":1}`, c.do("/contacts/bulk", obj{"items": []obj{{"email": "a@example.com", "company_id": foreign["companies"]}}}).Body)
	assert.Equal(t, before, service.Dump())

	// The schema refuses it too: every reference but those to the tenant itself includes the tenant.
	assert.Zero(t, service.Count(`SELECT count(*) FROM pg_constraint
		WHERE contype = 'f' AND pg_get_constraintdef(oid) !~ '^FOREIGN KEY \(tenant_id[,)]'`))
	for table, columns := range map[string]string{
		"cards": "stage_id contact_id owner_id company_id", "contacts": "company_id", "entries": "card_id contact_id owner_id",
		"appointments": "card_id owner_id", "card_stage_transitions": "card_id stage_id", "identity_owners": "contact_id", "stages": "pipeline_id",
	} {
		for column := range strings.FieldsSeq(columns) {
			_, err := service.Engine.DB.Exec(t.Context(), "UPDATE "+table+" SET "+column+" = $1 WHERE tenant_id = $2", foreign[filters[column]], c.id)
			assert.Equal(t, "23503", pg.State(err), "%s.%s", table, column)
		}
	}
}

// writeBodies has, for each operation that takes one, a body with which it would change something.
func (c *tenant) writeBodies(ids map[string]string, endpoint string) map[string]obj {
	deal := obj{"pipeline_id": c.sales, "title": "T", "contact_id": ids["contacts"]}
	stages := c.column("/pipelines/ventas/stages", "id")
	stages[0], stages[1] = stages[1], stages[0]
	name := obj{"name": "New"}
	return map[string]obj{
		"orderStages": {"stage_ids": stages}, "createKind": {"slug": "k"}, "updateKind": {"label": obj{"singular": "K"}},
		"createPipeline": {"name": "P", "kind": "task"}, "createPipelineFromTemplate": {"template": "tareas"}, "updatePipeline": name,
		"createStage": name, "updateStage": name, "createCard": deal, "findOrCreateCard": with(deal, obj{"contact_id": c.contact()}),
		"updateCard": {"title": "New"}, "moveCard": {"phase": "ganado"}, "createCardLink": {"card_id": c.deal(nil)},
		"createContact": name, "updateContact": name, "addIdentity": whatsapp("2"), "updateIdentity": {"verified": true},
		"findOrCreateContact": {"identity": whatsapp("3")}, "importContacts": {"items": []obj{{"email": "a@example.com"}}}, "mergeContacts": {"source_id": c.contact()},
		"createCompany": name, "updateCompany": name, "createUser": name, "updateUser": name,
		"createEntry": {"type": "note", "card_id": ids["cards"]}, "updateEntry": {"title": "New"},
		"createAppointment": {"card_id": ids["cards"], "type": "visita", "scheduled_at": "2030-01-01"}, "updateAppointment": {"notes": "New"},
		"rescheduleAppointment": {"scheduled_at": "2031-01-01"}, "completeAppointment": wentWell, "cancelAppointment": {}, "markAppointmentNoShow": {},
		"createSubscription": {"url": endpoint}, "updateSubscription": {"event_types": []string{"card.*"}}, "rotateSubscriptionSecret": {},
	}
}

func TestAWriteCommitsWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c := newTenant(t, start(t, allowLoopback)).queueing()
	ids := c.furnish()
	endpoint := newEndpoint(t).URL
	bodies := c.writeBodies(ids, endpoint)
	deletable := obj{
		"kinds": ids["kinds"], "stages": c.stage("perdido"), "pipelines": c.taskBoard(), "contacts": c.contact(),
		"users": c.add("/users", obj{"name": "U"}), "companies": c.add("/companies", obj{"name": "C"}),
	}
	ids["subscriptions"] = c.add("/subscriptions", obj{"url": endpoint})
	c.hub.Exec(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''injected''; END'`)
	before := c.hub.Dump()

	const hasEvents = "Cards Contacts Companies Entries Appointments"
	for _, fault := range []struct{ table, when string }{
		{"changes", ""}, {"outbox_events", ""}, {"webhook_deliveries", ""}, {"idempotency_records", ""}, {"changes", "DEFERRABLE INITIALLY DEFERRED"},
	} {
		c.hub.Exec("CREATE CONSTRAINT TRIGGER fault AFTER INSERT ON " + fault.table + " " + fault.when + " FOR EACH ROW EXECUTE FUNCTION fail()")
		for _, operation := range c.hub.Operations() {
			id, targets := operation.Spec.Get("operationId").Str, ids
			eventless := !strings.Contains(hasEvents, operation.Spec.Get("tags.0").Str)
			if operation.Method == http.MethodGet || !strings.HasPrefix(operation.Path, "/{tenant}") || id == "callMCP" || id == "redeliver" ||
				eventless && (fault.table == "outbox_events" || fault.table == "webhook_deliveries") ||
				operation.Method != http.MethodPost && fault.table == "idempotency_records" {
				continue
			}
			if resource := strings.Split(operation.Path, "/")[2]; operation.Method == http.MethodDelete && deletable[resource] != nil && id != "deleteIdentity" {
				targets = map[string]string{resource: deletable[resource].(string)}
			}
			for _, key := range []string{"k", ""} {
				if key != "" || fault.table != "idempotency_records" {
					c.With("Idempotency-Key", key).Do(operation.Method, fill(operation, targets), with(obj{}, bodies[id])).Refused(500, "internal")
				}
			}
		}
		c.hub.Exec("DROP TRIGGER fault ON " + fault.table)
		assert.Equal(t, before, c.hub.Dump(), fault)
	}
	c.With("Idempotency-Key", "k").Post("/cards", bodies["createCard"]).Expect(201)
}
