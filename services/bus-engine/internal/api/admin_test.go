package api_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/secret"
	bus "github.com/nicetry/engines/services/bus-engine"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

func TestTheRegistry(t *testing.T) {
	b, acme := start(t)
	const ops, grant = "/admin/engines/ops", "/admin/tenants/acme/grants/agents/ops"
	created := b.Admin.Put(ops, `{"baseUrl":" https://ops.example/v1/ ","scopes":["roles:read","roles:write","roles:read"]}`).Expect(http.StatusCreated)
	assert.JSONEq(t, `["https://ops.example/v1",["roles:read","roles:write"]]`, created.JSON("[baseUrl,scopes]").Raw)
	assert.Len(t, b.Admin.Put(ops, `{"baseUrl":"http://10.0.0.7:8080"}`).Expect(http.StatusOK).Texts("scopes"), 2)
	for _, url := range []string{"", "ops.example", "ftp://ops.example", "https://", "https://a:b@ops.example", "https://ops.example?", "https://ops.example#a", "http://a:70000"} {
		invalid(b.Admin.Put(ops, `{"baseUrl":"`+url+`"}`), "baseUrl")
	}
	invalid(b.Admin.Put("/admin/engines/Ops", `{"baseUrl":"https://ops.example"}`), "lower-case")

	missing(b.Admin.Put(grant, `{"scopes":[]}`), "agents")
	agents := acme.Subscribe("agents", bustest.Everything)
	assert.Equal(t, []string{"agents", "ops"}, b.Admin.Get("/admin/engines").Texts("#.name"))
	invalid(b.Admin.Put(grant, `{"scopes":["roles:read","roles:burn"]}`), "scopes[1]", "roles:burn", "roles:write")
	missing(b.Admin.Put("/admin/tenants/nobody/grants/agents/ops", `{"scopes":[]}`), "nobody")
	b.Admin.Put(grant, `{"scopes":["roles:read"]}`).Expect(http.StatusCreated)
	b.Admin.Put(grant, `{"scopes":["roles:read","roles:write"]}`).Expect(http.StatusOK)
	b.Admin.Put(ops, `{"baseUrl":"https://ops.example","scopes":["roles:write"]}`).Expect(http.StatusOK)
	assert.Equal(t, []string{"roles:write"}, b.Admin.Get("/admin/tenants/acme/grants").Texts("0.scopes"), "a removed scope leaves its grants")

	moved := b.Consumer("moved")
	acme.Publish("here")
	acme.Await("agents", counts{Delivered: 1})
	b.Admin.Put("/admin/engines/agents", `{"baseUrl":"`+moved.Server.URL+`/v2"}`).Expect(http.StatusOK)
	acme.Publish("there")
	assert.Equal(t, "/v2/acme/inbound", moved.Await(1)[0].URL.Path)
	assert.Equal(t, []string{"here"}, agents.Names(""))

	key := acme.As("agents")
	key.Get("/whoami").Expect(http.StatusOK)
	conflict(b.Admin.Delete("/admin/engines/agents", nil), "1 keys, 1 grants and 1 subscriptions")
	b.Admin.Delete("/admin/engines/agents", `{"confirm":"agents"}`).Expect(http.StatusNoContent)
	key.Get("/whoami").Expect(http.StatusUnauthorized)
	assert.Empty(t, acme.Get("/subscriptions").Rows())
	missing(b.Admin.Delete(grant, nil))
	b.Admin.Delete(ops, nil).Expect(http.StatusNoContent)
	missing(b.Admin.Get(ops))
}

