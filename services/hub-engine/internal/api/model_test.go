package api_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/enginetest"
)

// model is every row that the history says exists: its fields' JSON, by entity and id.
type model map[string]map[string]map[string]string

// fold applies the whole history, oldest first, and checks that each step starts where the last one ended.
func (c *tenant) fold() model {
	rows := model{}
	for _, change := range slices.Backward(c.All("/changes?limit=500")) {
		entity, id, action := change.Get("entity").Str, change.Get("entity_id").Str, change.Get("action").Str
		if rows[entity] == nil {
			rows[entity] = map[string]map[string]string{}
		}
		row, exists := rows[entity][id]
		assert.Equal(c.t, action != "create", exists, change.Raw)
		if !exists {
			row = map[string]string{"id": change.Get("entity_id").Raw}
			rows[entity][id] = row
		}
		for field, step := range change.Get("diff").ForEach {
			assert.JSONEq(c.t, orNull(row[field.Str]), step.Get("from").Raw, "%s in %s", field.Str, change.Raw)
			row[field.Str] = step.Get("to").Raw
		}
		if row["updated_at"] = change.Get("created_at").Raw; action == "delete" {
			delete(rows[entity], id)
		}
	}
	return rows
}

func orNull(text string) string {
	if text == "" {
		return "null"
	}
	return text
}

// notInHistory is the fields that a history entry carries itself, or that come from other rows.
var notInHistory = map[string]string{"": "created_at created_by updated_by", "card": "kind stage_name phase outcome", "pipeline": "stages card_fields card_label"}

// assertHistoryIsComplete checks that folding the history gives every row of the tenant, and no other.
func (c *tenant) assertHistoryIsComplete() {
	c.t.Helper()
	folded, actual := c.fold(), map[string][]gjson.Result{}
	for entity, path := range map[string]string{
		"card": "/cards", "contact": "/contacts", "company": "/companies", "user": "/users", "entry": "/entries",
		"appointment": "/appointments", "kind": "/kinds", "pipeline": "/pipelines",
	} {
		actual[entity] = c.All(path)
	}
	actual["stage"] = c.get("/pipelines").JSON("#.stages|@flatten").Array()
	for entity, rows := range actual {
		assert.ElementsMatch(c.t, enginetest.Column(rows, "id"), slices.Collect(maps.Keys(folded[entity])), entity)
		derived := strings.Fields(notInHistory[""] + " " + notInHistory[entity])
		for _, row := range rows {
			for field, value := range row.ForEach {
				if !slices.Contains(derived, field.Str) {
					assert.JSONEq(c.t, value.Raw, orNull(folded[entity][row.Get("id").Str][field.Str]), "%s of %s", field.Str, row.Raw)
				}
			}
		}
	}
	assert.Len(c.t, folded["card_link"], c.hub.Count("SELECT count(*) FROM card_links WHERE tenant_id = $1", c.id))
	assert.Len(c.t, c.queued(), c.hub.Count(
		"SELECT count(*) FROM changes WHERE tenant_id = $1 AND entity NOT IN ('kind', 'pipeline', 'stage', 'user')", c.id), "one event for each change")
}

