package api_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/wire"
	hub "github.com/nicetry/engines/services/hub-engine"
)

const (
	actor = "panel:ana@example.com"
	// nothing is an id that names no row.
	nothing = "00000000-0000-4000-8000-000000000000"
)

type (
	// obj is a request's body.
	obj      = map[string]any
	response = enginetest.Response
)

func start(t *testing.T, env enginetest.Env) *enginetest.Service {
	t.Helper()
	return enginetest.Start(t, hub.Open, enginetest.Setup{Env: env})
}

// scenarios runs each test in parallel on one hub, with a tenant of its own.
func scenarios(t *testing.T, tests map[string]func(t *testing.T, c *tenant)) {
	t.Parallel()
	service := start(t, nil)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTenant(t, service).queueing())
		})
	}
}

// tenant is a client of a tenant that has the pipeline "ventas", of the template generico.
type tenant struct {
	enginetest.Client
	t             *testing.T
	hub           *enginetest.Service
	admin         enginetest.Client
	id, slug, key string
	sales         string // The pipeline's id.

	seenChanges  map[string]bool
	seenPosition int
}

var tenants atomic.Int64

func newTenant(t *testing.T, service *enginetest.Service) *tenant {
	t.Helper()
	c := &tenant{t: t, hub: service, admin: service.Admin.For(t), slug: fmt.Sprint("tenant-", tenants.Add(1))}
	created := c.admin.Post("/admin/tenants", obj{"slug": c.slug, "template": "generico"}).Expect(http.StatusCreated)
	c.id, c.key = created.Text("id"), created.Text("api_key")
	c.Client = service.Tenant(c.slug, c.key).For(t).With(auth.HeaderActor, actor)
	c.sales = c.get("/pipelines/ventas").Text("id")
	return c
}

// queueing links the tenant to a bus that is not there, so that its events stay in the outbox to be counted.
func (c *tenant) queueing() *tenant {
	c.hub.Exec(`WITH link AS (INSERT INTO outbox_links (tenant_id, slug, sealed_key, fingerprint) VALUES ($1, $2, $3, ''))
		UPDATE tenants SET config_version = config_version + 1 WHERE id = $1`, c.id, c.slug, c.hub.Engine.Keyring.Seal([]byte("key")))
	c.mark()
	return c
}

// old is the client of the routes without a tenant.
func (c *tenant) old() enginetest.Client {
	return c.hub.Public.For(c.t).With(auth.HeaderEngineKey, c.key)
}

func (c *tenant) get(path string) *response {
	c.t.Helper()
	return c.Get(path).Expect(http.StatusOK)
}

func (c *tenant) create(path string, body any) *response {
	c.t.Helper()
	return c.Post(path, body).Expect(http.StatusCreated)
}

func (c *tenant) add(path string, body any) (id string) {
	c.t.Helper()
	return c.create(path, body).Text("id")
}

func (c *tenant) do(path string, body any) *response {
	c.t.Helper()
	return c.Post(path, body).Expect(http.StatusOK)
}

func (c *tenant) patch(path string, body any) *response {
	c.t.Helper()
	return c.Patch(path, body).Expect(http.StatusOK)
}

func (c *tenant) remove(path string) {
	c.t.Helper()
	c.Delete(path, nil).Expect(http.StatusNoContent)
}

func (c *tenant) column(path, field string) []string {
	c.t.Helper()
	return enginetest.Column(c.All(path), field)
}

func (c *tenant) contact() (id string) {
	c.t.Helper()
	return c.add("/contacts", obj{"name": "Ana"})
}

// deal creates a card in ventas, with a new contact unless the fields name one.
func (c *tenant) deal(fields obj) (id string) {
	c.t.Helper()
	body := with(obj{"pipeline_id": c.sales, "title": "Deal"}, fields)
	if body["contact_id"] == nil {
		body["contact_id"] = c.contact()
	}
	return c.add("/cards", body)
}

func (c *tenant) taskBoard() (id string) {
	c.t.Helper()
	return c.add("/pipelines/from-template", obj{"template": "tareas"})
}

func (c *tenant) stage(slug string) (id string) {
	c.t.Helper()
	return c.get("/pipelines/ventas").Text(`stages.#(slug=="` + slug + `").id`)
}

func (c *tenant) move(card, phase string) *response {
	c.t.Helper()
	return c.do("/cards/"+card+"/move", obj{"phase": phase})
}

func with(base, more obj) obj {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

// number is a JSON number with exactly these digits.
func number(digits string) wire.Decimal { return wire.Decimal(digits) }

// mark returns what has been written since the last mark, oldest first: history as entity.action, and events.
func (c *tenant) mark() (history, events []string) {
	c.t.Helper()
	if c.seenChanges == nil {
		c.seenChanges = map[string]bool{}
	}
	for _, change := range c.All("/changes?limit=500&select=entity,action") {
		if id := change.Get("id").Str; !c.seenChanges[id] {
			c.seenChanges[id] = true
			history = append([]string{change.Get("entity").Str + "." + change.Get("action").Str}, history...)
		}
	}
	queued := c.queued()
	for _, envelope := range queued[c.seenPosition:] {
		events = append(events, strings.TrimPrefix(envelope.Get("type").Str, "hub."))
	}
	c.seenPosition = len(queued)
	return history, events
}

func (c *tenant) queued() []gjson.Result {
	c.t.Helper()
	var envelopes string
	assert.NoError(c.t, c.hub.Engine.DB.QueryRow(c.t.Context(),
		`SELECT coalesce(json_agg(envelope::json ORDER BY position), '[]')::text FROM outbox_events WHERE tenant_id = $1`, c.id).Scan(&envelopes))
	return gjson.Parse(envelopes).Array()
}

// wrote checks the history entries and the events since the last mark.
func (c *tenant) wrote(history, events string) {
	c.t.Helper()
	gotHistory, gotEvents := c.mark()
	assert.Equal(c.t, history, strings.Join(gotHistory, " "), "history")
	assert.Equal(c.t, events, strings.Join(gotEvents, " "), "events")
}

func (c *tenant) wroteNothing() {
	c.t.Helper()
	c.wrote("", "")
}

// invalid checks for a 400 whose first detail is about the field, and that mentions the words.
func invalid(t *testing.T, r *response, field string, mentions ...string) {
	t.Helper()
	r.Refused(http.StatusBadRequest, apierr.CodeValidation, mentions...)
	assert.Equal(t, field, strings.Join(r.Texts("details.0.path"), "."), r.Body)
}

func conflict(t *testing.T, r *response, mentions ...string) *response {
	t.Helper()
	return r.Refused(http.StatusConflict, apierr.CodeConflict, mentions...)
}

func notFound(t *testing.T, r *response) {
	t.Helper()
	r.Refused(http.StatusNotFound, apierr.CodeNotFound)
}

// has checks the members of a JSON object against those of the expected one, and ignores the rest.
func has(t *testing.T, expected, actual string) {
	t.Helper()
	assert.True(t, gjson.Valid(expected), expected)
	for name, value := range gjson.Parse(expected).ForEach {
		assert.JSONEq(t, value.Raw, gjson.Get(actual, name.Str).Raw, "%s in %s", name.Str, actual)
	}
}

// together runs count calls at once, and returns their answers in order.
func together(count int, call func(i int) *response) []*response {
	answers, ready := make([]*response, count), make(chan struct{})
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() {
			<-ready
			answers[i] = call(i)
		})
	}
	close(ready)
	calls.Wait()
	return answers
}

func statuses(answers []*response) map[int]int {
	counts := map[int]int{}
	for _, answer := range answers {
		counts[answer.Status]++
	}
	return counts
}
