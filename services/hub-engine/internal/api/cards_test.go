package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/apierr"
)

var everyType = obj{"field_schema": []obj{
	{"key": "nota", "type": "text"},
	{"key": "m2", "type": "number"},
	{"key": "dia", "type": "date"},
	{"key": "hora", "type": "datetime"},
	{"key": "zona", "type": "enum", "options": []string{"norte", "sur"}},
	{"key": "apto", "type": "bool"},
}}

func TestCards(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"every core field round-trips": func(t *testing.T, c *tenant) {
			fields := `"title":"T","contact_id":"` + c.contact() + `","owner_id":"` + c.add("/users", obj{"name": "U"}) +
				`","company_id":"` + c.add("/companies", obj{"name": "C"}) + `","tags":["a","b"],"notes":" <n>\n","amount":12345678901234567890.123456789,
				"currency":"ARS","start_date":"2030-01-01T10:00:00Z","due_date":"2030-01-02T10:00:00.000001Z","priority":"high","source":"web",
				"qualification":{"result":"pendiente","criteria":{"z":"<1>","a":[1.50]},"at":"2030-01-01T00:00:00Z","by":"agent:x"},"lost_reason":"caro",
				"interest":"casa","assigned_at":"2029-01-01T00:00:00Z","last_contact_at":"2029-02-01T00:00:00Z","temperature":"tibio",
				"expected_close_date":"2030-03-01","lost_reason_code":"precio"`
			c.create("/kinds", `{"slug":"all","core_fields":{"optional":`+allCoreFields+`}}`)
			pipeline := c.add("/pipelines", obj{"name": "All", "kind": "all", "stages": []obj{{"name": "A"}}})
			c.mark()
			created := c.create("/cards", `{"pipeline_id":"`+pipeline+`",`+fields+`}`)
			has(t, `{`+fields+`,"kind":"all","stage_name":"A","phase":null,"outcome":"open","fields":{}}`, created.Body)
			assert.Equal(t, "12345678901234567890.123456789", created.JSON("amount").Raw)
			path := "/cards/" + created.Text("id")
			assert.Equal(t, created.Body, c.get(path).Body)
			assert.Equal(t, "["+created.Body+"]", c.get("/cards").Body)
			assert.Equal(t, created.Body, c.patch(path, created.Body).Body, "sending back what was read changes nothing")
			c.wrote("card.create", "card.created")
		},
		"amounts keep their digits": func(t *testing.T, c *tenant) {
			path := "/cards/" + c.deal(nil)
			for sent, stored := range map[string]string{
				"9007199254740993": "9007199254740993", "0.10": "0.1", "1e4": "10000", "-0.00001": "-0.00001", "0": "0", "100000000": "100000000", "10000.0001": "10000.0001",
			} {
				assert.Equal(t, stored, c.patch(path, `{"amount":`+sent+`}`).JSON("amount").Raw)
				assert.Equal(t, stored, c.get(path).JSON("amount").Raw)
				assert.Equal(t, stored, c.get("/cards").JSON("0.amount").Raw)
			}
		},
		"the kind decides": func(t *testing.T, c *tenant) {
			tasks, empty := c.taskBoard(), c.add("/pipelines", obj{"name": "E", "kind": "task"})
			deal := obj{"pipeline_id": c.sales, "title": "T", "contact_id": c.contact()}
			c.mark()
			for field, value := range (obj{
				"title": " ", "contact_id": nil, "priority": "low", "temperature": "hot", "currency": "pesos", "amount": "10", "source": "radio",
				"expected_close_date": "2030-02-30", "owner_id": nothing, "company_id": "7", "stage_id": nothing, "pipeline_id": empty,
				"lost_reason_code": "caro", "last_contact_at": "2030-01-01T10:00:00", "status": "open", "phase": "ganado",
			}) {
				invalid(t, c.Post("/cards", with(deal, obj{field: value})), field)
			}
			invalid(t, c.Post("/cards", with(deal, obj{"temperature": "hot"})), "temperature", "frio", "tibio", "caliente")
			invalid(t, c.Post("/cards", with(deal, obj{"amount": number("1e31")})), "amount", "30 digits")
			invalid(t, c.Post("/cards", with(deal, obj{"qualification": obj{"result": nil}})), "qualification.result")
			invalid(t, c.Post("/cards", obj{"title": "T"}), "pipeline_id", "required")
			invalid(t, c.Post("/cards", obj{"pipeline_id": tasks, "title": "T", "amount": 1}), "amount", "task", "due_date")
			invalid(t, c.Post("/cards", obj{"pipeline_id": tasks, "title": "T", "stage_id": c.stage("nuevo")}), "stage_id")
			c.wroteNothing()
			has(t, `{"phase":"reunion"}`, c.create("/cards", with(deal, obj{"stage_id": c.stage("reunion")})).Body)
			has(t, `{"contact_id":null,"stage_name":"Pendiente"}`, c.create("/cards", obj{"pipeline_id": tasks, "title": "T", "amount": nil}).Body)
		},
		"custom fields": func(t *testing.T, c *tenant) {
			c.patch("/kinds/deal", everyType)
			path := "/cards/" + c.deal(obj{"fields": obj{"nota": "ñ<", "m2": number("70.50"), "dia": "2030-01-01", "hora": "2030-01-01", "zona": "sur", "apto": false}})
			card := c.get(path)
			assert.JSONEq(t, `{"nota":"ñ<","m2":70.5,"dia":"2030-01-01","hora":"2030-01-01T03:00:00Z","zona":"sur","apto":false}`, card.JSON("fields").Raw)
			c.mark()
			for key, value := range (obj{"nota": 1, "m2": "70", "dia": "1/1/2030", "hora": "2030-01-01T10:00", "zona": "este", "apto": "si", "otro": 1}) {
				invalid(t, c.Patch(path, obj{"fields": obj{key: value}}), "fields."+key)
			}
			tooMany := obj{}
			for i := range 201 {
				tooMany[fmt.Sprint("k", i)] = 1
			}
			invalid(t, c.Patch(path, obj{"fields": tooMany}), "fields", "200 keys")
			c.patch(path, card.Body)
			c.wroteNothing()
			merged := c.patch(path, obj{"fields": obj{"nota": nil, "dia": "", "hora": nil, "apto": true}})
			assert.JSONEq(t, `{"m2":70.5,"zona":"sur","apto":true}`, merged.JSON("fields").Raw)
			assert.Equal(t, "{}", c.patch(path, obj{"fields": nil}).JSON("fields").Raw)
		},
		"patch": func(t *testing.T, c *tenant) {
			owner := c.add("/users", obj{"name": "U"})
			id := c.deal(obj{"notes": "n", "tags": []string{" a ", "a", "", "b"}})
			path := "/cards/" + id
			has(t, `{"tags":["a","b"],"assigned_at":null}`, c.get(path).Body)
			c.mark()
			invalid(t, c.Patch(path, obj{"title": nil}), "title", "required")
			invalid(t, c.Patch(path, obj{"stage_id": c.stage("ganado")}), "stage_id", "/move")
			invalid(t, c.Patch(path, obj{"phase": "ganado"}), "phase", "/move")
			invalid(t, c.Patch(path, obj{"pipeline_id": nothing}), "pipeline_id")
			invalid(t, c.Patch("/cards/7", obj{}), "id")
			notFound(t, c.Patch("/cards/"+nothing, obj{}))
			c.wroteNothing()

			assigned := c.patch(path, obj{"owner_id": owner, "notes": nil, "tags": []string{"c"}})
			has(t, `{"title":"Deal","notes":null,"tags":["c"],"assigned_at":`+assigned.JSON("updated_at").Raw+`}`, assigned.Body)
			assert.JSONEq(t, `{"owner_id":{"from":null,"to":"`+owner+`"},"tags":{"from":["a","b"],"to":["c"]},"notes":{"from":"n","to":null},
				"assigned_at":{"from":null,"to":`+assigned.JSON("assigned_at").Raw+`}}`, c.get("/changes?entity_id="+id).JSON("0.diff").Raw)
			assert.Equal(t, assigned.Body, c.patch(path, obj{"owner_id": owner}).Body)
			has(t, `{"assigned_at":null}`, c.patch(path, obj{"owner_id": nil}).Body)
			c.wrote("card.update card.update", "card.updated card.updated")
		},
		"a row sent back whole does not undo an entry": func(t *testing.T, c *tenant) {
			id := c.deal(nil)
			read := c.get("/pipelines/ventas/board").JSON("stages.0.cards.0").Raw
			at := c.create("/entries", obj{"type": "call", "card_id": id}).Text("occurred_at")
			has(t, `{"title":"New","last_contact_at":"`+at+`"}`, c.patch("/cards/"+id, strings.Replace(read, `"Deal"`, `"New"`, 1)).Body)
			current := c.get("/cards/" + id).Text("updated_at")
			has(t, `{"last_contact_at":"2020-01-01T03:00:00Z"}`, c.patch("/cards/"+id, obj{"last_contact_at": "2020-01-01", "updated_at": current}).Body)
			has(t, `{"last_contact_at":null}`, c.patch("/cards/"+id, obj{"last_contact_at": nil}).Body)
		},
		"a form's spellings": func(t *testing.T, c *tenant) {
			path := "/cards/" + c.deal(obj{"owner_id": c.add("/users", obj{"name": "U"}), "amount": 1, "expected_close_date": "2030-01-01", "source": "web"})
			has(t, `{"owner_id":null,"amount":null,"expected_close_date":null,"source":null,"temperature":"frio"}`,
				c.patch(path, obj{"owner_id": "", "amount": "", "expected_close_date": "", "source": "", "temperature": "Frío"}).Body)
		},
		"a move takes a form's spellings too": func(t *testing.T, c *tenant) {
			id := c.deal(nil)
			has(t, `{"phase":"reunion"}`, c.move(id, " Reunión").Body)
			has(t, `{"phase":"ganado"}`, c.do("/cards/"+id+"/move", obj{"phase": "", "stage_slug": "ganado"}).Body)
		},
		"a long cascade is whole, or not at all": func(t *testing.T, c *tenant) {
			const count = 250
			contact, other := c.contact(), c.contact()
			id := c.deal(obj{"contact_id": other})
			c.hub.Exec(`INSERT INTO entries (tenant_id, id, type, card_id, contact_id, occurred_at, tags, created_at, updated_at)
				SELECT $1, gen_random_uuid(), 'note', $2, $3, now(), '{}', now(), now() FROM generate_series(1, $4::int)`, c.id, id, contact, count)
			c.patch("/contacts/"+contact, obj{"notes": strings.Repeat("a", 60_000)})
			c.patch("/contacts/"+other, obj{"notes": strings.Repeat("b", 60_000)})
			c.mark()
			invalid(t, c.Post("/contacts/"+other+"/merge", obj{"source_id": contact}), "notes") // It is refused after the entries have moved.
			c.wroteNothing()
			c.remove("/contacts/" + contact)
			c.wrote(strings.Repeat("entry.update ", count)+"contact.delete", strings.Repeat("entry.updated ", count)+"contact.deleted")
			c.remove("/cards/" + id)
			c.wrote(strings.Repeat("entry.delete ", count)+"card.delete", strings.Repeat("entry.deleted ", count)+"card.deleted")
		},
		"the company is inherited": func(t *testing.T, c *tenant) {
			own, other := c.add("/companies", obj{"name": "A"}), c.add("/companies", obj{"name": "B"})
			contact := c.add("/contacts", obj{"name": "Ana", "company_id": own})
			companyOf := func(fields obj) string {
				return c.get("/cards/" + c.deal(with(obj{"contact_id": contact}, fields))).Text("company_id")
			}
			assert.Equal(t, []string{own, other, ""}, []string{companyOf(nil), companyOf(obj{"company_id": other}), companyOf(obj{"company_id": nil})})
		},
		"dates": func(t *testing.T, c *tenant) {
			task := obj{"pipeline_id": c.taskBoard(), "title": "T", "start_date": "2030-01-10", "due_date": "2030-01-12T09:00:00-03:00"}
			created := c.create("/cards", task)
			has(t, `{"start_date":"2030-01-10T03:00:00Z","due_date":"2030-01-12T12:00:00Z"}`, created.Body)
			invalid(t, c.Post("/cards", with(task, obj{"start_date": "2030-01-13"})), "start_date", "due_date")
			invalid(t, c.Patch("/cards/"+created.Text("id"), obj{"due_date": "2030-01-09"}), "start_date", "due_date")
			c.admin.Patch("/admin/tenants/"+c.slug, obj{"timezone": "Asia/Tokyo"}).Expect(200)
			has(t, `{"start_date":"2030-01-09T15:00:00Z"}`, c.create("/cards", task).Body)
		},
		"moves": func(t *testing.T, c *tenant) {
			id := c.deal(nil)
			move, first := "/cards/"+id+"/move", c.stage("nuevo")
			elsewhere := c.get("/pipelines/" + c.taskBoard()).Text("stages.0.id")
			c.mark()
			invalid(t, c.Post(move, obj{}), "stage_id")
			invalid(t, c.Post(move, obj{"phase": "ganado", "stage_slug": "ganado"}), "stage_id", "only one")
			invalid(t, c.Post(move, obj{"stage_id": elsewhere}), "stage_id", first)
			invalid(t, c.Post(move, obj{"stage_slug": "x"}), "stage_slug", "nuevo, contactado")
			invalid(t, c.Post(move, obj{"phase": "hecho"}), "phase", "entrada")
			invalid(t, c.Post(move, obj{"phase": "perdido", "lost_reason_code": "x"}), "lost_reason_code", "precio")
			conflict(t, c.Post(move, obj{"phase": "ganado", "expected_stage_id": c.stage("reunion")}), "nuevo")
			assert.Equal(t, c.get("/cards/"+id).Body, c.do(move, obj{"stage_id": first}).Body)
			c.wroteNothing()

			lost := c.With("X-Request-Id", "r-1").Post(move, obj{"phase": "perdido", "expected_stage_id": first, "lost_reason_code": "precio", "lost_reason": "caro"})
			has(t, `{"outcome":"lost","lost_reason_code":"precio","lost_reason":"caro","stage_entered_at":`+lost.JSON("updated_at").Raw+`}`, lost.Body)
			c.wrote("card.move", "card.moved")
			events := c.queued()
			has(t, `{"version":1,"subject":"card:`+id+`","actor":"`+actor+`","requestId":"r-1","time":`+lost.JSON("updated_at").Raw+`,
				"data":{"entityType":"card","entityId":"`+id+`","fromStageId":"`+first+`","toStageId":"`+lost.Text("stage_id")+`","pipelineId":"`+c.sales+`"}}`,
				events[len(events)-1].Raw)
			assert.Equal(t, []string{"Nuevo", "Perdido"}, c.column("/cards/"+id+"/stage-history?limit=1", "stage_name"))
			assert.Equal(t, []string{"Perdido", "Nuevo"}, c.column("/cards/stage-transitions?pipeline_id="+c.sales, "stage_name"))
			assert.Equal(t, []string{"Perdido"}, c.column("/cards/stage-transitions?pipeline_id=ventas&since="+lost.Text("updated_at"), "stage_name"))
			has(t, `{"lost_reason_code":"precio"}`, c.move(id, "perdido").Body)
			has(t, `{"lost_reason_code":null,"lost_reason":null}`, c.move(id, "ganado").Body)
		},
		"links": func(t *testing.T, c *tenant) {
			deal, task := c.deal(nil), c.add("/cards", obj{"pipeline_id": c.taskBoard(), "title": "Llamar"})
			c.mark()
			link := c.create("/cards/"+deal+"/links", obj{"card_id": task})
			has(t, `{"type":"relates_to","card_id":"`+task+`","title":"Llamar","kind":"task","pipeline_name":"Tareas","stage_name":"Pendiente"}`, link.Body)
			assert.Equal(t, "["+link.Body+"]", c.get("/cards/"+deal+"/links").Body)
			assert.Equal(t, []string{deal}, c.column("/cards/"+task+"/links", "card_id"))
			conflict(t, c.Post("/cards/"+deal+"/links", obj{"card_id": task}))
			conflict(t, c.Post("/cards/"+task+"/links", obj{"card_id": deal}))
			invalid(t, c.Post("/cards/"+deal+"/links", obj{"card_id": deal}), "card_id", "itself")
			notFound(t, c.Delete("/cards/"+nothing+"/links/"+link.Text("id"), nil))
			c.remove("/cards/" + task + "/links/" + link.Text("id"))
			assert.Empty(t, c.All("/cards/"+deal+"/links"))
			c.wrote("card_link.create card_link.delete", "card-link.created card-link.deleted")
			events := c.queued()
			assert.Equal(t, "card_link:"+link.Text("id"), events[len(events)-1].Get("subject").Str)
		},
		"a delete takes what hangs from the card": func(t *testing.T, c *tenant) {
			ids := c.furnish()
			c.mark()
			c.remove("/cards/" + ids["cards"])
			c.wrote("entry.delete appointment.delete card_link.delete card.delete", "entry.deleted appointment.deleted card-link.deleted card.deleted")
			has(t, `{"title":{"from":"Deal","to":null}}`, c.get("/changes").JSON("0.diff").Raw)
			assert.Len(t, c.All("/cards/stage-transitions"), 1)
			for _, path := range []string{"", "/entries", "/appointments", "/links", "/stage-history"} {
				notFound(t, c.Get("/cards/"+ids["cards"]+path))
			}
		},
		"If-Match": func(t *testing.T, c *tenant) {
			ids := c.furnish()
			for resource, change := range map[string]obj{
				"cards": {"title": "X"}, "contacts": {"name": "X"}, "companies": {"name": "X"}, "users": {"name": "X"}, "entries": {"title": "X"},
				"appointments": {"notes": "X"}, "stages": {"name": "X"}, "pipelines": {"name": "X"}, "kinds": {"label": obj{"singular": "X"}},
			} {
				path := "/" + resource + "/" + ids[resource]
				read := c.get(path)
				stale := c.With("If-Match", read.Header.Get("ETag"))
				patched := stale.Patch(path, change).Expect(200)
				assert.Equal(t, c.get(path).Header.Get("ETag"), patched.Header.Get("ETag"))
				stale.Patch(path, change).Refused(412, apierr.CodePreconditionFailed)
				stale.Delete(path, nil).Refused(412, apierr.CodePreconditionFailed)
				c.With("If-Match", read.Text("updated_at")).OverMCP().Patch(path, change).Expect(412)
				c.With("If-Match", patched.Text("updated_at")).OverMCP().Patch(path, change).Expect(200)
			}
		},
	})
}

