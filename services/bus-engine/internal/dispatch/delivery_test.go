package dispatch_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

type counts = bustest.Counts

func start(t *testing.T, setup enginetest.Setup) (*bustest.Bus, bustest.Tenant, *bustest.Consumer) {
	t.Helper()
	t.Parallel()
	b := bustest.Start(t, setup)
	return b, b.Acme, b.Acme.Subscribe("agents", bustest.Everything)
}

func TestADeliveryCarriesTheEnvelopeAndItsHeaders(t *testing.T) {
	// No poll comes during the test, so the delivery must be woken by the publish.
	b, acme, agents := start(t, enginetest.Setup{Poll: time.Hour})
	const id, data = "01J9ZK3Q8X5V2M7N4P6R8T0W1Y", `{"z":9007199254740993,"a":[1.10,1e2],"text":"a\u0000<ñ>"}`
	acme.With("X-Actor", "panel:ana").With("X-Request-Id", "req-1").Post("/events", `{
		"id": "`+strings.ToLower(id)+`", "type": "whatsapp.message.received", "subject": "contact:1:2",
		"time": "2026-10-07T11:03:11.5-03:00", "data": `+data+`}`).Expect(http.StatusAccepted)

	got := agents.Await(1)[0]
	assert.Equal(t, "POST /acme/inbound", got.Method+" "+got.URL.Path)
	assert.Equal(t, `{"id":"`+id+`","tenant":"acme","type":"whatsapp.message.received","version":1,"time":"2026-10-07T14:03:11.5Z",`+ //nolint:testifylint // the order of the keys and the digits count
		`"source":"whatsapp","subject":"contact:1:2","actor":"panel:ana","requestId":"req-1","data":`+data+`}`, got.Body)
	for name, want := range map[string]string{
		"Content-Type": "application/json", "X-Bus-Event-Id": id, "X-Event-Id": id, "X-Event-Timestamp": "2026-10-07T14:03:11.5Z",
		"X-Bus-Delivery-Attempt": "1", "X-Request-Id": "req-1", "X-Actor": "bus:whatsapp", "Idempotency-Key": "",
	} {
		assert.Equal(t, want, got.Header.Get(name), name)
	}
	assert.NoError(t, event.Verify(got.Header.Get("X-Bus-Signature"), []byte(got.Body), b.Clock.Now(), agents.Secret))
	acme.Await("agents", counts{Delivered: 1})
}

func TestRetriesFollowTheScheduleAndEndInADeadLetterThatUnblocks(t *testing.T) {
	b, acme, agents := start(t, enginetest.Setup{})
	agents.Fail("a/0")
	ids := acme.Publish("a/0", "a/1", "b/0")
	head, blocked := acme.DeliveryOf(ids[0]), acme.DeliveryOf(ids[1])

	for i, step := range []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour} {
		failed := acme.AwaitAttempts(head, i+1)
		require.Equal(t, int64(i+1), failed.JSON("attempts").Int())
		wait := failed.JSON("nextAttemptAt").Time().Sub(failed.JSON(fmt.Sprintf("attemptLog.%d.at", i)).Time())
		assert.True(t, wait >= step*9/10 && wait <= step*11/10+5*time.Second, "step %d is %s", i, wait)
		acme.Await("agents", counts{Pending: 1, Retrying: 1, Delivered: 1})
		assert.Equal(t, head, "/deliveries/"+acme.Get(blocked).Text("blockedBy"))
		b.Clock.Advance(wait)
	}

	acme.Await("agents", counts{Delivered: 2, Dead: 1})
	assert.Equal(t, append(slices.Repeat([]string{"a/0"}, 6), "a/1"), agents.Names("a/"))
	dead := acme.Get(head)
	assert.Equal(t, []string{"dead", "6", "500", "", ""}, dead.Texts("[status,attempts,lastStatus,nextAttemptAt,blockedBy]"))
	assert.Equal(t, []string{"1", "2", "3", "4", "5", "6"}, dead.Texts("attemptLog.#.attempt"))
	assert.Equal(t, "it broke\n", dead.Text("attemptLog.0.response"))
	assert.Equal(t, []string{"1", "200"}, acme.Get(blocked).Texts("[attempts,attemptLog.0.status]"), "no attempt is spent while blocked")

	last := agents.Receipts()[6]
	assert.Equal(t, "6", last.Header.Get("X-Bus-Delivery-Attempt"))
	assert.NoError(t, event.Verify(last.Header.Get("X-Bus-Signature"), []byte(last.Body), b.Clock.Now(), agents.Secret), "each attempt is signed afresh")
}

