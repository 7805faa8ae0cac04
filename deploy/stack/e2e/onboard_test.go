package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/event"
	_ "github.com/nicetry/engines/services/hub-engine" // So that a change to the hub discards this test's cached result.
)

// The two binaries share a database, as in compose.yaml, and the operator's script joins them. A
// third engine, written on busclient alone, then hears of a contact and reads it with a token.
func TestAnOnboardedTenantsWriteReachesAThirdEngineWhichReadsItBack(t *testing.T) {
	t.Parallel()
	databaseURL := enginetest.Database(t)
	bus := start(t, "bus-engine", databaseURL)
	hub := start(t, "hub-engine", databaseURL, "BUS_URL="+bus.URL)
	onboard := func(tenant string) (string, error) {
		script := exec.CommandContext(t.Context(), "../../onboard", tenant)
		script.Env = []string{
			"PATH=" + os.Getenv("PATH"), "BUS_URL=" + bus.URL, "HUB_URL=" + hub.URL,
			"BUS_ADMIN_API_KEY=" + bus.Admin.Key, "HUB_ADMIN_API_KEY=" + hub.Admin.Key,
		}
		output, err := script.CombinedOutput()
		return string(output), err
	}

	output, err := onboard("acme")
	require.NoError(t, err, output)
	keys := regexp.MustCompile(`on the bus: (\S+)\n.*on the hub: (\S+)\n`).FindStringSubmatch(output)
	require.NotNil(t, keys, output)
	output, err = onboard("acme")
	require.NoError(t, err, output)
	assert.Contains(t, output, "on the hub: issued earlier")
	require.NoError(t, rest.Tenant(bus.URL, "acme", keys[1]).Get(t.Context(), "/whoami", nil))
	output, err = onboard("admin")
	require.Error(t, err)
	assert.Contains(t, output, "must not be the name of a route")

	routes, delivered := http.NewServeMux(), make(chan event.Envelope, 10)
	agents := httptest.NewServer(routes)
	t.Cleanup(agents.Close)
	require.NoError(t, bus.Admin.Register(t.Context(), "agents", rest.Registration{BaseURL: agents.URL}))
	issued, err := bus.Admin.Provision(t.Context(), "acme", rest.Plan{
		Engines:       []string{"agents"},
		Grants:        []rest.Grant{{Caller: "agents", Target: "hub", Scopes: []string{"contacts:read"}}},
		Subscriptions: []rest.Subscription{{Consumer: "agents", Types: []string{"hub.*"}}},
	})
	require.NoError(t, err)
	routes.Handle("POST /{tenant}/inbound", forwardTo(delivered, issued.Secrets["agents"]))

	created := enginetest.NewClient(t, hub.URL).With("X-Engine-Key", keys[2]).With("X-Actor", "panel:ana").
		With("X-Request-Id", "req-7").Post("/acme/contacts", `{"name":"Ana Pérez"}`).Expect(201)
	heard := receive(t, delivered)
	assert.Equal(t, "hub.contact.created contact:"+created.Text("id")+" panel:ana req-7",
		fmt.Sprint(heard.Type, " ", heard.Subject, " ", heard.Actor, " ", heard.RequestID))

	viaToken := busclient.Client{URL: bus.URL, Tenant: "acme", Key: issued.EngineKeys["agents"]}.Engine("hub")
	assert.JSONEq(t, created.Body, read(t, viaToken, "/contacts/"+created.Text("id")))
	beyondTheGrant, err := viaToken.Get("/cards")
	require.NoError(t, err)
	defer beyondTheGrant.Body.Close()
	assert.Equal(t, http.StatusForbidden, beyondTheGrant.StatusCode)
}
