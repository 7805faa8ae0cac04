// The endpoints' certificate is trusted through the fallback roots, which this setting puts first.
//go:debug x509usefallbackroots=1

package api_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/enginetest"
)

var (
	allowLoopback = enginetest.Env{"WEBHOOK_ALLOW_CIDRS": "127.0.0.1"}
	trustOnce     sync.Once
)

// endpoint is a subscriber on loopback, which answers 200 unless told otherwise.
type endpoint struct {
	*httptest.Server
	t      *testing.T
	answer atomic.Pointer[http.HandlerFunc]

	mu       sync.Mutex
	received []notice
}

type notice struct {
	header http.Header
	body   string
}

func newEndpoint(t *testing.T) *endpoint {
	e := &endpoint{t: t}
	e.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		e.received = append(e.received, notice{r.Header, string(body)})
		e.mu.Unlock()
		if answer := e.answer.Load(); answer != nil {
			(*answer)(w, r)
		}
	}))
	t.Cleanup(e.Close)
	trustOnce.Do(func() {
		roots := x509.NewCertPool()
		roots.AddCert(e.Certificate())
		x509.SetFallbackRoots(roots)
	})
	return e
}

func (e *endpoint) answerWith(answer http.HandlerFunc) { e.answer.Store(&answer) }

func (e *endpoint) notices() []notice {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.received)
}

func (e *endpoint) await(count int) []notice {
	e.t.Helper()
	enginetest.Eventually(e.t, fmt.Sprint(count, " webhooks arrive"), func() bool { return len(e.notices()) >= count })
	return e.notices()
}

func (n notice) signedWith(secret string) bool {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(n.body))
	return n.header.Get("X-Signature-256") == "sha256="+hex.EncodeToString(mac.Sum(nil))
}

