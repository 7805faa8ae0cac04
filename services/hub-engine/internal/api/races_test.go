package api_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/enginetest"
)

const rounds = 8

// race sends two requests at once, and checks that their statuses are one of the pairs.
func race(t *testing.T, first, second func() *response, pairs ...[2]int) (a, b *response) {
	t.Helper()
	answers := together(2, func(i int) *response { return []func() *response{first, second}[i]() })
	assert.Contains(t, pairs, [2]int{answers[0].Status, answers[1].Status}, "%s\n%s", answers[0].Body, answers[1].Body)
	return answers[0], answers[1]
}

func TestRaces(t *testing.T) {
	t.Parallel()
	service := start(t, nil)
	replica := service.Replica(nil)
	for name, test := range map[string]func(*testing.T, *tenant, enginetest.Client){
		"creates and reads that share a query keep their own callers and faults": func(t *testing.T, c *tenant, _ enginetest.Client) {
			deal := obj{"pipeline_id": c.sales, "contact_id": c.contact()}
			c.mark()
			faults := map[int]string{3: "owner_id", 4: "stage_id"} // The schema finds the first, and the layout the second.
			created := together(100, func(i int) *response {
				body := with(deal, obj{"title": fmt.Sprint(i)})
				if field := faults[i%50]; field != "" {
					body[field] = nothing
				}
				return c.With("X-Actor", fmt.Sprint("user:", i)).With("X-Request-Id", fmt.Sprint(i)).Post("/cards", body)
			})
			read := together(100, func(i int) *response { return c.Get("/cards/" + cmp.Or(created[i].Text("id"), nothing)) })
			for i, card := range created {
				if field := faults[i%50]; field != "" {
					invalid(t, card, field)
					notFound(t, read[i])
					continue
				}
				assert.Equal(t, card.Body, read[i].Body)
				has(t, fmt.Sprintf(`{"title":"%d","created_by":"user:%[1]d"}`, i), card.Body)
				has(t, fmt.Sprintf(`{"actor":"user:%d","request_id":"%[1]d"}`, i), c.get("/changes?entity_id="+card.Text("id")).JSON("0").Raw)
			}
			c.wrote(strings.TrimSpace(strings.Repeat("card.create ", 96)), strings.TrimSpace(strings.Repeat("card.created ", 96)))
			for _, event := range c.queued()[1:] {
				assert.Equal(t, "user:"+event.Get("requestId").Str, event.Get("actor").Str)
			}
			assert.Len(t, c.All("/cards/stage-transitions"), 96)
		},
		"moves chain": func(t *testing.T, c *tenant, other enginetest.Client) {
			id, stages := c.deal(nil), c.column("/pipelines/ventas/stages", "id")
			assert.Equal(t, map[int]int{200: 30}, statuses(together(30, func(i int) *response {
				return []enginetest.Client{c.Client, other}[i%2].Post("/cards/"+id+"/move", obj{"stage_id": stages[i%len(stages)]})
			})))
			history, moves := c.All("/cards/"+id+"/stage-history"), c.queued()[2:]
			assert.Len(t, moves, len(history)-1)
			for i, move := range moves {
				assert.Equal(t, []string{history[i].Get("stage_id").Str, history[i+1].Get("stage_id").Str},
					enginetest.Column(move.Get("data.[fromStageId,toStageId]").Array(), "@this"))
				assert.True(t, history[i+1].Get("entered_at").Time().After(history[i].Get("entered_at").Time()))
			}
			c.assertHistoryIsComplete()
		},
		"patches lose nothing": func(t *testing.T, c *tenant, other enginetest.Client) {
			var schema []obj
			patches := []obj{{"title": "T"}, {"notes": "N"}, {"amount": 1}, {"interest": "I"}, {"tags": []string{"t"}}}
			for i := range 15 {
				schema = append(schema, obj{"key": fmt.Sprint("k", i), "type": "number"})
				patches = append(patches, obj{"fields": obj{fmt.Sprint("k", i): i}})
			}
			c.patch("/kinds/deal", obj{"field_schema": schema})
			id := c.deal(nil)
			assert.Equal(t, map[int]int{200: len(patches)}, statuses(together(len(patches), func(i int) *response {
				return []enginetest.Client{c.Client, other}[i%2].Patch("/cards/"+id, patches[i])
			})))
			card := c.get("/cards/" + id)
			has(t, `{"title":"T","notes":"N","amount":1,"interest":"I","tags":["t"]}`, card.Body)
			assert.Len(t, card.JSON("fields").Map(), len(schema))
			c.assertHistoryIsComplete()
		},
		"an appointment ends once": func(t *testing.T, c *tenant, other enginetest.Client) {
			for range rounds {
				card := c.deal(nil)
				path := c.appointment(card, nil)
				answers := together(3, func(i int) *response {
					return other.Post(path+[]string{"/complete", "/cancel", "/reschedule"}[i], []obj{wentWell, {}, {"scheduled_at": "2031-01-01"}}[i])
				})
				assert.Equal(t, map[int]int{200: 1, 409: 1}, statuses(answers[:2]))
				assert.Equal(t, c.get(path).Text("status") == "realizada", len(c.All("/cards/"+card+"/entries")) == 1)
				assert.Contains(t, []string{"realizada", "cancelada"}, c.get(path).Text("status"))
			}
		},
		"deleting a contact against a new deal": func(t *testing.T, c *tenant, other enginetest.Client) {
			for range rounds {
				contact := c.contact()
				race(t, func() *response { return c.Delete("/contacts/"+contact, nil) },
					func() *response {
						return other.Post("/cards", obj{"pipeline_id": c.sales, "title": "T", "contact_id": contact})
					},
					[2]int{204, 400}, [2]int{409, 201})
			}
			assert.NotContains(t, c.column("/cards", "contact_id"), "")
		},
		"deleting a card against what refers to it": func(t *testing.T, c *tenant, other enginetest.Client) {
			anchor := c.deal(nil)
			for i := range rounds {
				card := c.deal(nil)
				path := []string{"/entries", "/cards/" + anchor + "/links"}[i%2]
				body := []obj{{"type": "note", "card_id": card}, {"card_id": card}}[i%2]
				race(t, func() *response { return c.Delete("/cards/"+card, nil) }, func() *response { return other.Post(path, body) },
					[2]int{204, 400}, [2]int{204, 201})
				assert.Empty(t, c.All(path))
			}
		},
		"deleting a stage against a move": func(t *testing.T, c *tenant, other enginetest.Client) {
			card := c.deal(nil)
			for range rounds {
				stage := c.add("/pipelines/ventas/stages", obj{"name": "S"})
				race(t, func() *response { return c.Delete("/stages/"+stage, nil) },
					func() *response { return other.Post("/cards/"+card+"/move", obj{"stage_id": stage}) },
					[2]int{204, 400}, [2]int{409, 200})
			}
		},
		"removing an option against its use": func(t *testing.T, c *tenant, other enginetest.Client) {
			options := func(values ...string) obj {
				return obj{"field_schema": []obj{{"key": "z", "type": "enum", "options": values}}}
			}
			path := "/cards/" + c.deal(nil)
			for range rounds {
				c.patch("/kinds/deal", options("a", "b"))
				other.Patch(path, obj{"fields": obj{"z": "a"}}).Expect(http.StatusOK) // It has the layout with b cached now.
				race(t, func() *response { return c.Patch("/kinds/deal", options("a")) },
					func() *response { return other.Patch(path, obj{"fields": obj{"z": "b"}}) },
					[2]int{200, 400}, [2]int{409, 200})
			}
		},
		"a stale cache neither admits nor refuses": func(t *testing.T, c *tenant, other enginetest.Client) {
			deal := obj{"pipeline_id": c.sales, "title": "T", "contact_id": c.contact()}
			other.Post("/cards", deal).Expect(201)
			c.patch("/kinds/deal", obj{"field_schema": []obj{{"key": "k", "type": "bool", "required": true}}})
			invalid(t, other.With("Idempotency-Key", "k").Post("/cards", deal), "fields.k")
			task := c.add("/cards", obj{"pipeline_id": c.taskBoard(), "title": "T"})
			has(t, `{"kind":"task"}`, other.Get("/cards/"+task).Body)
			other.Post("/cards", obj{"pipeline_id": c.taskBoard(), "title": "T"}).Expect(201)
		},
		"finding or creating against a create and a merge": func(t *testing.T, c *tenant, other enginetest.Client) {
			for i := range rounds {
				identity, phone := whatsapp(fmt.Sprint(i)), fmt.Sprint("11 2345 678", i)
				race(t, func() *response { return c.Post("/contacts/find-or-create", obj{"identity": identity}) },
					func() *response { return other.Post("/contacts", obj{"identities": []obj{identity}}) },
					[2]int{201, 409}, [2]int{200, 201})

				kept, source := c.contact(), c.add("/contacts", obj{"phone": phone})
				race(t, func() *response { return c.Post("/contacts/"+kept+"/merge", obj{"source_id": source}) },
					func() *response {
						return other.Post("/contacts/find-or-create", obj{"identity": whatsapp(phone), "defaults": obj{"phone": phone}, "match_phone": true})
					}, [2]int{200, 200})
			}
		},
		"a merge loses no concurrent write": func(t *testing.T, c *tenant, other enginetest.Client) {
			for i := range rounds {
				kept, source := c.contact(), c.contact()
				answers := together(5, func(n int) *response {
					return []func() *response{
						func() *response { return c.Post("/contacts/"+kept+"/merge", obj{"source_id": source}) },
						func() *response {
							return other.Post("/cards", obj{"pipeline_id": c.sales, "title": "T", "contact_id": source})
						},
						func() *response { return other.Post("/entries", obj{"type": "note", "contact_id": source}) },
						func() *response { return other.Post("/contacts/"+source+"/identities", whatsapp(fmt.Sprint(i))) },
						func() *response { return other.Patch("/contacts/"+kept, obj{"notes": "kept"}) },
					}[n]()
				})
				answers[0].Expect(200)
				for n, path := range []string{"/cards?contact_id=" + kept, "/entries?contact_id=" + kept, "/contacts/" + kept + "/identities"} {
					assert.Contains(t, []int{201, 400, 404}, answers[n+1].Status)
					assert.Equal(t, answers[n+1].Status == 201, len(c.All(path)) == 1, path)
				}
				has(t, `{"notes":"kept"}`, c.get("/contacts/"+kept).Body)
			}
			c.assertHistoryIsComplete()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newTenant(t, service).queueing()
			test(t, c, c.On(replica))
		})
	}
}

