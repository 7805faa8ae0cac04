// Package bustest is the bus for its own tests: a running engine with a tenant, and consumers that a test scripts.
package bustest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nicetry/engines/pkg/enginetest"
	bus "github.com/nicetry/engines/services/bus-engine"
)

// Type is a seeded type whose data may be any object.
const Type = "whatsapp.message.received"

// Bus is a running bus with the tenant acme.
type Bus struct {
	*enginetest.Service
	Acme Tenant
	t    testing.TB
}

// Start starts a bus on a database of its own.
func Start(t testing.TB, setup enginetest.Setup) *Bus {
	t.Helper()
	b := Of(t, enginetest.Start(t, bus.Open, setup))
	b.Acme = b.NewTenant("acme")
	return b
}

// Of is a bus that is already running, without Acme.
func Of(t testing.TB, service *enginetest.Service) *Bus { return &Bus{Service: service, t: t} }

// Tenant is a client with one of a tenant's keys.
type Tenant struct {
	enginetest.Client
	Slug, Key string
	bus       *Bus
}

// NewTenant creates a tenant.
func (b *Bus) NewTenant(slug string) Tenant {
	b.t.Helper()
	key := b.Admin.Post("/admin/tenants", `{"slug":"`+slug+`"}`).Expect(http.StatusCreated).Text("apiKey")
	return Tenant{Client: b.Tenant(slug, key), Slug: slug, Key: key, bus: b}
}

// Register registers an engine that is never called.
func (b *Bus) Register(name string, scopes ...string) {
	b.t.Helper()
	b.Admin.Put("/admin/engines/"+name, map[string]any{"baseUrl": "http://" + name + ".invalid", "scopes": scopes}).Expect(http.StatusCreated)
}

// As issues a key to a registered engine.
func (n Tenant) As(engine string) Tenant {
	n.bus.t.Helper()
	n.Key = n.bus.Admin.Post("/admin/tenants/"+n.Slug+"/engines/"+engine+"/key", nil).Expect(http.StatusCreated).Text("apiKey")
	n.Client = n.bus.Tenant(n.Slug, n.Key)
	return n
}

// On is the same key on another replica.
func (n Tenant) On(replica *enginetest.Service) Tenant {
	n.Client = n.Client.On(replica)
	return n
}

// Event is an event of Type whose name is <subject>/<label>, as Receipt.Name gives it back.
func Event(name string) string {
	subject, _, _ := strings.Cut(name, "/")
	return fmt.Sprintf(`{"type":%q,"subject":%q,"data":{"name":%q}}`, Type, subject, name)
}

// Publish publishes the named events in order, and returns their ids.
func (n Tenant) Publish(names ...string) (ids []string) {
	n.bus.t.Helper()
	for len(names) > 0 {
		batch := make([]string, min(len(names), 100))
		for i := range batch {
			batch[i] = Event(names[i])
		}
		names = names[len(batch):]
		ids = append(ids, n.Post("/events", "["+strings.Join(batch, ",")+"]").Expect(http.StatusAccepted).Texts("ids")...)
	}
	return ids
}

// Names is <subject>/0, <subject>/1 and so on.
func Names(subject string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s/%d", subject, i)
	}
	return names
}

// Counts is a summary without its time.
type Counts struct{ Pending, Retrying, Delivering, Delivered, Dead int64 }

// Counts reads the summary of the consumer, or of all.
func (n Tenant) Counts(consumer string) Counts {
	n.bus.t.Helper()
	r := n.Get("/deliveries/summary?consumer=" + consumer).Expect(http.StatusOK)
	return Counts{r.JSON("pending").Int(), r.JSON("retrying").Int(), r.JSON("delivering").Int(), r.JSON("delivered").Int(), r.JSON("dead").Int()}
}

// Await waits until the consumer's summary has these counts.
func (n Tenant) Await(consumer string, want Counts) {
	t := n.bus.t
	t.Helper()
	var got Counts
	defer func() {
		if got != want {
			t.Logf("the summary was %+v", got)
		}
	}()
	enginetest.Eventually(t, fmt.Sprintf("the summary of %q is %+v", consumer, want), func() bool {
		got = n.Counts(consumer)
		return got == want
	})
}

// SetActive pauses or resumes a subscription.
func (n Tenant) SetActive(consumer string, active bool) {
	n.bus.t.Helper()
	n.Put("/subscriptions/"+consumer, fmt.Sprintf(`{"active":%t}`, active)).Expect(http.StatusOK)
}

// DeliveryOf is the path of the event's first delivery.
func (n Tenant) DeliveryOf(eventID string) string {
	n.bus.t.Helper()
	return "/deliveries/" + n.Get("/events/"+eventID).Expect(http.StatusOK).Text("deliveries.0.id")
}

// AwaitAttempts waits until the delivery at the path has had that many attempts, and returns it.
func (n Tenant) AwaitAttempts(path string, attempts int) (delivery *enginetest.Response) {
	n.bus.t.Helper()
	enginetest.Eventually(n.bus.t, fmt.Sprintf("%s has had %d attempts", path, attempts), func() bool {
		delivery = n.Get(path).Expect(http.StatusOK)
		return delivery.JSON("attempts").Int() >= int64(attempts)
	})
	return delivery
}

// LongestStep is more than any wait of the retry schedule.
const LongestStep = 3 * time.Hour
