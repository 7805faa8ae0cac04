package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func whatsapp(waID string) obj {
	return obj{"channel": "whatsapp", "account_id": "100", "external_id": waID}
}

func TestDirectory(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"contacts": func(t *testing.T, c *tenant) {
			invalid(t, c.Post("/contacts", obj{"name": " ", "notes": "n"}), "name", "phone")
			invalid(t, c.Post("/contacts", obj{"email": "a@example.com, b@example.com"}), "email")
			invalid(t, c.Post("/contacts", obj{"name": "A", "company_id": nothing}), "company_id")
			c.wroteNothing()
			company := c.add("/companies", obj{"name": "C"})
			ana := c.create("/contacts", obj{"name": " Ána Díaz ", "phone": "011 15 2345-6789", "email": " Ana <Ana@Example.com>", "company_id": company, "tags": []string{"vip"}})
			has(t, `{"name":"Ána Díaz","phone":"+5491123456789","email":"Ana@Example.com","identities":[],"created_by":"`+actor+`"}`, ana.Body)
			bo := c.add("/contacts", obj{"name": "Bo", "phone": "interno 23", "email": ""})
			c.add("/contacts", obj{"name": "Cy", "phone": "+65 6123 4567"})
			c.finds("/contacts", "name", map[string]string{
				"q=ana+diaz": "Ána Díaz", "q=example.COM": "Ána Díaz", "q=2345-6789": "Ána Díaz", "q=11+2345+6789": "Ána Díaz", "phone=11+2345-6789": "Ána Díaz",
				"phone=%2B5491123456789": "Ána Díaz", "phone=+5491123456789": "Ána Díaz", "phone=+6561234567": "Cy", "phone=interno+23": "Bo", "phone=23": "",
				"email=ana@example.com": "Ána Díaz", "company_id=" + company: "Ána Díaz", "tag=vip": "Ána Díaz", "ids=" + bo: "Bo",
			})
			invalid(t, c.Get("/contacts?phone="), "phone", "blank")
			c.finds("/contacts", "name", map[string]string{"phone=+": "", "email=+": ""})
			path := "/contacts/" + ana.Text("id")
			assert.Equal(t, ana.Body, c.patch(path, ana.Body).Body)
			has(t, `{"name":null,"phone":"+5491123456789"}`, c.patch(path, obj{"name": nil}).Body)
			invalid(t, c.Patch(path, obj{"phone": nil, "email": nil}), "name")
			c.wrote("company.create contact.create contact.create contact.create contact.update", "company.created contact.created contact.created contact.created contact.updated")
		},
		"identities": func(t *testing.T, c *tenant) {
			const opaque = "US.13491208655302741918"
			owner := c.create("/contacts", obj{"identities": []obj{whatsapp(opaque)}})
			assert.Equal(t, owner.Body, c.get("/contacts/by-identity?channel=WhatsApp&account_id=100&external_id="+opaque).Body)
			assert.Equal(t, owner.Body, c.patch("/contacts/"+owner.Text("id"), owner.Body).Body)
			for _, route := range []string{"/contacts", "/cards"} {
				notFound(t, c.Get(route+"/by-identity?channel=whatsapp&external_id="+opaque))
				invalid(t, c.Get(route+"/by-identity?channel=whatsapp"), "external_id")
			}
			other := "/contacts/" + c.contact()
			added := c.create(other+"/identities", obj{"channel": "instagram", "external_id": "ana"})
			has(t, `{"account_id":"","verified":false}`, added.Body)
			identity := other + "/identities/" + added.Text("id")
			c.wrote("contact.create contact.create contact.update", "contact.created contact.created contact.updated")

			for _, refused := range []*response{
				c.Post("/contacts", obj{"identities": []obj{whatsapp(opaque)}}), c.Post(other+"/identities", whatsapp(opaque)),
				c.Patch(other, obj{"identities": []obj{whatsapp(opaque)}}), c.Patch(identity, whatsapp(opaque)),
				c.Post("/contacts/"+owner.Text("id")+"/identities", whatsapp(opaque)),
			} {
				assert.Equal(t, owner.Text("id"), conflict(t, refused).Text("details.0.contact_id"))
			}
			invalid(t, c.Post(other+"/identities", obj{"channel": " ", "external_id": "x"}), "channel")
			notFound(t, c.Delete(other+"/identities/"+owner.Text("identities.0.id"), nil))
			c.patch(identity, added.Body)
			c.wroteNothing()

			has(t, `{"id":"`+added.Text("id")+`","external_id":"ana2","verified":true}`, c.patch(identity, obj{"external_id": "ana2", "verified": true}).Body)
			notFound(t, c.Get("/contacts/by-identity?channel=instagram&external_id=ana"))
			c.create(other+"/identities", whatsapp("2"))
			assert.Equal(t, []string{"2", "ana2"}, c.column(other+"/identities?limit=1", "external_id"))
			c.remove(identity)
			notFound(t, c.Get("/contacts/by-identity?channel=instagram&external_id=ana2"))
			c.wrote("contact.update contact.update contact.update", "contact.updated contact.updated contact.updated")
		},
		"deleting a contact": func(t *testing.T, c *tenant) {
			contact := c.add("/contacts", obj{"identities": []obj{whatsapp("1")}})
			task, deal := c.add("/cards", obj{"pipeline_id": c.taskBoard(), "title": "T", "contact_id": contact}), c.deal(obj{"contact_id": contact})
			own := c.add("/entries", obj{"type": "note", "contact_id": contact})
			shared := c.add("/entries", obj{"type": "note", "contact_id": contact, "card_id": task})
			c.mark()
			conflict(t, c.Delete("/contacts/"+contact, nil), deal)
			c.wroteNothing()
			c.remove("/cards/" + deal)
			c.mark()
			c.remove("/contacts/" + contact)
			history, events := c.mark()
			assert.ElementsMatch(t, []string{"card.update", "entry.delete", "entry.update", "contact.delete"}, history)
			assert.ElementsMatch(t, []string{"card.updated", "entry.deleted", "entry.updated", "contact.deleted"}, events)
			has(t, `{"contact_id":null}`, c.get("/cards/"+task).Body)
			has(t, `{"contact_id":null}`, c.get("/entries/"+shared).Body)
			notFound(t, c.Get("/entries/"+own))
			c.create("/contacts", obj{"identities": []obj{whatsapp("1")}})
		},
		"companies": func(t *testing.T, c *tenant) {
			invalid(t, c.Post("/companies", obj{}), "name", "required")
			company := c.create("/companies", obj{"name": "Peñón", "website": "penon.example", "phone": "11 4321-5678", "tags": []string{"a"}})
			has(t, `{"phone":"+541143215678","email":null}`, company.Body)
			c.add("/companies", obj{"name": "Otra"})
			c.finds("/companies", "name", map[string]string{"q=PENON": "Peñón", "tag=a": "Peñón", "limit=1": "Otra Peñón"})
			path := "/companies/" + company.Text("id")
			invalid(t, c.Patch(path, obj{"name": nil}), "name")
			c.patch(path, company.Body)
			contact := c.add("/contacts", obj{"name": "A", "company_id": company.Text("id")})
			conflict(t, c.Delete(path, nil))
			c.remove("/contacts/" + contact)
			c.remove(path)
			c.wrote("company.create company.create contact.create contact.delete company.delete", "company.created company.created contact.created contact.deleted company.deleted")
		},
		"users": func(t *testing.T, c *tenant) {
			refs := func(ids ...string) (list []obj) {
				for _, id := range ids {
					list = append(list, obj{"system": "ops", "external_id": id})
				}
				return list
			}
			ana := c.create("/users", obj{"name": "Ana", "external_refs": refs("1")})
			has(t, `{"active":true,"email":null}`, ana.Body)
			bo := "/users/" + c.add("/users", obj{"name": "Bo", "active": false})
			conflict(t, c.Patch(bo, obj{"external_refs": refs("1")}))
			invalid(t, c.Patch(bo, obj{"external_refs": refs("2", "3")}), "external_refs.1.system")
			c.patch(bo, obj{"external_refs": refs("2")})
			c.finds("/users", "name", map[string]string{
				"limit=1": "Ana Bo", "external_system=ops&external_id=2": "Bo", "external_system=ops": "Ana Bo", "external_system=crm&external_id=1": "", "active=false": "Bo",
			})
			c.remove(bo)
			c.wrote("user.create user.create user.update user.delete", "")
			c.deal(obj{"owner_id": ana.Text("id")})
			conflict(t, c.Delete("/users/"+ana.Text("id"), nil), "active")
		},
	})
}
