package dispatch_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

func TestTwoReplicasKeepOrderWhileAFifthOfTheAttemptsFail(t *testing.T) {
	b, acme, agents := start(t, enginetest.Setup{Env: enginetest.Env{"RETRY_SCHEDULE": "1ms,1ms"}})
	replicas := []bustest.Tenant{acme, acme.On(b.Replica(nil))}
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	agents.Answer(func(w http.ResponseWriter, _ bustest.Receipt) {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(5) == 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})

	const subjects, each = 20, 30
	var publishers sync.WaitGroup
	for subject := range subjects {
		publishers.Go(func() {
			for i, names := range slices.Collect(slices.Chunk(bustest.Names(fmt.Sprint("s", subject), each), 3)) {
				replicas[i%2].Publish(names...)
			}
		})
	}
	publishers.Wait()

	enginetest.Eventually(t, "all have ended", func() bool { got := acme.Counts(""); return got.Delivered+got.Dead == subjects*each })
	for subject := range subjects {
		name := fmt.Sprint("s", subject)
		assert.Equal(t, bustest.Names(name, each), slices.Compact(agents.Names(name+"/")))
	}
	got := acme.Counts("")
	assert.Equal(t, counts{Delivered: int64(len(acme.All("/deliveries?status=delivered"))), Dead: int64(len(acme.All("/deliveries?status=dead")))}, got)
}

func TestAPublishWakesTheOwnerOnAnotherReplica(t *testing.T) {
	b, acme, agents := start(t, enginetest.Setup{Poll: time.Hour})
	other := acme.On(b.Replica(nil))
	const listeners = ` FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%' AND state = 'idle'`
	bothListen := func() bool { return b.Count("SELECT count(*)"+listeners) == 2 }
	enginetest.Eventually(t, "both replicas listen", bothListen)
	b.Exec("SELECT pg_terminate_backend(pid, 60000)" + listeners)
	enginetest.Eventually(t, "both listen again", bothListen)

	acme.Publish("a/0")
	agents.Await(1)
	other.Publish("a/1")
	agents.Await(2)
	assert.Equal(t, 1, b.Count("SELECT epoch FROM leases"), "the first replica still owns the subscription")
}

func TestAnOwnerThatLostItsLeaseIsFencedOut(t *testing.T) {
	t.Parallel()
	database := enginetest.Database(t)
	proxy := enginetest.NewProxy(t, database)
	b := bustest.Start(t, enginetest.Setup{Env: enginetest.Env{"DATABASE_URL": proxy.URL}})
	agents := b.Acme.Subscribe("agents", bustest.Everything)
	failLate := make(chan struct{})
	agents.Answer(func(w http.ResponseWriter, _ bustest.Receipt) {
		<-failLate
		w.WriteHeader(http.StatusInternalServerError)
	})
	ids := b.Acme.Publish("a/0", "a/1")
	agents.Await(1)

	// The owner is cut off from Postgres with a failure that it cannot save.
	thaw := proxy.Freeze()
	defer thaw()
	close(failLate)
	enginetest.Eventually(t, "the attempt has failed", agents.Idle)
	agents.Answer(nil)
	successor := b.Replica(enginetest.Env{"DATABASE_URL": database})
	successor.Exec("UPDATE leases SET expires_at = now()")
	acme := b.Acme.On(successor)
	acme.Await("agents", counts{Delivered: 2})

	thaw()
	b.Stop()
	assert.Equal(t, []string{"a/0", "a/0", "a/1"}, agents.Names(""))
	assert.Equal(t, []string{"200"}, acme.Get(acme.DeliveryOf(ids[0])).Texts("attemptLog.#.status"), "the stale failure was discarded")
	assert.Equal(t, counts{Delivered: 2}, acme.Counts(""))
}

// The lease runs on real time, so this test lasts as long as one.
func TestAnOwnerThatCannotRenewItsLeaseStopsSending(t *testing.T) {
	t.Parallel()
	proxy := enginetest.NewProxy(t, enginetest.Database(t))
	b := bustest.Start(t, enginetest.Setup{AttemptTimeout: time.Hour, Env: enginetest.Env{"DATABASE_URL": proxy.URL}})
	agents := b.Acme.Subscribe("agents", bustest.Everything)
	agents.Hold("a/0")
	b.Acme.Publish("a/0", "a/1")
	agents.Await(1)

	thaw := proxy.Freeze()
	defer thaw()
	enginetest.Eventually(t, "the attempt is cancelled", agents.Idle)
	agents.Answer(nil)
	thaw()
	b.Acme.Await("agents", counts{Delivered: 2})
	assert.Equal(t, []string{"a/0", "a/0", "a/1"}, agents.Names(""))
	assert.Equal(t, []string{"1", "1"}, b.Acme.Get("/deliveries").Texts("#.attempts"), "the cancelled attempt does not count")
}

func TestAShutdownFinishesAndSavesTheAttemptsInFlight(t *testing.T) {
	b, acme, agents := start(t, enginetest.Setup{})
	release := agents.Hold("a/0")
	acme.Publish("a/0", "a/1")
	agents.Await(1)
	next := b.Replica(nil)

	var stopping sync.WaitGroup
	stopping.Go(b.Stop)
	enginetest.Eventually(t, "the replica refuses requests", func() bool {
		response, err := http.Get(b.URL + "/health")
		return err != nil || response.Body.Close() != nil
	})
	release()
	stopping.Wait()

	acme.On(next).Await("agents", counts{Delivered: 2})
	assert.Equal(t, []string{"a/0", "a/1"}, agents.Names(""), "nothing is repeated")
}

func TestDeliveryOutlastsADatabaseOutage(t *testing.T) {
	t.Parallel()
	proxy := enginetest.NewProxy(t, enginetest.Database(t))
	b := bustest.Start(t, enginetest.Setup{Env: enginetest.Env{"DATABASE_URL": proxy.URL}})
	agents := b.Acme.Subscribe("agents", bustest.Everything)
	release := agents.Hold("a/0")
	b.Acme.Publish(bustest.Names("a", 3)...)
	agents.Await(1)

	proxy.Cut()
	release()
	b.Acme.Post("/events", bustest.Event("refused")).Expect(http.StatusServiceUnavailable)
	proxy.Restore()
	enginetest.Eventually(t, "all three are saved as delivered", func() bool { return b.Acme.Get("/deliveries/summary").JSON("delivered").Int() == 3 })
	assert.Equal(t, bustest.Names("a", 3), agents.Names(""))
}
