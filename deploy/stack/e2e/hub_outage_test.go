// The webhooks' certificate is trusted through the fallback roots, which this setting puts first.
//go:debug x509usefallbackroots=1

package e2e

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/enginetest"
)

// webhook is a subscriber of the hub that notes the events' ids.
type webhook struct {
	*httptest.Server
	t   *testing.T
	ids sync.Map
}

var trustOnce sync.Once

func newWebhook(t *testing.T) *webhook {
	hook := &webhook{t: t}
	hook.Server = httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		hook.ids.Store(r.Header.Get("X-Event-Id"), true)
	}))
	t.Cleanup(hook.Close)
	trustOnce.Do(func() {
		roots := x509.NewCertPool()
		roots.AddCert(hook.Certificate())
		x509.SetFallbackRoots(roots)
	})
	return hook
}

func (w *webhook) await(count int) (ids []string) {
	w.t.Helper()
	enginetest.Eventually(w.t, fmt.Sprint(count, " webhooks arrive"), func() bool {
		ids = nil
		for id := range w.ids.Range {
			ids = append(ids, id.(string))
		}
		return len(ids) >= count
	})
	return ids
}

// losing passes a publish on, and answers 502 in place of the bus's answer.
func losing(w http.ResponseWriter, r *http.Request, bus http.Handler) {
	bus.ServeHTTP(httptest.NewRecorder(), r)
	w.WriteHeader(http.StatusBadGateway)
}

func TestALostAnswerAKillAndTwoRelaysLeaveEachEventOnceAndInOrder(t *testing.T) {
	t.Parallel()
	l, hook := newLinked(t, nil), newWebhook(t)
	l.create("/subscriptions", obj{"url": hook.URL})
	card := obj{"pipeline_id": l.acme.Get("/pipelines/ventas").Text("id"), "title": "T", "contact_id": l.create("/contacts", obj{"name": "A"})}
	cards := []string{l.create("/cards", card), l.create("/cards", card), l.create("/cards", card)}
	l.await(`{"pending":0}`)

	// A real hub process is killed while it holds the lease, with a batch that the bus has and it does not know.
	database := l.hub.Env["DATABASE_URL"]
	l.hub.Stop()
	writer := l.hub.Replica(enginetest.Env{"BUS_URL": ""})
	committed, killed := make(chan struct{}, 1), make(chan struct{})
	l.gateway.fail(func(w http.ResponseWriter, r *http.Request, bus http.Handler) {
		losing(w, r, bus)
		committed <- struct{}{}
		<-killed
	})
	victim := start(t, "hub-engine", database, "BUS_URL="+l.gateway.URL, "ENCRYPTION_KEY="+enginetest.EncryptionKey)
	l.acme.On(writer).Post("/cards/"+cards[0]+"/move", obj{"phase": "ganado"}).Expect(http.StatusOK)
	receive(t, committed)
	victim.Kill()
	close(killed)

	// Then two relays take over under load, and every third answer is lost.
	var publishes atomic.Int64
	l.gateway.fail(func(w http.ResponseWriter, r *http.Request, bus http.Handler) {
		if publishes.Add(1)%3 == 0 {
			losing(w, r, bus)
		} else {
			bus.ServeHTTP(w, r)
		}
	})
	l.hub.Clock.Advance(15 * time.Second)
	quick := enginetest.Env{"RETRY_SCHEDULE": "1ms,1ms,1ms,1ms,1ms"}
	replicas := []*enginetest.Service{l.hub.Replica(quick), l.hub.Replica(quick)}
	l.hub = replicas[0]
	var writers sync.WaitGroup
	for i := range 6 {
		writers.Go(func() {
			for n := range 20 {
				phase := []string{"entrada", "contacto", "reunion", "ganado"}[(n+i)%4]
				l.acme.On(replicas[i%2]).Post("/cards/"+cards[i%3]+"/move", obj{"phase": phase}).Expect(http.StatusOK)
			}
		})
	}
	writers.Wait()

	ids := l.published("id")
	assert.ElementsMatch(t, hook.await(len(ids)), ids)
	for _, id := range cards {
		entered := enginetest.Column(l.acme.On(l.hub).All("/cards/"+id+"/stage-history"), "stage_id")
		assert.Equal(t, entered[1:], enginetest.Column(l.busAcme.All("/events?order=asc&type=hub.card.moved&subject=card:"+id), "data.toStageId"))
	}
}

