package busclient_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/enginetest"
)

// pair is a bus that numbers its tokens, and an engine that echoes the token, the URL and the body.
type pair struct {
	clock       stoppedClock
	client      *http.Client
	resolves    atomic.Int64
	busDown     atomic.Bool
	oldestToken atomic.Int64 // The engine refuses those before it.
	calls       atomic.Int64
}

func newPair(t *testing.T) *pair {
	p := &pair{}
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.calls.Add(1)
		body := must(io.ReadAll(r.Body))
		token := must(strconv.ParseInt(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), 10, 64))
		if token < p.oldestToken.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasSuffix(r.URL.Path, "/moved") {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		}
		fmt.Fprintf(w, "%d %s%s", token, r.RequestURI, body)
	}))
	t.Cleanup(engine.Close)
	bus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.JSONEq(t, `{"target":"hub","scopes":["cards:read"]}`, string(must(io.ReadAll(r.Body))))
		down := p.busDown.Load()
		token := p.resolves.Add(1)
		if down {
			http.Error(w, `{"error":"down","code":"unavailable"}`, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `{"baseUrl":"%s/v1/","token":"%d","expiresAt":%q}`,
			engine.URL, token, p.clock.Now().Add(5*time.Minute).Format(time.RFC3339))
	}))
	t.Cleanup(bus.Close)
	p.client = busclient.Client{URL: bus.URL, Tenant: "acme", Now: p.clock.Now}.Engine("hub", "cards:read")
	return p
}

func text(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return strconv.Itoa(response.StatusCode) + " " + string(must(io.ReadAll(response.Body)))
}

func together(requests int, each func()) {
	var group sync.WaitGroup
	for range requests {
		group.Go(each)
	}
	group.Wait()
}

func TestEngineClientSharesOneTokenAndReplacesItEarly(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	together(20, func() { assert.Equal(t, "200 1 /v1/acme/a%2Fb?q=x+y", text(p.client.Get("/a%2Fb?q=x+y"))) })
	p.clock.Advance(3 * time.Minute)
	assert.Equal(t, "200 1 /v1/acme/cards", text(p.client.Get("cards")))
	assert.EqualValues(t, 1, p.resolves.Load())

	p.clock.Advance(time.Minute)
	enginetest.Eventually(t, "a new token", func() bool { return text(p.client.Get("/cards")) == "200 2 /v1/acme/cards" })
	assert.EqualValues(t, 2, p.resolves.Load())
}

func TestEngineClientOutlastsTheBusUntilItsTokenExpires(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	require.Equal(t, "200 1 /v1/acme/cards", text(p.client.Get("/cards")))
	p.busDown.Store(true)
	p.clock.Advance(270 * time.Second)
	for range 10 {
		assert.Equal(t, "200 1 /v1/acme/cards", text(p.client.Get("/cards")))
	}
	assert.LessOrEqual(t, p.resolves.Load(), int64(2))

	p.clock.Advance(30 * time.Second)
	assert.Contains(t, text(p.client.Get("/cards")), "resolve hub: the bus answered 503 unavailable")
	p.busDown.Store(false)
	assert.Regexp(t, `^200 `, text(p.client.Get("/cards")))
}

func TestEngineClientResolvesOnceMoreAfterA401(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	post := func(body io.Reader) string { return text(p.client.Post("/cards", "text/plain", body)) }
	p.oldestToken.Store(2)
	together(20, func() { assert.Equal(t, "200 2 /v1/acme/cards!", post(strings.NewReader("!"))) })
	assert.EqualValues(t, 2, p.resolves.Load())

	p.oldestToken.Store(3)
	assert.Equal(t, "401 2 /v1/acme/cards!", post(io.MultiReader(strings.NewReader("!"))), "a stream is sent once")
	assert.Equal(t, "200 3 /v1/acme/cards!", post(io.MultiReader(strings.NewReader("!"))))

	p.oldestToken.Store(100)
	p.calls.Store(0)
	assert.Equal(t, "401 4 /v1/acme/cards", text(p.client.Get("/cards")))
	assert.EqualValues(t, 2, p.calls.Load())
}

func TestEngineClientSendsTheTokenNowhereElse(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was called") }))
	defer other.Close()
	assert.Contains(t, text(p.client.Get(other.URL)), "must be a path below the tenant")
	assert.Regexp(t, `^302 `, text(p.client.Get("/moved")))
	assert.EqualValues(t, 1, p.calls.Load())
}