func TestTenantsAndTheirKeys(t *testing.T) {
	b, acme := start(t)
	replica := b.Replica(nil)
	assert.JSONEq(t, `{"slug":"acme","name":"acme","apiKey":null,"created":false}`,
		b.Admin.Post("/admin/tenants", `{"slug":"acme","name":"Other"}`).Expect(http.StatusOK).Body)
	for _, slug := range []string{"", "Acme", "-a", "admin", "cards", "a_b", strings.Repeat("a", 64), "0a4e1b2c-0000-4000-8000-000000000001"} {
		invalid(b.Admin.Post("/admin/tenants", `{"slug":"`+slug+`"}`), "slug")
	}
	assert.JSONEq(t, `{"tenant":"acme","engine":null}`, acme.Get("/whoami").Body)
	assert.Equal(t, secret.HashOf(acme.Key).Fingerprint(), b.Admin.Get("/admin/tenants/acme").Text("keyFingerprint"))

	const keyPath = "/admin/tenants/acme/engines/hub/key"
	missing(b.Admin.Post(keyPath, nil), "hub")
	b.Register("hub")
	hub := acme.As("hub")
	assert.JSONEq(t, `{"tenant":"acme","engine":"hub"}`, hub.Get("/whoami").Body)

	ends := func(old bustest.Tenant, end func()) {
		t.Helper()
		old.Get("/whoami").Expect(http.StatusOK)
		old.On(replica).Get("/whoami").Expect(http.StatusOK)
		end()
		old.Get("/whoami").Expect(http.StatusUnauthorized)
		b.Clock.Advance(time.Second)
		old.On(replica).Get("/whoami").Expect(http.StatusUnauthorized)
	}
	ends(hub, func() { hub.Client = b.Tenant("acme", b.Admin.Post(keyPath, nil).Expect(http.StatusOK).Text("apiKey")) })
	assert.NotEmpty(t, b.Admin.Get("/admin/tenants/acme/engines").Text(`#(engine=="hub").rotatedAt`))
	ends(hub, func() { b.Admin.Delete(keyPath, nil).Expect(http.StatusNoContent) })
	missing(b.Admin.Delete(keyPath, nil))
	ends(acme, func() {
		acme.Client = b.Tenant("acme", b.Admin.Post("/admin/tenants/acme/rotate-key", nil).Expect(http.StatusOK).Text("apiKey"))
	})

	acme.Subscribe("agents", bustest.Everything).Fail("")
	acme.With("Idempotency-Key", "k").Post("/events", bustest.Event("a")).Expect(http.StatusAccepted)
	acme.Await("agents", counts{Retrying: 1})
	conflict(b.Admin.Delete("/admin/tenants/acme", nil), `{"confirm": "acme"}`)
	ends(acme, func() { b.Admin.Delete("/admin/tenants/acme", `{"confirm":"acme"}`).Expect(http.StatusNoContent) })
	enginetest.Eventually(t, "its deliveries and events are purged", func() bool {
		return b.Count("SELECT count(*) FROM deleted_subscriptions")+b.Count("SELECT count(*) FROM deleted_tenants") == 0
	})
	for table := range strings.FieldsSeq("tenants events queue lanes failed_attempts subscriptions leases idempotency_records") {
		assert.Zero(t, b.Count("SELECT count(*) FROM "+table), table)
	}
	assert.Empty(t, b.NewTenant("acme").Get("/events").Rows())
	b.Admin.Delete("/admin/tenants/acme", nil).Expect(http.StatusNoContent)
}

const plan = `"engines":["hub","agents"],"grants":[{"caller":"agents","target":"hub","scopes":["cards:read"]}],
	"subscriptions":[{"consumer":"agents","types":["hub.card.*","whatsapp.*"]}]`

// credentials is the tenant's key, the engines' keys and the secrets that an answer shows.
func credentials(r *enginetest.Response) []string {
	return r.Texts("[[tenantApiKey],engines.#.apiKey,subscriptions.#.secret].@flatten")
}

func TestProvisioning(t *testing.T) {
	b, _ := start(t)
	b.Register("hub", "cards:read", "cards:write")
	agents := b.Consumer("agents")
	const path = "/admin/tenants/shop/provision"

	before := b.Dump()
	invalid(b.Admin.Post(path, `{"engines":["hub","nobody"],"grants":[{"caller":"agents","target":"hub","scopes":["cards:burn"]}],
		"subscriptions":[{"consumer":"agents","types":["*"],"filter":{"a":[]}}],"rotate":["agents"]}`),
		"engines[1]", "grants[0].scopes[0]", "subscriptions[0].filter.a", "rotate[0]")
	invalid(b.Admin.Post(path, `{"subscriptions":[{"consumer":"agents","types":["car*"]}]}`), "subscriptions[0].types[0]")
	invalid(b.Admin.Post("/admin/tenants/docs/provision", `{}`), "slug")
	assert.Equal(t, before, b.Dump(), "a failed provision leaves nothing")

	// Of ten at once, one shows every credential and the others none.
	var shown [][]string
	var mu sync.Mutex
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() {
			response := b.Admin.Post(path, `{`+plan+`}`)
			assert.Equal(t, http.StatusOK, response.Status, response.Body)
			mu.Lock()
			defer mu.Unlock()
			if got := credentials(response); strings.Join(got, "") != "" {
				shown = append(shown, got)
			}
		})
	}
	calls.Wait()
	require.Len(t, shown, 1)
	first := shown[0]
	assert.Equal(t, "agents", b.Tenant("shop", first[2]).Get("/whoami").Text("engine"))
	b.Tenant("shop", first[0]).Post("/events", bustest.Event("a")).Expect(http.StatusAccepted)
	agents.Await(1)

	entries := len(b.Admin.All("/admin/audit"))
	assert.JSONEq(t, `{"tenant":"shop","tenantApiKey":null,"engines":[],
		"grants":[{"caller":"agents","target":"hub","scopes":["cards:read"],"drift":true}],
		"subscriptions":[{"consumer":"agents","types":["hub.card.*","whatsapp.*"],"secret":null,"drift":true}]}`,
		b.Admin.Post(path, `{"grants":[{"caller":"agents","target":"hub","scopes":["cards:write"]}],"subscriptions":[{"consumer":"agents","types":["*"]}]}`).Body)
	assert.NotContains(t, b.Admin.Post(path, `{"subscriptions":[{"consumer":"agents","types":["whatsapp.*","hub.card.*"]}]}`).Body, "drift")
	assert.Len(t, b.Admin.All("/admin/audit"), entries, "repeating it changes nothing")

	keyed, rotation := b.Admin.With("Idempotency-Key", "rotation"), `{`+plan+`,"rotate":["tenant","hub","agents:secret"]}`
	rotated := credentials(keyed.Post(path, rotation).Expect(http.StatusOK))
	assert.Equal(t, rotated, credentials(keyed.Post(path, rotation)))
	assert.Empty(t, rotated[2])
	for key, status := range map[string]int{first[0]: 401, first[1]: 401, first[2]: 200, rotated[0]: 200, rotated[1]: 200} {
		b.Tenant("shop", key).Get("/whoami").Expect(status)
	}
	alone := credentials(b.Admin.Post(path, `{"rotate":["agents","agents:secret"]}`).Expect(http.StatusOK))
	b.AssertHidden(append(first, rotated[0], rotated[1], rotated[3], alone[1], alone[2])...)
}