const allCoreFields = `["title","contact_id","owner_id","company_id","tags","notes","amount","currency","start_date","due_date","priority","source",
	"qualification","lost_reason","interest","assigned_at","last_contact_at","temperature","expected_close_date","lost_reason_code"]`

// furnish gives the tenant a row of each sort, all referring to one another, and returns their ids by resource.
func (c *tenant) furnish() map[string]string {
	c.t.Helper()
	ids := map[string]string{"pipelines": c.sales, "stages": c.stage("nuevo"), "kinds": c.add("/kinds", obj{"slug": "own"})}
	ids["users"] = c.add("/users", obj{"name": "U", "external_refs": []obj{{"system": "ops", "external_id": "1"}}})
	ids["companies"] = c.add("/companies", obj{"name": "C"})
	contact := c.create("/contacts", obj{"name": "Ana", "company_id": ids["companies"], "identities": []obj{{"channel": "whatsapp", "external_id": "1"}}})
	ids["contacts"], ids["identities"] = contact.Text("id"), contact.Text("identities.0.id")
	ids["cards"] = c.deal(obj{"contact_id": ids["contacts"], "owner_id": ids["users"]})
	ids["links"] = c.add("/cards/"+ids["cards"]+"/links", obj{"card_id": c.deal(nil)})
	ids["entries"] = c.add("/entries", obj{"type": "note", "card_id": ids["cards"], "contact_id": ids["contacts"], "owner_id": ids["users"]})
	ids["appointments"] = c.add("/appointments", obj{"card_id": ids["cards"], "type": "visita", "scheduled_at": "2030-01-01", "owner_id": ids["users"]})
	return ids
}
