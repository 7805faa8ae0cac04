package enginetest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/page"
)

// Contract is the v1 contract as tests. An engine describes one of its collections, and calls Run.
type Contract struct {
	// Start starts the engine with these further variables.
	Start func(t *testing.T, env Env) *Service
	// NewTenant creates a tenant and returns its key.
	NewTenant func(service *Service, slug string) string

	// Collection is a tenant's route where a POST adds one row and a GET lists the rows, newest first.
	Collection string
	// NewRow is the body of such a POST: an object, whose text is the given JSON string.
	NewRow func(text string) string
	// TextPath is where a listed row has that text.
	TextPath string
	// Created is the POST's status.
	Created int

	BodyLimit int
	// MissingTenant is the status for a valid key on a tenant that does not exist.
	MissingTenant int

	// Furnish, if set, lets mutated input reach existing rows. FurnishEnv is the further variables that it needs.
	Furnish    func(t *testing.T, service *Service) Samples
	FurnishEnv Env
}

// fixture is a running engine with the tenant acme.
type fixture struct {
	Contract
	*Service
	key  string
	acme Client
}

func (c Contract) start(t *testing.T, env Env) fixture {
	t.Helper()
	service := c.Start(t, env)
	key := c.NewTenant(service, "acme")
	return fixture{Contract: c, Service: service, key: key, acme: service.Tenant("acme", key)}
}

func (f fixture) row(text string) string { return f.NewRow(`"` + text + `"`) }

func (f fixture) add(text string) { f.acme.Post(f.Collection, f.row(text)).Expect(f.Created) }

func (f fixture) texts() []string { return Column(f.acme.All(f.Collection), f.TextPath) }