func TestADayWithoutTheBusDropsNothing(t *testing.T) {
	t.Parallel()
	for name, onlyItsDatabase := range map[string]bool{"the bus": false, "its database": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := enginetest.NewProxy(t, enginetest.Database(t))
			l, hook := newLinked(t, enginetest.Env{"DATABASE_URL": database.URL}), newWebhook(t)
			l.create("/subscriptions", obj{"url": hook.URL})
			if onlyItsDatabase {
				database.Cut()
				l.bus.Clock.Advance(time.Second) // It no longer remembers the key.
			} else {
				l.gateway.fail(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
			}

			subjects := l.write(120)
			for failures := 1; failures <= 13; failures++ {
				enginetest.Eventually(t, "one more attempt fails", func() bool {
					return l.hub.Count("SELECT failures FROM outbox_links") >= failures
				})
				if failures < 13 {
					l.hub.Clock.Advance(2*time.Hour + 13*time.Minute)
				}
			}
			subjects = append(subjects, l.write(1)...)
			hook.await(121)
			oldest := l.await(`{"pending":121,"parked":0,"paused":false}`).Text("oldestPendingAt")
			metrics := l.hub.Admin.Get("/metrics").Body
			assert.Contains(t, metrics, "hub_outbox_pending_events 121")
			assert.Regexp(t, `hub_outbox_oldest_pending_seconds 9\d{4}\.`, metrics)

			// The next attempt is two hours away, so only the probe can drain the queue.
			database.Restore()
			l.gateway.mend()
			enginetest.Eventually(t, "the bus has dropped its dead connections", func() bool {
				answers := make(chan int, 20)
				for range cap(answers) {
					go func() { answers <- l.bus.Public.Get("/health").Status }()
				}
				healthy := true
				for range cap(answers) {
					healthy = <-answers == http.StatusOK && healthy
				}
				return healthy
			})
			l.hub.Clock.Advance(15 * time.Second)
			assert.Equal(t, subjects, l.published("subject"))
			assert.Equal(t, oldest, l.published("time")[0], "an event keeps the time of its write")
			l.await(`{"lastError":null}`)
		})
	}
}

func TestOnlyWhatTheBusRefusesIsParked(t *testing.T) {
	t.Parallel()
	l := newLinked(t, nil)
	l.gateway.fail(answering(http.StatusServiceUnavailable, "down"))
	subjects := l.write(1)
	l.awaitError("down")
	parked := "contact:" + l.create("/contacts", obj{"name": "A"})
	subjects = append(subjects, l.write(9)...)

	// None of a proxy's own answers acknowledges, parks or pauses anything.
	for status, body := range map[int]string{200: "<html>ok", 202: `{"ids":[],"accepted":11}`, 400: "<html>bad", 403: "<html>no", 413: "<html>big"} {
		l.gateway.fail(answering(status, body))
		l.hub.Admin.Post(linkPath+"/retry", nil).Expect(http.StatusOK)
		l.awaitError(fmt.Sprint("bus's: ", status))
		l.await(`{"pending":11,"parked":0,"paused":false}`)
	}

	// A limit on size only makes the batches smaller.
	l.gateway.fail(func(w http.ResponseWriter, r *http.Request, bus http.Handler) {
		if r.ContentLength > 1200 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			bus.ServeHTTP(w, r)
		}
	})
	const catalogEntry = "/admin/event-types/hub.contact.created"
	l.bus.Admin.Delete(catalogEntry, nil).Expect(http.StatusNoContent)
	l.hub.Admin.Post(linkPath+"/retry", nil).Expect(http.StatusOK)
	assert.Equal(t, subjects, l.published("subject"))
	assert.Contains(t, l.await(`{"parked":1}`).Text("lastError"), "hub.contact.created")
	assert.Contains(t, l.hub.Admin.Get("/metrics").Body, "hub_outbox_parked_events 1")

	l.bus.Admin.Put(catalogEntry, obj{"schema": obj{}}).Expect(http.StatusCreated)
	l.hub.Admin.Post(linkPath+"/retry", nil).Expect(http.StatusOK)
	assert.Equal(t, append(subjects, parked), l.published("subject"))
	l.await(`{"parked":0,"lastError":null}`)
}