// A write that waits for a contact must not hold its card, which a merge or a delete of that contact needs next.
func TestAContactIsLockedBeforeItsCards(t *testing.T) {
	t.Parallel()
	c := newTenant(t, start(t, nil))
	ids := c.furnish()
	for _, write := range []func() *response{
		func() *response { return c.Post("/appointments/"+ids["appointments"]+"/complete", wentWell) },
		func() *response {
			return c.Post("/entries", obj{"type": "note", "card_id": ids["cards"], "contact_id": ids["contacts"]})
		},
		func() *response {
			return c.Patch("/entries/"+ids["entries"], obj{"contact_id": ids["contacts"], "title": "T"})
		},
		func() *response {
			return c.Patch("/cards/"+ids["cards"], obj{"contact_id": ids["contacts"], "title": "T"})
		},
	} {
		answered := make(chan *response, 1)
		assert.NoError(t, c.hub.Engine.DB.Tx(t.Context(), func(ctx context.Context) error {
			var one int
			if err := c.hub.Engine.DB.QueryRow(ctx, "SELECT 1 FROM contacts WHERE id = $1 FOR UPDATE", ids["contacts"]).Scan(&one); err != nil {
				return err
			}
			go func() { answered <- write() }()
			enginetest.Eventually(t, "the write waits", func() bool {
				return c.hub.Count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
			})
			return c.hub.Engine.DB.QueryRow(ctx, "SELECT 1 FROM cards WHERE id = $1 FOR UPDATE NOWAIT", ids["cards"]).Scan(&one)
		}))
		assert.Less(t, (<-answered).Status, 300)
	}
}