// Run runs every test of the contract, in parallel.
func (c Contract) Run(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"public routes":         c.publicRoutes,
		"request ids":           c.requestIDs,
		"bad bodies":            c.badBodies,
		"everyday input":        c.everydayInput,
		"pagination":            c.pagination,
		"credentials":           c.credentials,
		"access matrix":         c.accessMatrix,
		"rate limits":           c.rateLimits,
		"database outage":       c.databaseOutage,
		"idempotency":           c.idempotency,
		"idempotency in a race": c.idempotencyRace,
		"OpenAPI":               c.openAPI,
		"mutated input":         c.mutatedInput,
		"MCP":                   c.mcp,
		"MCP confinement":       c.mcpConfinement,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (c Contract) publicRoutes(t *testing.T) {
	f := c.start(t, nil)
	health := f.Public.Get("/health").Expect(http.StatusOK)
	assert.Equal(t, []string{"ok", "ok"}, health.Texts("[status,db]"))
	assert.NotEmpty(t, health.Text("engine"))
	assert.NotEmpty(t, health.Text("version"))

	f.Public.Do(http.MethodHead, "/health?nocache=1", nil).Expect(http.StatusOK)

	entries := f.Public.Get("/").Expect(http.StatusOK)
	assert.Contains(t, f.Public.Get(entries.Text("docs")).Expect(http.StatusOK).Body, "/docs/swagger-ui-bundle.js")
	f.Public.Get("/docs/swagger-ui-bundle.js").Expect(http.StatusOK)
	assert.Contains(t, f.Public.Get(entries.Text("llms")).Expect(http.StatusOK).Body, "`POST "+c.Collection+"`")

	assert.Equal(t, "[]", f.Public.Get("/no/such/route/at/all").Refused(http.StatusNotFound, apierr.CodeNotFound).JSON("details").Raw)
	f.acme.Get(c.Collection+"/x/y/z/w").Refused(http.StatusNotFound, apierr.CodeNotFound)
	f.acme.Put(c.Collection, nil).Refused(http.StatusMethodNotAllowed, apierr.CodeMethodNotAllowed, "POST")

	f.Public.Get("/metrics").Refused(http.StatusUnauthorized, apierr.CodeUnauthorized)
	assert.Contains(t, f.Admin.Get("/metrics").Expect(http.StatusOK).Body, "http_request_duration_seconds")
	f.Public.With("Authorization", "Bearer "+AdminKey).Get("/metrics").Expect(http.StatusOK)
}

func (c Contract) requestIDs(t *testing.T) {
	f := c.start(t, nil)
	refused := f.Public.With(auth.HeaderRequestID, "trace-1.a:b_c").Get("/acme" + c.Collection)
	assert.Equal(t, "trace-1.a:b_c", refused.Header.Get(auth.HeaderRequestID))
	assert.Equal(t, "trace-1.a:b_c", refused.Text("requestId"))
	Eventually(t, "the request is logged", func() bool { return strings.Contains(f.Logs(), `"requestId":"trace-1.a:b_c"`) })

	for _, invalid := range []string{"", "has space", "ñ", strings.Repeat("a", auth.MaxRequestIDLength+1)} {
		given := f.acme.With(auth.HeaderRequestID, invalid).Get(c.Collection).Expect(http.StatusOK).Header.Get(auth.HeaderRequestID)
		assert.True(t, auth.ValidRequestID(given), "%q was replaced by %q", invalid, given)
	}
}

func (c Contract) badBodies(t *testing.T) {
	f := c.start(t, nil)
	good := f.row("a")
	for _, body := range []string{`{`, `{"a":}`, good + good, good + "x", "{'a':1}", f.row(`\ud800`), f.row("\xff")} {
		f.acme.Post(c.Collection, body).Refused(http.StatusBadRequest, apierr.CodeInvalidJSON)
	}
	for _, body := range []string{
		``, `null`, `7`, `"text"`, f.row(`a\u0000b`), c.NewRow(`1e999`), c.NewRow(`{"a":1}`),
		c.NewRow(strings.Repeat("[", 100) + strings.Repeat("]", 100)),
	} {
		f.acme.Post(c.Collection, body).Refused(http.StatusBadRequest, apierr.CodeValidation)
	}
	unknown := f.acme.Post(c.Collection, `{"surprise":1,`+good[1:]).Refused(http.StatusBadRequest, apierr.CodeValidation, "surprise")
	assert.JSONEq(t, `["surprise"]`, unknown.JSON("details.0.path").Raw)
	f.acme.Get(c.Collection+"?surprise=1").Refused(http.StatusBadRequest, apierr.CodeValidation, "surprise", "limit")
	f.acme.OverMCP().Do(http.MethodGet, c.Collection, `{"limit":1}`).Refused(http.StatusBadRequest, apierr.CodeValidation, "query")
	f.acme.With(auth.HeaderActor, "a:\xff").Post(c.Collection, good).Refused(http.StatusBadRequest, apierr.CodeValidation, auth.HeaderActor)

	for _, contentType := range []string{"", "text/plain", "application/x-www-form-urlencoded"} {
		f.acme.With("Content-Type", contentType).Post(c.Collection, good).
			Refused(http.StatusUnsupportedMediaType, apierr.CodeUnsupportedMediaType)
	}
	atLimit := good + strings.Repeat(" ", c.BodyLimit-len(good))
	chunked := func(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }
	f.acme.Post(c.Collection, atLimit+" ").Refused(http.StatusRequestEntityTooLarge, apierr.CodePayloadTooLarge)
	f.acme.Post(c.Collection, chunked(atLimit+" ")).Refused(http.StatusRequestEntityTooLarge, apierr.CodePayloadTooLarge)
	assert.Empty(t, f.texts(), "a refusal stores nothing")

	f.acme.Post(c.Collection, atLimit).Expect(c.Created)
	f.acme.Post(c.Collection, chunked(atLimit)).Expect(c.Created)
}

func (c Contract) everydayInput(t *testing.T) {
	f := c.start(t, nil)
	const text = `O'Brien <b>ñ😀</b> %s; --`
	f.acme.With("Content-Type", "Application/JSON; charset=utf-8").Post(c.Collection, f.row(text)).Expect(c.Created)
	f.acme.Post(c.Collection, "\uFEFF\r\n"+f.row(text)+"\r\n").Expect(c.Created)
	created := f.acme.Post(c.Collection+"/", f.row(text)).Expect(c.Created)
	assert.Equal(t, "no-store", created.Header.Get("Cache-Control"))
	assert.Equal(t, []string{text, text, text}, f.texts())
	assert.Len(t, f.acme.Get(c.Collection+"?limit=&cursor=").Expect(http.StatusOK).Rows(), 3, "a blank parameter is an absent one")
}

func (c Contract) pagination(t *testing.T) {
	f := c.start(t, nil)
	assert.Equal(t, "[]", f.acme.Get(c.Collection).Expect(http.StatusOK).Body)
	var newestFirst []string
	for i := range 102 {
		f.add(fmt.Sprint("row", i))
		newestFirst = append([]string{fmt.Sprint("row", i)}, newestFirst...)
	}

	first := f.acme.Get(c.Collection).Expect(http.StatusOK)
	assert.Len(t, first.Rows(), 100)
	assert.Equal(t, newestFirst, Column(f.acme.All(c.Collection+"?limit=17"), c.TextPath))
	assert.Empty(t, f.acme.Get(c.Collection+"?limit=102").Header.Get(page.NextCursorHeader), "a full last page has no cursor")

	cursor := first.Header.Get(page.NextCursorHeader)
	for _, query := range []string{"limit=0", "limit=501", "limit=x", "limit=1&limit=2", "cursor=x", "cursor=" + cursor[:len(cursor)-2]} {
		name, _, _ := strings.Cut(query, "=")
		f.acme.Get(c.Collection+"?"+query).Refused(http.StatusBadRequest, apierr.CodeValidation, name)
	}
}

func (c Contract) databaseOutage(t *testing.T) {
	proxy := NewProxy(t, Database(t))
	f := c.start(t, Env{"DATABASE_URL": proxy.URL})
	f.add("before")

	proxy.Cut()
	assert.Equal(t, "unavailable", f.Public.Get("/health").Expect(http.StatusServiceUnavailable).Text("db"))
	f.acme.Post(c.Collection, f.row("during")).Refused(http.StatusServiceUnavailable, apierr.CodeUnavailable)
	f.Tenant("acme", "never-seen").Get(c.Collection).Refused(http.StatusServiceUnavailable, apierr.CodeUnavailable)

	proxy.Restore()
	Eventually(t, "the engine has dropped its dead connections", func() bool {
		return f.acme.Post(c.Collection, f.row("after")).Status == c.Created
	})
	Eventually(t, "reads work too", func() bool { return f.acme.Get(c.Collection).Status == http.StatusOK })
}
