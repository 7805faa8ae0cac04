package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/enginetest"
)

func (c *tenant) importContacts(count int) {
	c.t.Helper()
	items := make([]obj, count)
	for i := range items {
		items[i] = obj{"email": fmt.Sprint(i, "@example.com")}
	}
	for batch := range slices.Chunk(items, 500) {
		c.do("/contacts/bulk", obj{"items": batch})
	}
}

func TestMatching(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"twenty first messages leave one contact and one deal": func(t *testing.T, c *tenant) {
			clients := []enginetest.Client{c.Client, c.On(c.hub.Replica(nil)), c.OverMCP()}
			contacts := make([]*response, 20)
			deals := together(20, func(i int) *response {
				client := clients[i%len(clients)].With("Idempotency-Key", []string{"", fmt.Sprint(i)}[i%2])
				contacts[i] = client.Post("/contacts/find-or-create", obj{"identity": whatsapp("1"), "defaults": obj{"name": "Ana"}})
				return clients[i%len(clients)].Post("/cards/find-or-create", obj{"pipeline_id": c.sales, "contact_id": contacts[i].Text("id"), "title": "Hola"})
			})
			assert.Equal(t, map[int]int{201: 1, 200: 19}, statuses(contacts))
			assert.Equal(t, map[int]int{201: 1, 200: 19}, statuses(deals))
			c.wrote("contact.create card.create", "contact.created card.created")

			body := obj{"pipeline_id": c.sales, "contact_id": contacts[0].Text("id"), "title": "Otra vez"}
			c.move(deals[0].Text("id"), "perdido")
			c.patch("/stages/"+c.stage("perdido"), obj{"position": 0})
			has(t, `{"phase":"entrada"}`, c.create("/cards/find-or-create", with(body, obj{"pipeline_id": "ventas"})).Body)
			invalid(t, c.Post("/cards/find-or-create", with(body, obj{"stage_id": c.stage("ganado")})), "stage_id", "open")
			invalid(t, c.Post("/cards/find-or-create", with(body, obj{"contact_id": nil})), "contact_id")
			invalid(t, c.Post("/cards/find-or-create", with(body, obj{"contact_id": nothing})), "contact_id")
		},
		"plain creates of one identity leave one contact": func(t *testing.T, c *tenant) {
			answers := together(20, func(int) *response { return c.Post("/contacts", obj{"identities": []obj{whatsapp("1")}}) })
			assert.Equal(t, map[int]int{201: 1, 409: 19}, statuses(answers))
			for _, answer := range answers {
				assert.Equal(t, c.column("/contacts", "id")[0], answer.Text("id")+answer.Text("details.0.contact_id"))
			}
			c.wrote("contact.create", "contact.created")
		},
		"an imported phone is found by WhatsApp": func(t *testing.T, c *tenant) {
			imported := c.do("/contacts/bulk", obj{"items": []obj{{"name": "Marta", "phone": "11 2345-6789"}}}).Text("results.0.id")
			sought := func(waID string, matchPhone bool) obj {
				return obj{"identity": whatsapp(waID), "defaults": obj{"name": "M", "phone": "5491123456789"}, "match_phone": matchPhone}
			}
			found := c.do("/contacts/find-or-create", sought("5491123456789", true))
			has(t, `{"id":"`+imported+`","name":"Marta"}`, found.Body)
			assert.Equal(t, []string{"5491123456789"}, found.Texts("identities.#.external_id"))
			c.create("/contacts/find-or-create", sought("without matching", false))
			c.create("/contacts/find-or-create", sought("with two matches", true))
			c.wrote("contact.create contact.update contact.create contact.create", "contact.created contact.updated contact.created contact.created")
		},
		"a bad row fails alone": func(t *testing.T, c *tenant) {
			items := []any{
				obj{"name": "Ana", "phone": "011 15 2345-6789"},
				obj{"name": "No key"},
				obj{"email": "nope"},
				obj{"email": "a@example.com", "edad": 3},
				7,
				obj{"email": "b@example.com", "company_id": nothing},
				obj{"name": "Ana again", "phone": "+541123456789"},
				obj{"identities": []obj{whatsapp("1")}},
				obj{"email": "C@example.com"},
				obj{"phone": "n/a"},
			}
			expected := []string{"created", "failed", "failed", "failed", "failed", "failed", "skipped", "created", "created", "failed"}
			dry := c.do("/contacts/bulk", obj{"items": items, "dry_run": true})
			assert.Equal(t, expected, dry.Texts("results.#.status"))
			c.wroteNothing()

			report := c.OverMCP().Post("/contacts/bulk", obj{"items": items}).Expect(http.StatusOK)
			has(t, `{"created":3,"updated":0,"skipped":1,"failed":6}`, report.Body)
			assert.Equal(t, expected, report.Texts("results.#.status"))
			for index, cause := range map[int]string{1: "match on", 2: "email", 3: "edad", 4: "object", 5: "company_id"} {
				assert.Contains(t, report.Text(fmt.Sprintf("results.#(index==%d).error", index)), cause)
			}
			assert.Equal(t, report.Text("results.0.id"), report.Text("results.6.id"))
			c.wrote("contact.create contact.create contact.create", "contact.created contact.created contact.created")

			has(t, `{"created":0,"skipped":4,"failed":6}`, c.do("/contacts/bulk", obj{"items": items}).Body)
			invalid(t, c.Post("/contacts/bulk", obj{"items": make([]obj, 501)}), "items", "500")
			invalid(t, c.Post("/contacts/bulk", obj{"items": items, "match_on": []string{"name"}}), "match_on.0", "identity")
			c.wroteNothing()
		},
		"updating on a match": func(t *testing.T, c *tenant) {
			ana := c.add("/contacts", obj{"name": "Ana", "phone": "5491123456789", "notes": "keep", "tags": []string{"a"}})
			c.add("/contacts", obj{"identities": []obj{whatsapp("taken")}})
			c.add("/contacts", obj{"email": "twin@example.com"})
			c.add("/contacts", obj{"email": "twin@example.com"})
			c.mark()
			body := obj{"on_match": "update", "match_on": []string{"phone", "email"}, "items": []obj{
				{"name": "Ana Díaz", "phone": "11 2345 6789", "notes": " ", "tags": []string{"b"}, "identities": []obj{whatsapp("1")}},
				{"email": "twin@example.com"},
				{"email": "new@example.com", "identities": []obj{whatsapp("taken")}},
			}}
			assert.Equal(t, []string{"updated", "failed", "failed"}, c.do("/contacts/bulk", body).Texts("results.#.status"))
			has(t, `{"id":"`+ana+`","name":"Ana Díaz","phone":"+5491123456789","notes":"keep","tags":["a","b"]}`,
				c.get("/contacts/by-identity?channel=whatsapp&account_id=100&external_id=1").Body)
			assert.Equal(t, "skipped", c.do("/contacts/bulk", body).Text("results.0.status"))
			c.wrote("contact.update", "contact.updated")
		},
		"an import keeps different people apart": func(t *testing.T, c *tenant) {
			ana := c.add("/contacts", obj{"name": "Ana", "phone": "11 2345 6789", "email": "ana@example.com"})
			assert.Equal(t, []string{"created", "created", "updated", "created", "skipped", "created", "failed"},
				c.do("/contacts/bulk", obj{"on_match": "update", "items": []obj{
					{"name": "Ivo", "phone": "5.49112E+12", "email": "ivo@example.com"},
					{"name": "Juan", "phone": "5.49112E+12", "email": "juan@example.com"},
					{"email": "ana@example.com", "phone": "11 6666 7777"},
					{"name": "Bob", "phone": "11 2345 6789"}, // The number that Ana has just left.
					{"email": "ana@example.com", "phone": "no tiene"},
					{"name": "Eva", "phone": "11 4321 5678", "identities": []obj{whatsapp("eva")}},
					{"name": "Leo", "phone": "11 4321 5678", "identities": []obj{whatsapp("leo")}},
				}}).Texts("results.#.status"))
			has(t, `{"name":"Ana","phone":"+541166667777"}`, c.get("/contacts/"+ana).Body)
		},
		"imports at once add each person once": func(t *testing.T, c *tenant) {
			items := []obj{{"email": "a@example.com"}, {"phone": "11 2345 6789"}}
			assert.Equal(t, map[int]int{200: 8}, statuses(together(8, func(int) *response { return c.Post("/contacts/bulk", obj{"items": items}) })))
			assert.Len(t, c.All("/contacts"), 2)
		},
		"duplicates and merge": func(t *testing.T, c *tenant) {
			company := c.add("/companies", obj{"name": "C"})
			kept := c.add("/contacts", obj{"name": "Ana", "phone": "11 2345 6789", "notes": "one", "tags": []string{"a"}, "identities": []obj{whatsapp("1")}})
			source := c.add("/contacts", obj{
				"name": "A.", "notes": "two", "phone": "5491123456789", "email": "a@example.com", "company_id": company, "tags": []string{"b", "a"}, "identities": []obj{whatsapp("2")},
			})
			third := c.add("/contacts", obj{"email": "A@example.com"})
			assert.Equal(t, []string{`["phone",2,["` + kept + `","` + source + `"]]`, `["email",2,["` + source + `","` + third + `"]]`},
				c.column("/contacts/duplicates?limit=1", "[match_on,count,contacts.#.id]"))
			deal, entry := c.deal(obj{"contact_id": source}), c.add("/entries", obj{"type": "call", "contact_id": source})
			c.mark()
			merge := "/contacts/" + kept + "/merge"
			invalid(t, c.Post(merge, obj{"source_id": kept}), "source_id", "itself")
			invalid(t, c.Post(merge, obj{"source_id": nothing}), "source_id")

			merged := c.do(merge, obj{"source_id": source})
			has(t, `{"name":"Ana","notes":"one\n\ntwo","phone":"+5491123456789","email":"a@example.com","company_id":"`+company+`","tags":["a","b"]}`, merged.Body)
			c.wrote("card.update entry.update contact.delete contact.update", "card.updated entry.updated contact.deleted contact.updated")
			assert.Equal(t, []string{deal}, c.column("/cards/by-identity?channel=whatsapp&account_id=100&external_id=2", "id"))
			assert.Equal(t, []string{entry}, c.column("/contacts/"+kept+"/entries", "id"))
			notFound(t, c.Get("/contacts/"+source))
		},
	})
}