// awaitDelivery waits until the subscription's newest delivery has had that many attempts.
func (c *tenant) awaitDelivery(subscription string, attempts int) (delivery gjson.Result) {
	c.t.Helper()
	enginetest.Eventually(c.t, fmt.Sprint("attempt ", attempts, " is recorded"), func() bool {
		delivery = c.get(subscription + "/deliveries").JSON("0")
		return delivery.Get("attempts").Int() == int64(attempts)
	})
	return delivery
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	service := start(t, allowLoopback)
	for name, test := range map[string]func(*testing.T, *tenant, *endpoint){
		"a delivery is signed and has no content": func(t *testing.T, c *tenant, e *endpoint) {
			created := c.With("Idempotency-Key", "k").Post("/subscriptions", obj{"url": e.URL + "/hook?token=in-the-url", "headers": obj{"Authorization": "Bearer s3cret-token"}}).Expect(201)
			path, secret := "/subscriptions/"+created.Text("id"), created.Text("secret")
			company := c.With("X-Request-Id", "r-7").Post("/companies", obj{"name": "A"})
			got, eventID := e.await(1)[0], c.queued()[0].Get("id").Str
			assert.JSONEq(t, `{"type":"company.created","entityType":"company","entityId":"`+company.Text("id")+`","tenantSlug":"`+c.slug+`",
				"eventId":"`+eventID+`","occurredAt":"`+company.Text("created_at")+`"}`, got.body)
			assert.True(t, got.signedWith(secret))
			for name, value := range map[string]string{
				"X-Event-Id": eventID, "X-Event-Timestamp": fmt.Sprint(company.JSON("created_at").Time().Unix()), "X-Request-Id": "r-7",
				"Authorization": "Bearer s3cret-token", "Content-Type": "application/json",
			} {
				assert.Equal(t, value, got.header.Get(name), name)
			}
			has(t, `{"status":"delivered","last_status":200,"event_id":"`+eventID+`"}`, c.awaitDelivery(path, 1).Raw)

			read := c.get(path)
			assert.Equal(t, read.Body, c.patch(path, read.Body).Body, "the masked headers keep their values")
			rotated := c.do(path+"/rotate-secret", nil).Text("secret")
			c.add("/companies", obj{"name": "B"})
			got = e.await(2)[1]
			assert.True(t, got.signedWith(rotated))
			assert.Equal(t, "Bearer s3cret-token", got.header.Get("Authorization"))
			for _, hidden := range []string{secret, rotated, "s3cret-token"} {
				assert.NotContains(t, read.Body+c.get("/subscriptions").Body+c.get("/changes").Body, hidden)
			}
			assert.NotContains(t, c.get("/changes").Body, "in-the-url")
			elsewhere := obj{"url": newEndpoint(t).URL}
			invalid(t, c.Patch(path, elsewhere), "headers", "again")
			invalid(t, c.Patch(path, with(elsewhere, obj{"headers": obj{"Authorization": read.Text("headers.Authorization")}})), "headers.Authorization", "masked")
			service.AssertHidden(secret, rotated, "s3cret-token")
			c.remove(path)
			c.wrote("subscription.create company.create subscription.update company.create subscription.delete", "company.created company.created")
			assert.Zero(t, service.Count("SELECT count(*) FROM webhook_deliveries WHERE tenant_id = $1", c.id))
		},
		"event types": func(t *testing.T, c *tenant, e *endpoint) {
			some := "/subscriptions/" + c.add("/subscriptions", obj{"url": e.URL, "event_types": []string{"card_link.*", "card.*", "card.created", "appointment.no_show"}})
			c.do("/appointments/"+c.furnish()["appointments"]+"/no-show", nil)
			assert.Equal(t, []string{"appointment.no_show", "card.updated", "card_link.created", "card.created", "card.created"}, c.column(some+"/deliveries?limit=2", "type"))
			e.await(5)
		},
		"bad subscriptions": func(t *testing.T, c *tenant, e *endpoint) {
			for url, why := range map[string]string{
				strings.Replace(e.URL, "https", "http", 1): "https", "hook": "https", strings.Replace(e.URL, "//", "//user:pass@", 1): "password", "": "required",
			} {
				invalid(t, c.Post("/subscriptions", obj{"url": url}), "url", why)
			}
			for _, eventType := range []string{"card.won", "hub.card.moved", "car*", "user.created", ""} {
				invalid(t, c.Post("/subscriptions", obj{"url": e.URL, "event_types": []string{eventType}}), "event_types.0", "card.moved")
			}
			for name, value := range map[string]string{"host": "a", "Content-Type": "a", "X-Signature-256": "a", "a b": "a", "A": "a\r\nB: b"} {
				invalid(t, c.Post("/subscriptions", obj{"url": e.URL, "headers": obj{name: value}}), "headers."+name)
			}
			c.wroteNothing()
		},
		"a slow endpoint delays no other": func(t *testing.T, c *tenant, quick *endpoint) {
			slow, release := newEndpoint(t), make(chan struct{})
			defer close(release)
			slow.answerWith(func(http.ResponseWriter, *http.Request) { <-release })
			stuck := "/subscriptions/" + c.add("/subscriptions", obj{"url": slow.URL})
			c.add("/subscriptions", obj{"url": quick.URL})
			c.importContacts(100)
			quick.await(100)
			assert.Empty(t, c.All(stuck+"/deliveries?status=delivered"))
		},
		"a slow answer delays no later delivery": func(t *testing.T, c *tenant, e *endpoint) {
			release := make(chan struct{})
			defer close(release)
			e.answerWith(func(_ http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Request-Id") == "slow" {
					<-release
				}
			})
			path := "/subscriptions/" + c.add("/subscriptions", obj{"url": e.URL})
			c.With("X-Request-Id", "slow").Post("/companies", obj{"name": "A"}).Expect(201)
			e.await(1)
			c.contact()
			c.awaitDelivery(path, 1)
			assert.Equal(t, []string{"1", "0"}, c.column(path+"/deliveries", "attempts"))
		},
		"a redirect is a failure": func(t *testing.T, c *tenant, e *endpoint) {
			target := newEndpoint(t)
			e.answerWith(func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, target.URL, http.StatusTemporaryRedirect)
			})
			path := "/subscriptions/" + c.add("/subscriptions", obj{"url": e.URL})
			c.contact()
			has(t, `{"status":"pending","last_status":307}`, c.awaitDelivery(path, 1).Raw)
			assert.Empty(t, target.notices())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTenant(t, service).queueing(), newEndpoint(t))
		})
	}
}