func TestRetryAfterLengthensAStepUpToTwoHours(t *testing.T) {
	_, acme, agents := start(t, enginetest.Setup{})
	agents.Answer(func(w http.ResponseWriter, r bustest.Receipt) {
		w.Header().Set("Retry-After", r.Subject)
		w.WriteHeader(http.StatusTooManyRequests)
	})
	for header, want := range map[string]time.Duration{
		"1": 10 * time.Second, "600": 10 * time.Minute, "99999999999999999999": 2 * time.Hour, "soon": 10 * time.Second,
		time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): time.Hour,
	} {
		failed := acme.AwaitAttempts(acme.DeliveryOf(acme.Publish(header)[0]), 1)
		wait := failed.JSON("nextAttemptAt").Time().Sub(failed.JSON("attemptLog.0.at").Time())
		assert.InDelta(t, want.Seconds(), wait.Seconds(), 6+want.Seconds()/100, header)
	}
}

func TestAMisbehavingConsumerEndsItsAttemptAndHarmsNobody(t *testing.T) {
	b, acme, agents := start(t, enginetest.Setup{AttemptTimeout: 2 * time.Second})
	loops, gone := acme.Subscribe("loops", bustest.Everything), acme.Subscribe("gone", bustest.Everything)
	gone.Server.Close()
	agents.Answer(func(w http.ResponseWriter, r bustest.Receipt) {
		switch r.Subject {
		case "redirect":
			http.Redirect(w, r.Request, loops.Server.URL, http.StatusFound)
		case "endless":
			w.WriteHeader(http.StatusBadGateway)
			for err := error(nil); err == nil; {
				_, err = w.Write([]byte("\x00\xff endless"))
			}
		case "drip":
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "drip a 200":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "hang":
			<-r.Context().Done()
		case "upgrade":
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
		case "hang up":
			panic(http.ErrAbortHandler)
		}
	})
	acme.Publish("redirect", "endless", "drip", "hang", "hang up", "upgrade", "drip a 200")

	acme.Await("loops", counts{Delivered: 7})
	acme.Await("gone", counts{Retrying: 7})
	acme.Await("agents", counts{Retrying: 7})
	assert.Len(t, loops.Receipts(), 7, "the redirect was not followed")
	failures := acme.Get("/deliveries?consumer=agents&order=asc")
	assert.Equal(t, []string{"302", "502", "503", "", "", "101", "200"}, failures.Texts("#.lastStatus"))
	assert.Equal(t, "no complete answer within 2s", failures.Text("3.lastError"))
	excerpt := acme.Get("/deliveries/" + failures.Text("1.id")).Text("attemptLog.0.response")
	assert.True(t, strings.Contains(excerpt, "endless") && len(excerpt) < 4096, excerpt)
	assert.NotContains(t, b.Logs(), `"level":"ERROR"`)
}

func TestAConnectionClosedWhileIdleCostsNoAttempt(t *testing.T) {
	_, acme, agents := start(t, enginetest.Setup{})
	for i, name := range bustest.Names("a", 20) {
		acme.Publish(name)
		acme.Await("agents", counts{Delivered: int64(i + 1)})
		agents.Server.CloseClientConnections()
	}
	assert.Equal(t, slices.Repeat([]string{"1"}, 20), acme.Get("/deliveries").Texts("#.attempts"))
}

func TestMaxConcurrencyCapsTheAttemptsInFlight(t *testing.T) {
	_, acme, agents := start(t, enginetest.Setup{})
	acme.Put("/subscriptions/agents", `{"maxConcurrency":3}`).Expect(http.StatusOK)
	release := agents.Hold("")
	ids := acme.Publish("a", "b", "c", "d", "e", "f")

	acme.Await("agents", counts{Delivering: 3, Pending: 3})
	assert.Len(t, agents.Await(3), 3)
	assert.Equal(t, []string{"c", "b", "a"}, acme.Get("/deliveries?status=delivering").Texts("#.subject"))
	assert.Equal(t, []string{"f", "e", "d"}, acme.Get("/deliveries?status=pending").Texts("#.subject"))
	acme.Post(acme.DeliveryOf(ids[0])+"/redeliver", nil).Expect(http.StatusConflict)

	acme.Put("/subscriptions/agents", `{"maxConcurrency":5}`).Expect(http.StatusOK)
	acme.Await("agents", counts{Delivering: 5, Pending: 1})
	release()
	acme.Await("agents", counts{Delivered: 6})
}