func TestTheAuditLogNamesTheActor(t *testing.T) {
	b, acme := start(t)
	b.Admin.With("X-Actor", "panel:ana").With("X-Request-Id", "req-1").
		Put("/admin/engines/agents", `{"baseUrl":"https://agents.example","actor":"loses:to-the-header"}`).Expect(http.StatusCreated)
	agents := acme.As("agents")
	agents.Put("/subscriptions/agents", `{"types":["*"],"actor":"agent:setup"}`).Expect(http.StatusCreated)
	acme.Post("/subscriptions/agents/rotate-secret", nil).Expect(http.StatusOK)
	b.Admin.Post("/admin/tenants/acme/rotate-key", `{"actor":"user:7"}`).Expect(http.StatusOK)
	invalid(b.Admin.Put("/admin/engines/broken", `{"baseUrl":""}`))

	assert.JSONEq(t, `[
		["tenant.key-rotated","acme","user:7","admin"], ["subscription.secret-rotated","acme","unknown:","tenant"],
		["subscription.created","acme","agent:setup","engine:agents"], ["engine-key.created","acme","unknown:","admin"],
		["engine.saved",null,"panel:ana","admin"], ["tenant.created","acme","unknown:","admin"]
	]`, b.Admin.Get("/admin/audit").JSON("#.[action,tenant,actor,credential]").Raw)
	assert.Equal(t, []string{"req-1", "https://agents.example"}, b.Admin.Get("/admin/audit?actor=panel:ana").Texts("0.[requestId,detail.baseUrl]"))
	assert.Len(t, b.Admin.All("/admin/audit?tenant=acme&limit=2"), 5)
}

func TestRotatingTheEncryptionKey(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	acme.With("Idempotency-Key", "k").Post("/subscriptions/agents/rotate-secret", `{"graceSeconds":600}`).Expect(http.StatusOK)
	b.Stop()

	const newKey = "bmV3LWtleS1uZXcta2V5LW5ldy1rZXktbmV3LWtleS0="
	env := enginetest.Env{"DATABASE_URL": b.Env["DATABASE_URL"], "ADMIN_API_KEY": enginetest.AdminKey, "ENCRYPTION_KEY": newKey}
	config, err := engine.ParseConfig[bus.Config](env)
	require.NoError(t, err)
	_, err = bus.Open(t.Context(), config, engine.Options{})
	require.ErrorContains(t, err, "ENCRYPTION_KEY")

	env["ENCRYPTION_KEY"] = newKey + "," + enginetest.EncryptionKey
	for _, want := range []string{"resealed 5 values\n", "resealed 0 values\n"} {
		var out strings.Builder
		require.NoError(t, bus.Program.Run(t.Context(), []string{"reseal"}, env, &out))
		assert.Equal(t, want, out.String())
	}
	rekeyed := b.Replica(enginetest.Env{"ENCRYPTION_KEY": newKey})
	rekeyed.Public.Get("/.well-known/jwks.json").Expect(http.StatusOK)
	acme.On(rekeyed).Publish("a")
	assert.Len(t, strings.Split(agents.Await(1)[0].Header.Get("X-Bus-Signature"), "v1="), 3)
}
