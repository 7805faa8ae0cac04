package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func (c *tenant) appointment(card string, fields obj) (path string) {
	c.t.Helper()
	return "/appointments/" + c.add("/appointments", with(obj{"card_id": card, "type": "visita", "scheduled_at": "2030-01-10"}, fields))
}

var wentWell = obj{"outcome": obj{"result": "calificado", "rating": 4, "notes": "Le gustó"}}

func TestActivity(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"entries": func(t *testing.T, c *tenant) {
			card, contact := c.deal(nil), c.contact()
			c.mark()
			invalid(t, c.Post("/entries", obj{"type": "note"}), "card_id", "contact_id")
			invalid(t, c.Post("/entries", obj{"type": "task", "card_id": card}), "type", "meeting")
			invalid(t, c.Post("/entries", obj{"type": "note", "card_id": card, "due_date": "2030-01-01"}), "due_date")
			c.wroteNothing()
			now := c.create("/entries", obj{"type": "note", "title": "now", "contact_id": contact, "tags": []string{"a"}})
			assert.Equal(t, now.Text("created_at"), now.Text("occurred_at"))
			c.add("/entries", obj{"type": "call", "title": "old", "card_id": card, "occurred_at": "2020-01-01"})
			c.finds("/entries", "title", map[string]string{
				"limit=1": "now old", "type=call": "old", "card_id=" + card: "old", "contact_id=" + contact: "now", "since=2020-01-01&until=2020-01-02": "old", "until=2020-01-01": "",
			})
			c.finds("/cards/"+card+"/entries", "title", map[string]string{"": "old"})
			c.finds("/contacts/"+contact+"/entries", "title", map[string]string{"": "now"})
			path := "/entries/" + now.Text("id")
			invalid(t, c.Patch(path, obj{"contact_id": nil}), "card_id")
			c.patch(path, now.Body)
			has(t, `{"body":"b"}`, c.patch(path, obj{"body": "b"}).Body)
			c.remove(path)
			c.wrote("entry.create entry.create card.update entry.update entry.delete", "entry.created entry.created card.updated entry.updated entry.deleted")
		},
		"last_contact_at only goes forward, and not past now": func(t *testing.T, c *tenant) {
			card := c.deal(nil)
			after := func(occurredAt string) *response {
				c.add("/entries", obj{"type": "call", "card_id": card, "occurred_at": occurredAt})
				return c.get("/cards/" + card)
			}
			assert.Equal(t, "2021-01-01T03:00:00Z", after("2021-01-01").Text("last_contact_at"))
			assert.Equal(t, "2021-01-01T03:00:00Z", after("2020-01-01").Text("last_contact_at"))
			clamped := after("2999-01-01")
			assert.Equal(t, clamped.Text("updated_at"), clamped.Text("last_contact_at"))
		},
		"an appointment's states": func(t *testing.T, c *tenant) {
			card := c.deal(nil)
			c.mark()
			invalid(t, c.Post("/appointments", obj{"type": "visita", "scheduled_at": "2030-01-01"}), "card_id", "required")
			invalid(t, c.Post("/appointments", obj{"card_id": card, "type": "cena", "scheduled_at": "2030-01-01"}), "type", "videollamada")
			path := c.appointment(card, obj{"duration_minutes": 30, "location": "Oficina"})
			invalid(t, c.Patch(path, obj{"status": "realizada"}), "status", "/complete")
			invalid(t, c.Post(path+"/complete", obj{"outcome": obj{"result": "calificado", "rating": 6}}), "outcome.rating")
			invalid(t, c.Post(path+"/complete", obj{"outcome": nil}), "outcome.result")
			has(t, `{"status":"programada"}`, c.do(path+"/reschedule", obj{"scheduled_at": "2030-01-10"}).Body)
			has(t, `{"status":"programada"}`, c.patch(path, obj{"notes": "n"}).Body)
			has(t, `{"status":"reprogramada"}`, c.patch(path, obj{"scheduled_at": "2030-01-11"}).Body)
			has(t, `{"scheduled_at":"2030-01-12T03:00:00Z"}`, c.do(path+"/reschedule", obj{"scheduled_at": "2030-01-12"}).Body)
			c.wrote("appointment.create appointment.update appointment.update appointment.update", "appointment.created appointment.updated appointment.updated appointment.updated")

			has(t, `{"status":"realizada","outcome":{"result":"calificado","rating":4,"notes":"Le gustó"}}`, c.do(path+"/complete", wentWell).Body)
			c.wrote("appointment.update entry.create card.update", "appointment.completed entry.created card.updated")
			meeting := c.get("/cards/" + card + "/entries")
			has(t, `{"type":"meeting","body":"Le gustó"}`, meeting.JSON("0").Raw)
			has(t, `{"phase":"entrada","last_contact_at":`+meeting.JSON("0.occurred_at").Raw+`}`, c.get("/cards/"+card).Body)

			called, missed := c.appointment(card, nil), c.appointment(card, nil)
			has(t, `{"status":"cancelada","cancel_reason":"lluvia"}`, c.do(called+"/cancel", obj{"reason": "lluvia"}).Body)
			has(t, `{"status":"no_asistio"}`, c.do(missed+"/no-show", nil).Body)
			c.wrote("appointment.create appointment.create appointment.update appointment.update", "appointment.created appointment.created appointment.cancelled appointment.no-show")
			for _, final := range []string{path, called, missed} {
				for action, body := range map[string]obj{"/complete": wentWell, "/cancel": {}, "/no-show": {}, "/reschedule": {"scheduled_at": "2031-01-01"}} {
					conflict(t, c.Post(final+action, body), "final")
				}
				conflict(t, c.Patch(final, obj{"scheduled_at": "2031-01-01"}))
				c.patch(final, c.get(final).Body)
			}
			c.remove(path)
			c.wrote("appointment.delete", "appointment.deleted")
		},
		"a past appointment's meeting is dated when it took place": func(t *testing.T, c *tenant) {
			c.do(c.appointment(c.deal(nil), obj{"scheduled_at": "2020-01-01T10:00:00Z"})+"/complete", wentWell)
			assert.Equal(t, []string{"2020-01-01T10:00:00Z"}, c.column("/entries", "occurred_at"))
		},
		"the agenda and its stats": func(t *testing.T, c *tenant) {
			card, owner := c.deal(nil), c.add("/users", obj{"name": "U"})
			on := func(day string) string {
				return c.appointment(card, obj{"notes": day, "scheduled_at": "2030-01-0" + day})
			}
			c.do(on("3")+"/complete", wentWell)
			c.do(on("1")+"/cancel", nil)
			c.do(on("2")+"/no-show", nil)
			c.patch(on("5"), obj{"owner_id": owner})
			c.patch(on("4"), obj{"scheduled_at": "2030-01-04T12:00:00Z"})
			c.finds("/appointments", "notes", map[string]string{
				"limit=2": "1 2 3 4 5", "since=2030-01-02&until=2030-01-04": "2 3", "owner_id=" + owner: "5", "status=reprogramada": "4",
			})
			c.finds("/cards/"+card+"/appointments", "notes", map[string]string{"": "1 2 3 4 5"})
			assert.JSONEq(t, `{"agendadas":5,"pendientes":2,"realizadas":1,"no_asistio":1,"canceladas":1,
				"por_resultado":{"calificado":1,"no_calificado":0,"seguimiento":0}}`, c.get("/appointments/stats").Body)
			has(t, `{"agendadas":2,"realizadas":0}`, c.get("/appointments/stats?since=2030-01-04").Body)
		},
	})
}