// The backlog is larger than the owner's window, so the other subject is reached only if the window makes room.
func TestABacklogBehindOneSubjectHoldsUpNoOther(t *testing.T) {
	for _, trouble := range []string{"fails", "hangs"} {
		t.Run(trouble, func(t *testing.T) {
			b, acme, agents := start(t, enginetest.Setup{AttemptTimeout: time.Hour})
			release := func() { agents.Answer(nil); b.Clock.Advance(bustest.LongestStep) }
			if agents.Fail("stuck/"); trouble == "hangs" {
				release = agents.Hold("stuck/")
			}
			backlog := bustest.Names("stuck", 2500)
			acme.Publish(backlog...)
			acme.Publish("other/0")
			enginetest.Eventually(t, "the other subject arrives", func() bool { return len(agents.Names("other/")) == 1 })

			release()
			acme.Await("agents", counts{Delivered: 2501})
			assert.Equal(t, backlog, slices.Compact(agents.Names("stuck/")))
			assert.Zero(t, b.Count("SELECT count(*) FROM lanes"))
		})
	}
}

func TestLargeEventsArriveWholeAndInOrder(t *testing.T) {
	_, acme, agents := start(t, enginetest.Setup{})
	acme.SetActive("agents", false)
	text := strings.Repeat("x", 1<<20-200)
	for i := range 10 {
		acme.Post("/events", fmt.Sprintf(`{"type":%q,"subject":"a","data":{"name":"a/%d","text":"%s"}}`, bustest.Type, i, text)).Expect(http.StatusAccepted)
	}
	acme.SetActive("agents", true)
	for _, receipt := range agents.Await(10) {
		assert.True(t, strings.HasSuffix(receipt.Body, text+`"}}`))
	}
	assert.Equal(t, bustest.Names("a", 10), agents.Names(""))
	assert.Less(t, len(acme.Get("/events").Rows()), 10, "a page is bounded in bytes")
	assert.Equal(t, bustest.Names("a", 10), enginetest.Column(acme.All("/events?order=asc"), "data.name"))
}

func TestAConsumerThatHangsInManyTenantsLeavesRoomForOthersLargeEvents(t *testing.T) {
	b, acme, agents := start(t, enginetest.Setup{AttemptTimeout: time.Hour})
	hanging := b.Consumer("hanging")
	hanging.Hold("")
	large := func(subject int) string {
		return fmt.Sprintf(`{"type":%q,"subject":"%d","data":{"text":"%s"}}`, bustest.Type, subject, strings.Repeat("x", 1<<20-500))
	}
	for i := range 4 {
		tenant := b.NewTenant(fmt.Sprint("tenant-", i))
		tenant.Put("/subscriptions/hanging", bustest.Everything).Expect(http.StatusCreated)
		for subject := range 4 {
			tenant.Post("/events", large(subject)).Expect(http.StatusAccepted)
		}
	}
	acme.Post("/events", large(0)).Expect(http.StatusAccepted)
	agents.Await(1)
	assert.Len(t, hanging.Await(12), 12, "the consumer has used up its own share, and no more")
}

func TestAPauseAppliesAtOnceAndResumingWakesRetries(t *testing.T) {
	b, acme, agents := start(t, enginetest.Setup{Env: enginetest.Env{"RETRY_SCHEDULE": "1000h"}})
	var paused atomic.Bool
	released := make(chan struct{})
	agents.Answer(func(w http.ResponseWriter, r bustest.Receipt) {
		assert.False(t, paused.Load(), "%s was attempted during the pause", r.Name)
		if r.Name == "failing/0" {
			w.WriteHeader(http.StatusInternalServerError)
		} else {
			<-released
		}
	})
	acme.Publish("failing/0", "slow/0", "slow/1")
	acme.Await("agents", counts{Retrying: 1, Delivering: 1, Pending: 1})

	acme.SetActive("agents", false)
	paused.Store(true)
	close(released)
	acme.Publish("slow/2", "failing/1")
	acme.Await("agents", counts{Retrying: 1, Delivered: 1, Pending: 3})
	enginetest.Eventually(t, "the lease is released", func() bool { return b.Count("SELECT count(*) FROM leases WHERE expires_at > now()") == 0 })

	agents.Answer(nil)
	acme.SetActive("agents", true)
	acme.Await("agents", counts{Delivered: 5})
	assert.Equal(t, []string{"failing/0", "failing/0", "failing/1"}, agents.Names("failing/"))
	assert.Equal(t, bustest.Names("slow", 3), agents.Names("slow/"))
}