func TestAWebhookIsRetriedDiscardedAndRedelivered(t *testing.T) {
	t.Parallel()
	e := newEndpoint(t)
	c := newTenant(t, start(t, allowLoopback))
	c.hub.Replica(nil)
	e.answerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
	path := "/subscriptions/" + c.add("/subscriptions", obj{"url": e.URL})
	c.contact()
	for i, step := range []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour} {
		before := c.hub.Clock.Now()
		wait := c.awaitDelivery(path, i+1).Get("next_attempt_at").Time().Sub(before)
		assert.InDelta(t, step, wait, float64(step/10+c.hub.Clock.Now().Sub(before)+time.Second))
		c.hub.Clock.Advance(step + step/10)
	}
	has(t, `{"status":"discarded","next_attempt_at":null,"last_status":500}`, c.awaitDelivery(path, 6).Raw)
	assert.Contains(t, c.admin.Get("/metrics").Body, "hub_webhook_pending_deliveries 0")

	c.hub.Clock.Advance(29 * 24 * time.Hour)
	e.answerWith(func(http.ResponseWriter, *http.Request) {})
	assert.Len(t, c.All(path+"/deliveries?status=discarded"), 1)
	has(t, `{"requeued":1}`, c.do(path+"/redeliver", nil).Body)
	has(t, `{"status":"delivered","last_error":null}`, c.awaitDelivery(path, 1).Raw)
	notices := e.notices()
	assert.Len(t, notices, 7, "two replicas make each attempt once")
	assert.Equal(t, notices[0].body, notices[6].body)

	c.hub.Clock.Advance(31 * 24 * time.Hour)
	enginetest.Eventually(t, "the old delivery is swept", func() bool { return len(c.All(path+"/deliveries")) == 0 })
}

func TestTheAddressIsCheckedAtCreationAndAtEachDial(t *testing.T) {
	t.Parallel()
	e := newEndpoint(t)
	c := newTenant(t, start(t, allowLoopback))
	path := "/subscriptions/" + c.add("/subscriptions", obj{"url": e.URL})

	strict := c.hub.Replica(enginetest.Env{"WEBHOOK_ALLOW_CIDRS": ""})
	c.hub.Stop()
	c.Client = c.On(strict)
	invalid(t, c.Post("/subscriptions", obj{"url": e.URL}), "url", "public")
	invalid(t, c.Patch(path, obj{"url": e.URL + "/other"}), "url", "public")
	c.contact()
	assert.Contains(t, c.awaitDelivery(path, 1).Get("last_error").Str, "public")
	assert.Empty(t, e.notices())
}

func TestAShutdownRecordsTheAttemptsInFlight(t *testing.T) {
	t.Parallel()
	e, release := newEndpoint(t), make(chan struct{})
	c := newTenant(t, start(t, allowLoopback))
	e.answerWith(func(http.ResponseWriter, *http.Request) { <-release })
	path := "/subscriptions/" + c.add("/subscriptions", obj{"url": e.URL})
	c.contact()
	e.await(1)

	stopped := make(chan struct{})
	go func() {
		c.hub.Stop()
		close(stopped)
	}()
	enginetest.Eventually(t, "the hub stops listening", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(c.hub.URL, "http://"))
		return err != nil || conn.Close() != nil
	})
	close(release)
	<-stopped
	c.Client = c.On(c.hub.Replica(nil))
	assert.Equal(t, []string{"delivered"}, c.column(path+"/deliveries", "status"))
}
