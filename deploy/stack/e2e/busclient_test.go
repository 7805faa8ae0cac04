package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/event"
	bus "github.com/nicetry/engines/services/bus-engine"
)

// platform is the real bus with two engines written on busclient alone: "hub" publishes and serves
// cards to holders of a token, and "agents" consumes and may read cards.
type platform struct {
	bus         *enginetest.Service
	hub, agents busclient.Client
	delivered   chan event.Envelope
}

func newPlatform(t *testing.T) *platform {
	p := &platform{bus: enginetest.Start(t, bus.Open, enginetest.Setup{}), delivered: make(chan event.Envelope, 10)}
	// The verifier's clock stands still, so it fetches the keys only once.
	started := time.Now()
	verifier := &busclient.Verifier{URL: p.bus.URL, Engine: "hub", Now: func() time.Time { return started.Add(time.Minute) }}
	hubRoutes, agentsRoutes := http.NewServeMux(), http.NewServeMux()
	hubRoutes.HandleFunc("GET /{tenant}/cards/{id}", func(w http.ResponseWriter, r *http.Request) {
		claims, err := verifier.Verify(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if assert.NoError(t, err, "the hub would have answered 401") && claims.Allows(r.PathValue("tenant"), "cards:read") {
			fmt.Fprintf(w, "card %s for %s", r.PathValue("id"), claims.Engine)
		}
	})
	hubServer, agentsServer := httptest.NewServer(hubRoutes), httptest.NewServer(agentsRoutes)
	t.Cleanup(hubServer.Close)
	t.Cleanup(agentsServer.Close)

	admin := rest.Admin(p.bus.URL, enginetest.AdminKey)
	scopes := []string{"cards:read", "cards:write"}
	require.NoError(t, admin.Register(t.Context(), "hub", rest.Registration{BaseURL: hubServer.URL, Scopes: scopes}))
	require.NoError(t, admin.Register(t.Context(), "agents", rest.Registration{BaseURL: agentsServer.URL}))
	issued, err := admin.Provision(t.Context(), "acme", rest.Plan{
		Engines:       []string{"hub", "agents"},
		Grants:        []rest.Grant{{Caller: "agents", Target: "hub", Scopes: scopes[:1]}},
		Subscriptions: []rest.Subscription{{Consumer: "agents", Types: []string{"hub.card.*"}}},
	})
	require.NoError(t, err)
	p.hub = busclient.Client{URL: p.bus.URL, Tenant: "acme", Key: issued.EngineKeys["hub"]}
	p.agents = busclient.Client{URL: p.bus.URL, Tenant: "acme", Key: issued.EngineKeys["agents"]}
	agentsRoutes.Handle("POST /{tenant}/inbound", forwardTo(p.delivered, issued.Secrets["agents"]))
	return p
}

func forwardTo(delivered chan<- event.Envelope, secret string) http.Handler {
	return busclient.Receiver{
		Secrets: func(context.Context, string) ([]string, error) { return []string{secret}, nil },
		Handle: func(_ context.Context, e event.Envelope) error {
			delivered <- e
			return nil
		},
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(enginetest.Patience):
		require.FailNow(t, "nothing arrived")
	}
	return value
}

func read(t *testing.T, client *http.Client, path string) string {
	t.Helper()
	response, err := client.Get(path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return string(body)
}

var cardMoved = event.Envelope{
	ID: "01JB8ZQ4V3T6N9K2M5R7W0XYAC", Type: "hub.card.moved", Subject: "card:42",
	Time: time.Date(2026, 10, 7, 14, 3, 11, 0, time.UTC),
	Data: []byte(`{"entityType":"card","entityId":"42","amount":9007199254740993.10,"note":"<ñ>"}`),
}

func TestAnEventGoesFromOneEngineToAnotherWhichReadsItsSource(t *testing.T) {
	t.Parallel()
	p := newPlatform(t)
	ctx := auth.With(t.Context(), &auth.Caller{Actor: "panel:ana", RequestID: "req-1"})
	who, err := p.hub.Whoami(ctx)
	require.NoError(t, err)
	assert.Equal(t, busclient.Identity{Tenant: "acme", Engine: "hub"}, who)

	receipt, err := p.hub.Publish(ctx, cardMoved, cardMoved)
	require.NoError(t, err)
	assert.Equal(t, busclient.Receipt{IDs: []string{cardMoved.ID, cardMoved.ID}, Accepted: 1, Duplicates: 1}, receipt)

	want := cardMoved
	want.Tenant, want.Source, want.Version, want.Actor, want.RequestID = "acme", "hub", 1, "panel:ana", "req-1"
	assert.Equal(t, want, receive(t, p.delivered))
	assert.Equal(t, "card 42 for agents", read(t, p.agents.Engine("hub", "cards:read"), "/cards/42"))
}

func TestTheClientShowsWhyTheBusRefused(t *testing.T) {
	t.Parallel()
	p := newPlatform(t)
	var refused *busclient.Error

	_, err := p.hub.Publish(t.Context(), cardMoved, event.Envelope{Type: "hub.card.eaten", Subject: "card:42"})
	require.ErrorAs(t, err, &refused)
	assert.Equal(t, "400 unknown_type", fmt.Sprint(refused.Status, " ", refused.Code))
	require.Len(t, refused.Details, 1)
	assert.Equal(t, new(1), refused.Details[0].Index)

	_, err = p.agents.Engine("hub", "cards:write").Get("/cards/42")
	require.ErrorAs(t, err, &refused)
	assert.Equal(t, "403 forbidden", fmt.Sprint(refused.Status, " ", refused.Code))

	p.hub.Key = "a guess"
	_, err = p.hub.Whoami(t.Context())
	require.ErrorAs(t, err, &refused)
	assert.Equal(t, "401 unauthorized", fmt.Sprint(refused.Status, " ", refused.Code))
}

func TestRotatingTheSigningKeyCausesNo401AtAVerifierThatDoesNotRefetch(t *testing.T) {
	t.Parallel()
	p := newPlatform(t)
	keyOfNextToken := func() string {
		resolution, err := p.agents.Resolve(t.Context(), "hub")
		require.NoError(t, err)
		header, _, _ := strings.Cut(resolution.Token, ".")
		return header
	}
	before, oldKey := p.agents.Engine("hub"), keyOfNextToken()
	require.Equal(t, "card 1 for agents", read(t, before, "/cards/1"))

	require.NoError(t, rest.Admin(p.bus.URL, enginetest.AdminKey).Do(t.Context(), http.MethodPost, "/admin/signing-keys/rotate", nil, nil))
	require.NotEqual(t, oldKey, keyOfNextToken())
	assert.Equal(t, "card 2 for agents", read(t, p.agents.Engine("hub"), "/cards/2"), "with a new token")
	assert.Equal(t, "card 3 for agents", read(t, before, "/cards/3"), "with the old one")
}
