package api_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKinds(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"built in": func(t *testing.T, c *tenant) {
			shared := []string{"owner_id", "company_id", "tags", "notes"}
			for slug, fields := range map[string][2]string{
				"sale": {"title contact_id", "amount currency temperature"},
				"task": {"title", "contact_id start_date due_date priority"},
				"deal": {"title contact_id", "amount currency source qualification lost_reason interest assigned_at last_contact_at temperature expected_close_date lost_reason_code"},
			} {
				kind := c.get("/kinds/" + slug)
				assert.Equal(t, strings.Fields(fields[0]), kind.Texts("core_fields.required"))
				assert.ElementsMatch(t, append(strings.Fields(fields[1]), shared...), kind.Texts("core_fields.optional"))
				conflict(t, c.Delete("/kinds/"+slug, nil), "built in")
				invalid(t, c.Patch("/kinds/"+slug, obj{"core_fields": obj{"required": []string{"notes"}}}), "core_fields")
				assert.Equal(t, kind.Body, c.patch("/kinds/"+slug, kind.Body).Body)
			}
			assert.Equal(t, []string{"precio", "timing", "competencia", "sin_respuesta", "no_califica", "otro"},
				c.get("/kinds/deal").Texts("field_options.lost_reason_code.#.value"))
			c.wroteNothing()
		},
		"card_fields offers the values that a card takes": func(t *testing.T, c *tenant) {
			accepted := c.hub.Public.Get("/openapi.json").JSON("components.schemas.NewCard.properties")
			offered := c.get("/pipelines/ventas").JSON("card_fields.enums").Map()
			maps.Copy(offered, c.get("/pipelines/"+c.taskBoard()).JSON("card_fields.enums").Map())
			assert.Len(t, offered, 3)
			for field, values := range offered {
				assert.JSONEq(t, values.Raw, accepted.Get(field+`.enum.#(%"*")#`).Raw, field)
			}
		},
		"of a tenant's own": func(t *testing.T, c *tenant) {
			kind := c.create("/kinds", obj{
				"label":       obj{"singular": "Reclamación", "plural": "Reclamaciones", "gender": "f"},
				"core_fields": obj{"required": []string{"title", "priority"}, "optional": []string{"lost_reason_code", "notes"}},
			})
			has(t, `{"slug":"reclamacion","builtin":false,"field_schema":[]}`, kind.Body)
			conflict(t, c.Post("/kinds", obj{"slug": "reclamacion"}))
			pipeline := c.create("/pipelines", obj{"name": "R", "kind": "reclamacion", "stages": []obj{{"name": "A"}}})
			has(t, `{"singular":"Reclamación","gender":"f"}`, pipeline.JSON("card_label").Raw)
			has(t, `{"required":["title","priority"],"enums":{"priority":["low","medium","high","urgent"]},"custom":[]}`, pipeline.JSON("card_fields").Raw)
			assert.Len(t, pipeline.Texts("card_fields.options.lost_reason_code"), 6)

			body := obj{"pipeline_id": pipeline.Text("id"), "title": "T"}
			invalid(t, c.Post("/cards", body), "priority", "required")
			card := c.add("/cards", with(body, obj{"priority": "low", "notes": "n"}))
			narrower := obj{"core_fields": obj{"required": []string{"title", "priority"}}}
			conflict(t, c.Patch("/kinds/reclamacion", narrower), "notes")
			conflict(t, c.Delete("/kinds/reclamacion", nil), "pipeline")
			c.remove("/cards/" + card)
			c.patch("/kinds/reclamacion", narrower)
			c.remove("/pipelines/r")
			c.remove("/kinds/reclamacion")
			notFound(t, c.Get("/kinds/reclamacion"))
			c.wrote("kind.create pipeline.create stage.create card.create card.delete kind.update stage.delete pipeline.delete kind.delete", "card.created card.deleted")
		},
		"bad definitions": func(t *testing.T, c *tenant) {
			post := func(fields obj) *response { return c.Post("/kinds", with(obj{"slug": "k"}, fields)) }
			invalid(t, c.Post("/kinds", obj{}), "slug")
			invalid(t, post(obj{"core_fields": obj{"required": []string{"colour"}}}), "core_fields.required.0", "expected_close_date")
			invalid(t, post(obj{"core_fields": obj{"required": []string{"title"}, "optional": []string{"title"}}}), "core_fields.optional.0")
			invalid(t, post(obj{"field_schema": []obj{{"key": "a", "type": "money"}}}), "field_schema.0.type", "datetime")
			invalid(t, post(obj{"field_schema": []obj{{"key": "a b", "type": "text"}}}), "field_schema.0.key")
			invalid(t, post(obj{"field_schema": []obj{{"key": "a", "type": "enum"}}}), "field_schema.0.options")
			invalid(t, post(obj{"field_schema": []obj{{"key": "a", "type": "text"}, {"key": "a", "type": "bool"}}}), "field_schema.1.key")
			invalid(t, post(obj{"field_schema": slices.Repeat([]obj{{"key": "a", "type": "enum", "options": slices.Repeat([]string{"option"}, 500)}}, 30)}), "field_schema", "bytes")
			invalid(t, post(obj{"field_options": obj{"lost_reason_code": []obj{{"value": "x"}}}}), "field_options")
			c.wroteNothing()
		},
		"what is in use stays": func(t *testing.T, c *tenant) {
			schema := func(fields ...obj) obj { return obj{"field_schema": fields} }
			zone := func(options ...string) obj { return obj{"key": "zona", "type": "enum", "options": options} }
			reasons := func(value string) obj { return obj{"field_options": obj{"lost_reason_code": []obj{{"value": value}}}} }
			c.patch("/kinds/deal", schema(zone("norte", "sur"), obj{"key": "idle", "type": "text"}))
			card := c.deal(obj{"fields": obj{"zona": "sur"}, "lost_reason_code": "precio"})
			c.mark()
			conflict(t, c.Patch("/kinds/deal", schema()), "zona")
			conflict(t, c.Patch("/kinds/deal", schema(zone("norte"))), "sur")
			conflict(t, c.Patch("/kinds/deal", schema(obj{"key": "zona", "type": "text"})), "zona")
			conflict(t, c.Patch("/kinds/deal", reasons("otro")), "precio")
			c.wroteNothing()

			c.patch("/kinds/deal", reasons("precio"))
			invalid(t, c.Patch("/cards/"+card, obj{"lost_reason_code": "otro"}), "lost_reason_code", "precio")
			c.patch("/kinds/deal", schema(zone("sur"), obj{"key": "m2", "type": "number", "required": true}))
			c.patch("/cards/"+card, obj{"title": "Still editable", "fields": obj{"zona": nil}})
			invalid(t, c.Post("/cards", obj{"pipeline_id": c.sales, "title": "T", "contact_id": c.contact()}), "fields.m2", "required")
		},
	})
}