// randomWrites has a line for each write: its method, its path, and its body. {x} is the id of some row made by a
// POST to a path that ends in x, and {n} is a digit.
var randomWrites = strings.Split(`POST /contacts {"name":"C{n}","phone":"11 2345 678{n}","company_id":"{companies}"}
POST /contacts {"email":"{n}@example.com","identities":[{"channel":"whatsapp","external_id":"{n}{n}"}]}
POST /contacts/find-or-create {"identity":{"channel":"whatsapp","external_id":"{n}{n}"},"defaults":{"phone":"11 2345 678{n}"},"match_phone":true}
POST /contacts/bulk {"on_match":"update","items":[{"email":"{n}@example.com","tags":["t{n}"]},{"phone":"11 2345 678{n}","name":"B{n}"}]}
POST /contacts/{contacts}/identities {"channel":"instagram","external_id":"{n}"}
POST /contacts/{contacts}/merge {"source_id":"{contacts}"}
PATCH /contacts/{contacts} {"notes":"n{n}","company_id":null}
DELETE /contacts/{contacts}
POST /companies {"name":"F{n}"}
DELETE /companies/{companies}
POST /users {"name":"U{n}"}
PATCH /users/{users} {"external_refs":[{"system":"ops","external_id":"{n}"}]}
DELETE /users/{users}
POST /cards {"pipeline_id":"ventas","title":"D{n}","contact_id":"{contacts}","amount":{n}.50}
POST /cards {"pipeline_id":"tareas","title":"T{n}","contact_id":"{contacts}","due_date":"2030-01-1{n}"}
POST /cards/find-or-create {"pipeline_id":"ventas","title":"O{n}","contact_id":"{contacts}"}
PATCH /cards/{cards} {"owner_id":"{users}","tags":["t{n}"],"contact_id":"{contacts}"}
PATCH /cards/{cards} {"fields":{"m2":{n},"zona":"sur"},"qualification":{"result":"pendiente","criteria":[{n}]}}
POST /cards/{cards}/move {"phase":"perdido","lost_reason_code":"precio"}
POST /cards/{cards}/move {"stage_id":"{stages}"}
POST /cards/{cards}/links {"card_id":"{cards}"}
DELETE /cards/{cards}
POST /entries {"type":"call","card_id":"{cards}","contact_id":"{contacts}","occurred_at":"202{n}-01-01"}
POST /entries {"type":"note","contact_id":"{contacts}"}
PATCH /entries/{entries} {"card_id":"{cards}","occurred_at":"202{n}-06-01"}
DELETE /entries/{entries}
POST /appointments {"card_id":"{cards}","type":"visita","scheduled_at":"202{n}-01-01","owner_id":"{users}"}
POST /appointments/{appointments}/reschedule {"scheduled_at":"203{n}-01-01"}
POST /appointments/{appointments}/complete {"outcome":{"result":"seguimiento"}}
POST /pipelines/ventas/stages {"name":"S{n}","position":{n}}
PATCH /stages/{stages} {"position":{n},"phase":"frio"}
DELETE /stages/{stages}
PATCH /kinds/deal {"label":{"singular":"K{n}"}}`, "\n")

func TestFoldingTheHistoryGivesEveryRow(t *testing.T) {
	t.Parallel()
	service := start(t, nil)
	replica := service.Replica(nil)
	c := newTenant(t, service).queueing()
	c.taskBoard()
	c.patch("/kinds/deal", everyType)

	var mu sync.Mutex
	made, succeeded := map[string][]string{}, map[string]bool{}
	placeholder := regexp.MustCompile(`\{[a-z]+\}`)
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		writers.Go(func() {
			random, client := rand.New(rand.NewPCG(seed, 7)), c.On([]*enginetest.Service{service, replica}[seed%2])
			for range 300 {
				write := randomWrites[random.IntN(len(randomWrites))]
				mu.Lock()
				parts := strings.SplitN(placeholder.ReplaceAllStringFunc(write, func(name string) string {
					if name == "{n}" {
						return fmt.Sprint(random.IntN(10))
					}
					// The newest few rows are chosen, so that the writers meet.
					ids := append([]string{nothing}, made[strings.Trim(name, "{}")]...)
					return ids[len(ids)-1-random.IntN(min(len(ids), 5))]
				})+" ", " ", 3)
				mu.Unlock()

				answer := client.With("X-Actor", fmt.Sprint("user:", seed)).Do(parts[0], parts[1], parts[2])
				assert.Less(t, answer.Status, 500, "%s answered %s", parts, answer.Body)
				mu.Lock()
				if succeeded[write] = succeeded[write] || answer.Status < 300; answer.Status == 201 {
					made[path.Base(parts[1])] = append(made[path.Base(parts[1])], answer.Text("id"))
				}
				mu.Unlock()
			}
		})
	}
	writers.Wait()

	maps.DeleteFunc(succeeded, func(_ string, ok bool) bool { return !ok })
	assert.Greater(t, len(succeeded), len(randomWrites)*3/4, "most sorts of write have taken effect")
	c.assertHistoryIsComplete()
}
