package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/enginetest"
	bus "github.com/nicetry/engines/services/bus-engine"
	hub "github.com/nicetry/engines/services/hub-engine"
)

type obj = map[string]any

// gateway stands between the hub and the bus, like an operator's reverse proxy.
type gateway struct {
	*httptest.Server
	// fault, if set, answers in the bus's place. It may pass the request on.
	fault atomic.Pointer[fault]
}

type fault func(w http.ResponseWriter, r *http.Request, bus http.Handler)

func newGateway(t *testing.T, busURL string) *gateway {
	target, err := url.Parse(busURL)
	require.NoError(t, err)
	transport := &http.Transport{}
	g, forward := &gateway{}, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport}
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fail := g.fault.Load(); fail != nil {
			(*fail)(w, r, forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		g.Close()
		transport.CloseIdleConnections()
	})
	return g
}

func (g *gateway) fail(with fault) { g.fault.Store(&with) }
func (g *gateway) mend()           { g.fault.Store(nil) }

func answering(status int, body string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

// linked is both real engines, with the tenant acme in each and the hub's key stored.
type linked struct {
	t        *testing.T
	bus, hub *enginetest.Service
	gateway  *gateway
	// acme calls the hub, and busAcme the bus.
	acme, busAcme enginetest.Client
	busKey        string // The tenant's own.
}

const linkPath = "/admin/tenants/acme/bus"

func newLinked(t *testing.T, busEnv enginetest.Env) *linked {
	l := &linked{t: t, bus: enginetest.Start(t, bus.Open, enginetest.Setup{Env: busEnv})}
	l.gateway = newGateway(t, l.bus.URL)
	l.hub = enginetest.Start(t, hub.Open, enginetest.Setup{Env: enginetest.Env{"BUS_URL": l.gateway.URL, "WEBHOOK_ALLOW_CIDRS": "127.0.0.1"}})
	l.busKey = l.bus.Admin.Post("/admin/tenants", obj{"slug": "acme"}).Text("apiKey")
	l.busAcme = l.bus.Tenant("acme", l.busKey)
	l.acme = l.hub.Tenant("acme", l.hub.Admin.Post("/admin/tenants", obj{"slug": "acme", "template": "generico"}).Text("apiKey")).
		With(auth.HeaderActor, "panel:ana")
	require.NoError(t, rest.Link(t.Context(), rest.Admin(l.hub.URL, enginetest.AdminKey), l.busAdmin(), "acme"))
	return l
}

func (l *linked) busAdmin() rest.Client { return rest.Admin(l.bus.URL, enginetest.AdminKey) }

// newKey rotates an engine's key in the bus.
func (l *linked) newKey(slug, engine string) string {
	return l.bus.Admin.Post("/admin/tenants/"+slug+"/engines/"+engine+"/key", nil).Text("apiKey")
}

func (l *linked) create(path string, body obj) string {
	l.t.Helper()
	return l.acme.Post(path, body).Expect(http.StatusCreated).Text("id")
}

// write creates companies, and returns the subjects of their events.
func (l *linked) write(count int) (subjects []string) {
	l.t.Helper()
	for range count {
		subjects = append(subjects, "company:"+l.create("/companies", obj{"name": "A"}))
	}
	return subjects
}

// await waits until the link's state has the values, which are given as a JSON object.
func (l *linked) await(values string) (state *enginetest.Response) {
	l.t.Helper()
	enginetest.Eventually(l.t, "the link has "+values, func() bool {
		state = l.hub.Admin.Get(linkPath)
		for name, value := range gjson.Parse(values).ForEach {
			if state.JSON(name.Str).Raw != value.Raw {
				return false
			}
		}
		return true
	})
	return state
}

// awaitError waits until sending has failed with those words.
func (l *linked) awaitError(words string) {
	l.t.Helper()
	enginetest.Eventually(l.t, "sending fails with "+words, func() bool {
		return strings.Contains(l.hub.Admin.Get(linkPath).Text("lastError"), words)
	})
}

// published waits for the queue to drain, and returns a field of each event in the bus, in order.
func (l *linked) published(field string) []string {
	l.t.Helper()
	l.await(`{"pending":0}`)
	return enginetest.Column(l.busAcme.All("/events?order=asc&limit=500"), field)
}

func TestOnlyTheHubsOwnKeyInThatTenantIsStored(t *testing.T) {
	t.Parallel()
	l := newLinked(t, nil)
	require.NoError(t, l.busAdmin().Register(t.Context(), "agents", rest.Registration{BaseURL: l.gateway.URL}))
	l.bus.Admin.Post("/admin/tenants", obj{"slug": "other"})
	before := l.await(`{"configured":true,"secretConfigured":false,"paused":false,"pausedAt":null,"pending":0,"parked":0}`)
	assert.True(t, l.hub.Admin.Get("/admin/tenants").JSON("0.bus").Bool())

	refused := func(admin enginetest.Client, key, cause string) {
		t.Helper()
		admin.Put(linkPath, obj{"apiKey": key}).Refused(http.StatusUnprocessableEntity, apierr.CodeValidation, cause)
	}
	for key, cause := range map[string]string{"a guess": "401", l.busKey: "the tenant itself", l.newKey("acme", "agents"): "agents", l.newKey("other", "hub"): "403"} {
		refused(l.hub.Admin, key, cause)
	}
	key := l.newKey("acme", "hub")
	refused(l.hub.Replica(enginetest.Env{"BUS_URL": ""}).Admin, key, "BUS_URL")
	l.gateway.fail(answering(http.StatusOK, "<html>"))
	refused(l.hub.Admin, key, "not the bus's")
	assert.Equal(t, before.Body, l.hub.Admin.Get(linkPath).Body, "the old key stays")

	// Deleting the key keeps the backlog for the next one, and queues nothing meanwhile.
	backlog := l.write(2)
	l.hub.Admin.Delete(linkPath, nil).Expect(http.StatusNoContent)
	l.write(1)
	l.await(`{"configured":false,"keyFingerprint":null,"pending":2}`)
	l.gateway.mend()
	stored := l.hub.Admin.Put(linkPath, obj{"apiKey": key}).Expect(http.StatusOK)
	assert.NotEqual(t, before.Text("keyFingerprint"), stored.Text("keyFingerprint"))
	assert.Equal(t, backlog, l.published("subject"))
	l.hub.AssertHidden(key)
}

func TestResealMovesTheHubToANewEncryptionKey(t *testing.T) {
	t.Parallel()
	l := newLinked(t, nil)
	hook := newWebhook(t)
	l.create("/subscriptions", obj{"url": hook.URL, "headers": obj{"A": "b"}})
	const next = "bmV4dC1rZXktbmV4dC1rZXktbmV4dC1rZXktbmV4dC0="
	l.hub.Stop()

	var output strings.Builder
	l.hub.Env["ENCRYPTION_KEY"] = next + "," + enginetest.EncryptionKey
	require.NoError(t, hub.Program.Run(t.Context(), []string{"reseal"}, l.hub.Env, &output))
	assert.Equal(t, "resealed 3 values\n", output.String())
	l.hub = l.hub.Replica(enginetest.Env{"ENCRYPTION_KEY": next})
	l.acme = l.acme.On(l.hub)
	assert.Equal(t, l.write(1), l.published("subject"))
	hook.await(1)
}
