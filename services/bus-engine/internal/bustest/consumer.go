package bustest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/enginetest"
)

// Receipt is a request that a consumer got.
type Receipt struct {
	*http.Request
	Body string
	// Name and Subject are those given to Event.
	Name, Subject string
}

// Script answers a receipt. Returning without writing is a 200.
type Script func(w http.ResponseWriter, r Receipt)

// Consumer is an engine that receives deliveries. It fails the test if two of one subject ever overlap.
type Consumer struct {
	Name, Secret string
	Server       *httptest.Server

	t        testing.TB
	mu       sync.Mutex
	script   Script
	receipts []Receipt
	inFlight map[string]*http.Request
}

// Consumer registers an engine that answers 200 until it is scripted.
func (b *Bus) Consumer(name string) *Consumer {
	b.t.Helper()
	c := &Consumer{Name: name, t: b.t, inFlight: map[string]*http.Request{}}
	c.Server = httptest.NewServer(c)
	b.t.Cleanup(func() {
		c.Server.CloseClientConnections()
		c.Server.Close()
	})
	b.Admin.Put("/admin/engines/"+name, `{"baseUrl":"`+c.Server.URL+`"}`).Expect(http.StatusCreated)
	return c
}

// Subscribe registers a consumer and creates its subscription with the body.
func (n Tenant) Subscribe(name, body string) *Consumer {
	n.bus.t.Helper()
	c := n.bus.Consumer(name)
	c.Secret = n.Put("/subscriptions/"+name, body).Expect(http.StatusCreated).Text("secret")
	return c
}

// Everything is the body of a subscription to all types.
const Everything = `{"types":["*"]}`

func (c *Consumer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	r := Receipt{Request: request, Body: string(body), Name: gjson.GetBytes(body, "data.name").Str, Subject: gjson.GetBytes(body, "subject").Str}
	lane := request.URL.Path + " " + r.Subject

	c.mu.Lock()
	if other := c.inFlight[lane]; other != nil {
		assert.Error(c.t, other.Context().Err(), "%s came while another of its subject was in flight", r.Name)
	}
	c.inFlight[lane], c.receipts = request, append(c.receipts, r)
	script := c.script
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.inFlight[lane] == request {
			delete(c.inFlight, lane)
		}
	}()
	if script != nil {
		script(w, r)
	}
}

// Answer replaces the script. Nil answers 200.
func (c *Consumer) Answer(script Script) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.script = script
}

// Fail answers 500 to the events whose names have the prefix, and 200 to the others.
func (c *Consumer) Fail(prefix string) {
	c.Answer(func(w http.ResponseWriter, r Receipt) {
		if strings.HasPrefix(r.Name, prefix) {
			http.Error(w, "it broke", http.StatusInternalServerError)
		}
	})
}

// Hold keeps the events whose names have the prefix unanswered, until release is called or the bus hangs up.
func (c *Consumer) Hold(prefix string) (release func()) {
	released := make(chan struct{})
	c.Answer(func(_ http.ResponseWriter, r Receipt) {
		if strings.HasPrefix(r.Name, prefix) {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
	})
	release = sync.OnceFunc(func() { close(released) })
	c.t.Cleanup(release)
	return release
}

// Receipts is every request so far, failed ones included.
func (c *Consumer) Receipts() []Receipt {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.receipts)
}

// Names is the names of the receipts that have the prefix, in the order they came.
func (c *Consumer) Names(prefix string) []string {
	var names []string
	for _, r := range c.Receipts() {
		if strings.HasPrefix(r.Name, prefix) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Await waits until there have been that many requests, and returns them all.
func (c *Consumer) Await(count int) []Receipt {
	c.t.Helper()
	enginetest.Eventually(c.t, fmt.Sprintf("%s has had %d requests", c.Name, count), func() bool { return len(c.Receipts()) >= count })
	return c.Receipts()
}

// Forget empties the receipts.
func (c *Consumer) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.receipts = nil
}

// Idle reports whether every request has been answered.
func (c *Consumer) Idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.inFlight) == 0
}