func TestAnEventThatTheBusFindsTooLargeIsParked(t *testing.T) {
	t.Parallel()
	l := newLinked(t, nil)
	l.gateway.fail(answering(http.StatusRequestEntityTooLarge, `{"code":"payload_too_large","error":"the body is too large"}`))
	l.write(1)
	assert.Contains(t, l.await(`{"parked":1,"pending":0}`).Text("lastError"), "too large")
	l.gateway.mend()
	assert.Equal(t, l.write(1), l.published("subject"))
}

func TestTheProbeEndsOnlyTheWaitsOfAnOutage(t *testing.T) {
	t.Parallel()
	l := newLinked(t, nil)
	l.gateway.fail(func(w http.ResponseWriter, r *http.Request, bus http.Handler) {
		w.Header().Set("Retry-After", "600")
		answering(http.StatusTooManyRequests, `{"code":"rate_limited","error":"slow down"}`)(w, r, bus)
	})
	subjects := l.write(1)
	l.awaitError("slow down")
	l.gateway.mend()

	// A second link, with the same key, waits out an outage. Its release shows that the probe has run.
	l.hub.Exec(`INSERT INTO outbox_links (tenant_id, slug, sealed_key, fingerprint, outage, next_attempt_at)
		SELECT gen_random_uuid(), slug, sealed_key, fingerprint, true, next_attempt_at FROM outbox_links`)
	l.hub.Clock.Advance(15 * time.Second)
	const waiting = "SELECT count(*) FROM outbox_links WHERE next_attempt_at IS NOT NULL"
	enginetest.Eventually(t, "the probe has run", func() bool { return l.hub.Count(waiting+" AND outage") == 0 })
	assert.Equal(t, 1, l.hub.Count(waiting))

	l.hub.Clock.Advance(10 * time.Minute)
	assert.Equal(t, subjects, l.published("subject"))
}

func TestARejectedKeyPausesTheQueueOnlyIfItIsStillTheStoredOne(t *testing.T) {
	t.Parallel()
	l := newLinked(t, nil)
	key := l.newKey("acme", "hub")
	subjects := l.write(1)
	assert.NotEmpty(t, l.await(`{"paused":true}`).Text("pausedAt"))
	subjects = append(subjects, l.write(1)...)
	l.await(`{"paused":true,"pending":2}`)
	assert.False(t, l.hub.Admin.Put(linkPath, obj{"apiKey": key}).Expect(http.StatusOK).JSON("paused").Bool())
	assert.Equal(t, subjects, l.published("subject"))

	// Now the old key's 401 is held back until the new key is stored.
	held, release := make(chan struct{}, 1), make(chan struct{})
	l.gateway.fail(func(w http.ResponseWriter, r *http.Request, bus http.Handler) {
		if r.Header.Get("X-Engine-Key") == key {
			held <- struct{}{}
			<-release
		}
		bus.ServeHTTP(w, r)
	})
	next := l.newKey("acme", "hub")
	subjects = append(subjects, l.write(1)...)
	receive(t, held)
	l.hub.Admin.Put(linkPath, obj{"apiKey": next}).Expect(http.StatusOK)
	close(release)
	assert.Equal(t, subjects, l.published("subject"))
	l.await(`{"paused":false}`)
}