func TestPipelines(t *testing.T) {
	scenarios(t, map[string]func(*testing.T, *tenant){
		"templates": func(t *testing.T, c *tenant) {
			const funnel = "entrada:open contacto:open reunion:open oportunidad:open ganado:won perdido:lost"
			expected := map[string]string{
				"generico": "deal " + funnel, "servicios": "deal " + funnel, "inmobiliaria": "deal " + funnel + " frio:lost tibio:lost",
				"tareas": "task :open :open hecho:won descartado:lost",
			}
			names := c.column("/pipelines/templates?limit=3", "template")
			assert.Len(t, names, len(expected))
			for _, name := range names {
				pipeline := c.create("/pipelines/from-template", obj{"template": name, "name": "Made"})
				shape := pipeline.Text("kind")
				for _, stage := range pipeline.JSON("stages").Array() {
					shape += " " + stage.Get("phase").Str + ":" + stage.Get("outcome").Str
				}
				assert.Equal(t, expected[name], shape)
				assert.JSONEq(t, pipeline.Body, c.get("/pipelines/"+pipeline.Text("id")).Body)
			}
			assert.Equal(t, []string{"ventas", "made", "made-2", "made-3", "made-4"}, c.column("/pipelines?limit=2", "slug"))
		},
		"slugs": func(t *testing.T, c *tenant) {
			for name, slug := range map[string]string{"¡Años  Dorados!": "anos-dorados", "🙂": "pipeline", "Templates": "templates-2"} {
				assert.Equal(t, slug, c.create("/pipelines", obj{"name": name, "kind": "task"}).Text("slug"))
			}
			c.mark()
			conflict(t, c.Post("/pipelines", obj{"name": "X", "kind": "task", "slug": "ventas"}))
			conflict(t, c.Post("/pipelines/ventas/stages", obj{"name": "X", "slug": "nuevo"}))
			invalid(t, c.Post("/pipelines", obj{"name": "X", "kind": "task", "slug": nothing}), "slug")
			invalid(t, c.Post("/pipelines", obj{"name": "X", "kind": "lead"}), "kind", "sale, task, deal")
			invalid(t, c.Post("/pipelines", obj{"name": " ", "kind": "task"}), "name")
			invalid(t, c.Post("/pipelines", obj{"name": "X", "kind": "task", "stages": []obj{{"name": " "}}}), "stages.0.name")
			invalid(t, c.Post("/pipelines/ventas/stages", obj{"name": "X", "phase": "won"}), "phase", "ganado")
			invalid(t, c.Patch("/stages/"+c.stage("nuevo"), obj{"outcome": "won"}), "outcome", "phase")
			invalid(t, c.Patch("/pipelines/ventas", obj{"slug": "x"}), "slug")
			invalid(t, c.Patch("/pipelines/ventas", obj{"kind": "task"}), "kind")
			invalid(t, c.Patch("/pipelines/ventas", obj{"stages": []obj{}}), "stages")
			c.patch("/pipelines/ventas", c.get("/pipelines/ventas").Body)
			c.wroteNothing()
			has(t, `{"name":"Alquileres","slug":"ventas"}`, c.patch("/pipelines/"+c.sales, obj{"name": "Alquileres"}).Body)
			has(t, `{"slug":"nuevo","phase":"frio","outcome":"lost"}`, c.patch("/stages/"+c.stage("nuevo"), obj{"name": "Otro", "phase": "frio"}).Body)
			has(t, `{"phase":null,"outcome":"open"}`, c.patch("/stages/"+c.stage("nuevo"), obj{"phase": nil}).Body)
			c.wrote("pipeline.update stage.update stage.update", "")
		},
		"positions": func(t *testing.T, c *tenant) {
			c.create("/pipelines", obj{"name": "P", "kind": "task", "stages": []obj{{"name": "a"}, {"name": "b"}}})
			order := func() (text string) {
				for _, stage := range c.All("/pipelines/p/stages?limit=2") {
					text += stage.Get("name").Str + stage.Get("position").Raw
				}
				return text
			}
			first := c.add("/pipelines/p/stages", obj{"name": "c", "position": 0})
			c.add("/pipelines/p/stages", obj{"name": "d", "position": 10})
			assert.Equal(t, "c0a1b2d10", order())
			c.patch("/stages/"+first, obj{"position": 2})
			assert.Equal(t, "a0b1c2d10", order())
			c.patch("/stages/"+first, obj{"position": 1})
			assert.Equal(t, "a0c1b2d10", order())

			ids := c.column("/pipelines/p/stages", "id")
			c.mark()
			for _, wrong := range [][]string{ids[:3], {ids[0], ids[0], ids[1], ids[2]}, {ids[0], ids[1], ids[2], c.stage("nuevo")}} {
				invalid(t, c.Put("/pipelines/p/stages/order", obj{"stage_ids": wrong}), "stage_ids")
			}
			c.Put("/pipelines/p/stages/order", obj{"stage_ids": []string{ids[3], ids[1], ids[2], ids[0]}}).Expect(200)
			assert.Equal(t, "d0c1b2a3", order())
			c.wrote("stage.update stage.update", "")
		},
		"deleting keeps the transitions": func(t *testing.T, c *tenant) {
			card, first := c.deal(nil), c.stage("nuevo")
			c.mark()
			conflict(t, c.Delete("/stages/"+first, nil), "cards")
			conflict(t, c.Delete("/pipelines/ventas", nil), "cards")
			c.wroteNothing()
			c.move(card, "contacto")
			c.remove("/stages/" + first)
			notFound(t, c.Get("/stages/"+first))
			has(t, `{"stage_id":null,"stage_name":"Nuevo","phase":"entrada","pipeline_id":"`+c.sales+`"}`, c.get("/cards/"+card+"/stage-history").JSON("0").Raw)
			c.wrote("card.move stage.delete", "card.moved")
		},
	})
}
