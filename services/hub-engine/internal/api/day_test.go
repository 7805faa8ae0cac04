package api_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/enginetest"
)

func TestAnAgencysDay(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"over REST": func(t *testing.T, c *tenant) { agencysDay(t, c, c.Client) },
		"over MCP":  func(t *testing.T, c *tenant) { agencysDay(t, c, c.OverMCP()) },
	})
}

func agencysDay(t *testing.T, c *tenant, client enginetest.Client) {
	bot, ana, loop := client.With(auth.HeaderActor, "agent:whatsapp"), client.With(auth.HeaderActor, "panel:ana"), client.With(auth.HeaderActor, "loops:visitas")
	pipeline := ana.Post("/pipelines/from-template", obj{"template": "inmobiliaria"}).Expect(http.StatusCreated).Text("id")
	owner := ana.Post("/users", obj{"name": "Ana"}).Expect(http.StatusCreated).Text("id")
	c.mark()

	const identity = "?channel=whatsapp&account_id=100&external_id=5491123456789"
	notFound(t, bot.Get("/contacts/by-identity"+identity))
	bot.Post("/contacts", obj{
		"name": "Marta", "phone": "5491123456789", "identities": []obj{{"channel": "whatsapp", "account_id": "100", "external_id": "5491123456789"}},
	}).Expect(http.StatusCreated)
	contact := bot.Get("/contacts/by-identity" + identity).Expect(http.StatusOK)
	assert.Equal(t, "+5491123456789", contact.Text("phone"))

	id := bot.Post("/cards", obj{"pipeline_id": pipeline, "contact_id": contact.Text("id"), "title": "2 ambientes", "source": "whatsapp"}).
		Expect(http.StatusCreated).Text("id")
	deal := "/cards/" + id
	bot.Patch(deal, obj{"qualification": obj{"result": "calificado", "criteria": obj{"presupuesto": true}}, "owner_id": owner}).Expect(http.StatusOK)
	visit := ana.Post("/appointments", obj{"card_id": id, "type": "visita", "scheduled_at": "2030-01-10T15:00:00-03:00", "owner_id": owner}).
		Expect(http.StatusCreated).Text("id")
	ana.Post("/appointments/"+visit+"/complete", obj{"outcome": obj{"result": "calificado", "rating": 5}}).Expect(http.StatusOK)
	assert.Equal(t, "entrada", ana.Get(deal).Text("phase"), "completing a visit does not move its card")
	loop.Post(deal+"/move", obj{"phase": "oportunidad"}).Expect(http.StatusOK)
	ana.Patch(deal, obj{"amount": number("125000.5"), "currency": "usd"}).Expect(http.StatusOK)
	ana.Post(deal+"/move", obj{"stage_slug": "ganado"}).Expect(http.StatusOK)

	won := bot.Get("/cards/by-identity" + identity).Expect(http.StatusOK).Rows()[0].Raw
	has(t, `{"outcome":"won","amount":125000.5,"currency":"USD","created_by":"agent:whatsapp","updated_by":"panel:ana"}`, won)
	history := ana.All("/changes?entity=card&entity_id=" + id)
	slices.Reverse(history)
	assert.Equal(t, []string{
		`["create","agent:whatsapp"]`, `["update","agent:whatsapp"]`, `["update","panel:ana"]`,
		`["move","loops:visitas"]`, `["update","panel:ana"]`, `["move","panel:ana"]`,
	}, enginetest.Column(history, "[action,actor]"))
	assert.Equal(t, []string{`["Consulta nueva","agent:whatsapp"]`, `["Negociación","loops:visitas"]`, `["Ganado","panel:ana"]`},
		enginetest.Column(ana.All(deal+"/stage-history"), "[stage_name,actor]"))
	c.wrote(
		"contact.create card.create card.update appointment.create appointment.update entry.create card.update card.move card.update card.move",
		"contact.created card.created card.updated appointment.created appointment.completed entry.created card.updated card.moved card.updated card.moved")
}
