package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

// kill moves the clock until the consumer's summary has that many dead letters.
func kill(t *testing.T, b *bustest.Bus, consumer string, dead int64) {
	t.Helper()
	enginetest.Eventually(t, "the failing deliveries are dead", func() bool {
		// The retry is read first. Read second, it could be that of the delivery which the last death let through.
		due := b.Acme.Get("/deliveries?status=retrying&consumer=" + consumer).JSON("0.nextAttemptAt").Time()
		if b.Acme.Counts(consumer).Dead >= dead {
			return true
		}
		b.Clock.Advance(max(due.Sub(b.Clock.Now()), 0))
		return false
	})
}

func TestRedeliveringOne(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	agents.Fail("a/")
	ids := acme.Publish("a/0", "a/1", "a/2", "b/0")
	first, second, third := acme.DeliveryOf(ids[0]), acme.DeliveryOf(ids[1]), acme.DeliveryOf(ids[2])
	kill(t, b, "agents", 1)
	acme.AwaitAttempts(second, 1)
	conflict(acme.Post(acme.DeliveryOf(ids[3])+"/redeliver", nil), "replay")

	assert.Equal(t, "pending", acme.Post(third+"/redeliver", nil).Expect(http.StatusAccepted).Text("status"))
	acme.AwaitAttempts(second, 2)
	assert.Empty(t, agents.Names("a/2"), "a blocked delivery wakes its lane's head, and does not overtake it")

	agents.Answer(nil)
	agents.Forget()
	revived := acme.Post(first+"/redeliver", nil).Expect(http.StatusAccepted)
	assert.Equal(t, []string{"pending", "0", ids[0], "false"}, revived.Texts("[status,attempts,eventId,replay]"))
	acme.Await("agents", counts{Delivered: 2, Retrying: 1, Pending: 1})
	assert.Equal(t, []string{"1", "2", "3", "4", "5", "6", "1"}, acme.Get(first).Texts("attemptLog.#.attempt"))

	acme.Post(second+"/redeliver", nil).Expect(http.StatusAccepted)
	acme.Await("agents", counts{Delivered: 4})
	assert.Equal(t, bustest.Names("a", 3), agents.Names(""))
	invalid(acme.Get("/deliveries/42"), "id")
	missing(acme.Get(strings.TrimSuffix(first, "0") + "9"))
}

func TestRecoveringFromANightsOutage(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	agents.Fail("")
	subjects := []string{"a", "b", "c"}

	// For ten hours each subject gets an event an hour, and the clock stops at every retry.
	for hour := range 10 {
		for _, subject := range subjects {
			acme.Publish(fmt.Sprintf("%s/%d", subject, hour))
		}
		for end := b.Clock.Now().Add(time.Hour); b.Clock.Now().Before(end); {
			next := end
			enginetest.Eventually(t, "every lane waits for a retry", func() bool {
				next = end
				waiting := acme.Get("/deliveries?status=retrying").JSON("#.nextAttemptAt").Array()
				for _, due := range waiting {
					if due.Time().Before(next) {
						next = due.Time()
					}
				}
				return len(waiting) == len(subjects) && (next.Equal(end) || next.After(b.Clock.Now()))
			})
			b.Clock.Advance(max(next.Sub(b.Clock.Now()), 0))
		}
	}

	acme.SetActive("agents", false)
	enginetest.Eventually(t, "the owner has let go", func() bool { return b.Count("SELECT count(*) FROM leases WHERE expires_at > now()") == 0 })
	night := acme.Counts("agents")
	require.GreaterOrEqual(t, night.Dead, int64(3*len(subjects)), "a delivery lasts about 2 h 36 min")
	assert.Equal(t, slices.Repeat([]string{"6"}, int(night.Dead)), acme.Get("/deliveries?status=dead").Texts("#.attempts"))
	assert.Equal(t, slices.Repeat([]string{"0"}, int(night.Pending)), acme.Get("/deliveries?status=pending").Texts("#.attempts"))

	agents.Answer(nil)
	agents.Forget()
	assert.Equal(t, night.Dead, acme.Post("/deliveries/redeliver", `{"consumer":"agents"}`).Expect(http.StatusAccepted).JSON("requeued").Int())
	acme.SetActive("agents", true)
	acme.Await("agents", counts{Delivered: 30})
	for _, subject := range subjects {
		assert.Equal(t, bustest.Names(subject, 10), agents.Names(subject+"/"))
	}
}

func TestBulkRedeliverySelects(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, enginetest.Setup{Env: enginetest.Env{"RETRY_SCHEDULE": "1h"}})
	acme := b.Acme
	agents := acme.Subscribe("agents", bustest.Everything)
	agents.Fail("")
	acme.Publish("old")
	kill(t, b, "agents", 1)
	between := b.Clock.Now().Format(time.RFC3339Nano)
	acme.Publish("new")
	kill(t, b, "agents", 2)
	acme.Publish("retrying")
	acme.Await("agents", counts{Dead: 2, Retrying: 1})
	agents.Answer(nil)

	requeue := func(members string) string {
		return acme.Post("/deliveries/redeliver", `{"consumer":"agents",`+members+`}`).Expect(http.StatusAccepted).Text("requeued")
	}
	assert.Equal(t, "1", requeue(`"since":"`+between+`"`))
	acme.Await("agents", counts{Dead: 1, Retrying: 1, Delivered: 1})
	assert.Equal(t, "0", requeue(`"status":["retrying"],"until":"`+between+`"`))
	assert.Equal(t, "2", requeue(`"status":["dead","retrying"]`))
	acme.Await("agents", counts{Delivered: 3})

	invalid(acme.Post("/deliveries/redeliver", `{"consumer":"agents","status":["delivered"]}`), "dead, retrying")
	invalid(acme.Post("/deliveries/redeliver", `{"consumer":"agents","since":"2026-02-02","until":"2026-02-01"}`), "until")
	missing(acme.Post("/deliveries/redeliver", `{"consumer":"nobody"}`))
}

func TestReplayRanges(t *testing.T) {
	_, acme := start(t)
	var ids []string
	for day := range 5 {
		eventType := []string{"whatsapp.message.received", "whatsapp.message.status"}[day%2]
		ids = append(ids, acme.Post("/events", fmt.Sprintf(`{"type":%q,"subject":"a","time":"2026-10-0%d","data":{"name":"%d"}}`, eventType, day+1, day)).Text("ids.0"))
	}
	agents := acme.Subscribe("agents", bustest.Everything)
	const path = "/subscriptions/agents/replay"

	delivered := int64(0)
	for body, want := range map[string]string{
		`{"from":"` + ids[1] + `","to":"` + strings.ToLower(ids[3]) + `"}`:   "123",
		`{"from":"2026-10-02","to":"2026-10-04T00:00:00Z"}`:                  "12",
		`{"from":"` + ids[3] + `"}`:                                          "34",
		`{"from":"2026-10-01","to":"` + ids[3] + `","types":["*.*.status"]}`: "13",
		`{"from":"2030-01-01"}`:                                              "",
	} {
		agents.Forget()
		answer := fmt.Sprintf(`{"enqueued":%d,"skipped":0}`, len(want))
		assert.JSONEq(t, answer, acme.Post(path, `{"dryRun":true,`+body[1:]).Expect(http.StatusAccepted).Body)
		assert.JSONEq(t, answer, acme.Post(path, body).Expect(http.StatusAccepted).Body)
		delivered += int64(len(want))
		acme.Await("agents", counts{Delivered: delivered})
		assert.Equal(t, want, strings.Join(agents.Names(""), ""), body)
		for _, receipt := range agents.Receipts() {
			assert.True(t, gjson.Get(receipt.Body, "replay").Bool())
			assert.Contains(t, ids, receipt.Header.Get("X-Event-Id"))
		}
	}
	assert.Equal(t, []string{"true", "true", "true"}, acme.Get("/events/"+ids[3]).Texts("deliveries.#.replay"))

	for body, cause := range map[string]string{
		`{}`: "from is required", `{"from":"yesterday"}`: "from must be", `{"from":"2026-10-01T10:00:00"}`: "zone",
		`{"from":"` + ulid.Make().String() + `"}`: "from must be the id", `{"from":"` + ids[2] + `","to":"` + ids[1] + `"}`: "before from",
		`{"from":"2026-10-02","to":"2026-10-01"}`: "before from", `{"from":"2026-10-01","types":["car*"]}`: "types[0]",
	} {
		invalid(acme.Post(path, body), cause)
	}
	missing(acme.Post("/subscriptions/nobody/replay", `{"from":"2026-10-01"}`))
}

func TestANewConsumerGetsItsHistoryBeforeWhatIsLive(t *testing.T) {
	_, acme := start(t)
	names := bustest.Names("a", 1300)
	acme.Publish(names[:1200]...)
	agents := acme.Subscribe("agents", `{"types":["*"],"active":false}`)
	live := acme.Publish(names[1200:]...)

	// Replays that overlap one another and more publishing queue each event once.
	var work sync.WaitGroup
	for range 3 {
		work.Go(func() {
			replayed := acme.Post("/subscriptions/agents/replay", `{"from":"2000-01-01"}`)
			assert.GreaterOrEqual(t, replayed.JSON("skipped").Int(), int64(100), replayed.Body)
		})
	}
	work.Go(func() { acme.Publish(bustest.Names("b", 200)...) })
	work.Wait()
	assert.Equal(t, counts{Pending: 1500}, acme.Counts("agents"))
	assert.Equal(t, acme.Get("/deliveries?order=asc").Text("0.id"), acme.Get(acme.DeliveryOf(live[0])).Text("blockedBy"))

	acme.SetActive("agents", true)
	acme.Await("agents", counts{Delivered: 1500})
	assert.Equal(t, names, agents.Names("a/"))
}

func TestAReplayTakesItsPlaceInALaneThatIsRunning(t *testing.T) {
	_, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	acme.Publish("a/0")
	acme.Await("agents", counts{Delivered: 1})
	release := agents.Hold("a/1")
	acme.Publish("a/1", "a/2")
	agents.Await(2)

	assert.JSONEq(t, `{"enqueued":1,"skipped":2}`, acme.Post("/subscriptions/agents/replay", `{"from":"2000-01-01"}`).Body)
	release()
	acme.Await("agents", counts{Delivered: 4})
	assert.Equal(t, []string{"a/0", "a/1", "a/0", "a/2"}, agents.Names(""))
}

func TestAKeyedReplayCommitsItsChunksAsItGoesAndRunsOnce(t *testing.T) {
	b, acme := start(t)
	acme.Publish(bustest.Names("a", 1100)...)
	agents := acme.Subscribe("agents", bustest.Everything)
	keyed := acme.With("Idempotency-Key", "k")
	replay := func() *enginetest.Response {
		return keyed.Post("/subscriptions/agents/replay", `{"from":"2000-01-01"}`)
	}

	// The replay is held after its last chunk, where it records its answer.
	release := b.HoldLock("LOCK idempotency_records IN SHARE MODE")
	var first sync.WaitGroup
	first.Go(func() { assert.Equal(t, "1100", replay().Text("enqueued")) })
	acme.Await("agents", counts{Delivered: 1100})
	replay().Refused(http.StatusConflict, "idempotency_in_progress")
	release()
	first.Wait()

	assert.Equal(t, "true", replay().Expect(http.StatusAccepted).Header.Get("Idempotent-Replayed"))
	assert.Len(t, agents.Receipts(), 1100)
}

func TestRetentionDropsNothingSilently(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	b := bustest.Start(t, enginetest.Setup{Poll: 5 * time.Millisecond, Env: enginetest.Env{"RETRY_SCHEDULE": "10000h"}})
	acme := b.Acme
	agents := acme.Subscribe("agents", bustest.Everything)
	acme.Subscribe("paused", `{"types":["*"],"filter":{"name":"queued"},"active":false}`)
	agents.Fail("stuck")
	acme.Publish("delivered", "stuck/0", "stuck/1", "queued")
	acme.Await("", counts{Delivered: 2, Retrying: 1, Pending: 2})
	assert.WithinDuration(t, b.Clock.Now(), acme.Get("/deliveries/summary").JSON("oldestPendingAt").Time(), time.Minute)
	events := func() []string { return acme.Get("/events?order=asc").Texts("#.data.name") }

	b.Clock.Advance(29 * day)
	acme.Post("/events", with(`"time":"2001-01-01","data":{"name":"recent"}`)).Expect(http.StatusAccepted)
	b.Clock.Advance(2 * day)
	acme.Await("", counts{Delivered: 2, Dead: 3})
	assert.Equal(t, []string{"stuck/0", "stuck/1", "queued", "recent"}, events(), "it counts from receipt, and dead letters keep their events")
	assert.Contains(t, acme.Get("/deliveries?status=dead").Text("0.lastError"), "retention")
	assert.Equal(t, "null", acme.Get("/deliveries/summary").JSON("oldestPendingAt").Raw)

	// A dead letter that is redelivered has the whole period again.
	b.Clock.Advance(20 * day)
	acme.Post("/deliveries/redeliver", `{"consumer":"paused"}`).Expect(http.StatusAccepted)
	b.Clock.Advance(20 * day)
	acme.Await("", counts{Delivered: 1, Pending: 1})
	assert.Equal(t, []string{"queued"}, events())
	assert.Zero(t, b.Count("SELECT count(*) FROM failed_attempts"))
}

func TestListingDeliveriesAgreesWithAPlainFilter(t *testing.T) {
	b, acme := start(t)
	acme.Subscribe("paused", `{"types":["*"],"active":false}`)
	agents := acme.Subscribe("agents", `{"types":["whatsapp.message.status"]}`)
	agents.Fail("")
	// The paused consumer's shelf is large, and the other's are small, so both ways of searching run.
	for batch := range 21 {
		var events []string
		for i := range 100 {
			verb := map[bool]string{true: "status", false: "received"}[i == 7 && batch%4 == 0]
			events = append(events, fmt.Sprintf(`{"type":"whatsapp.message.%s","subject":"s%d"}`, verb, (i+batch)%10))
		}
		acme.Post("/events", array(events...)).Expect(http.StatusAccepted)
	}
	kill(t, b, "agents", 6)
	agents.Answer(nil)
	acme.Post("/subscriptions/agents/replay", `{"from":"2000-01-01"}`).Expect(http.StatusAccepted)
	acme.Await("agents", counts{Dead: 6, Delivered: 6})
	all := acme.All("/deliveries?order=asc&limit=500")
	require.Len(t, all, 2112)
	eventID := acme.Get("/deliveries?status=dead").Text("0.eventId")

	for query, keep := range map[string]string{
		"limit=5&consumer=agents":                   `#(consumer=="agents")#`,
		"limit=5&status=dead,delivered":             `#(status%"de*")#`,
		"limit=5&status=retrying":                   `#(status=="retrying")#`,
		"limit=1&eventId=" + eventID:                `#(eventId=="` + eventID + `")#`,
		"limit=50&subject=s7":                       `#(subject=="s7")#`,
		"limit=2&type=*.*.status":                   `#(type%"*status")#`,
		"limit=500&type=whatsapp.*&status=pending":  `#(status=="pending")#`,
		"limit=2&subject=s7&type=*.*.status":        `#(subject=="s7")#|#(type%"*status")#`,
		"limit=2&consumer=agents&type=*.*.received": `#(type=="none")#`,
	} {
		want := enginetest.Column(gjson.Get(array(enginetest.Column(all, "@this")...), keep).Array(), "id")
		require.Equal(t, want, enginetest.Column(acme.All("/deliveries?order=asc&"+query), "id"), query)
		slices.Reverse(want)
		require.Equal(t, want, enginetest.Column(acme.All("/deliveries?"+query), "id"), query)
	}
	missing(acme.Get("/deliveries/summary?consumer=agnts"), "agnts")
	invalid(acme.Get("/deliveries?status=failed"), "pending, retrying, delivering, delivered, dead")

	metrics := b.Admin.Get("/metrics").Expect(http.StatusOK).Body
	for _, line := range []string{
		`bus_backlog_deliveries{consumer="paused"} 2100`, `bus_dead_letters{consumer="agents"} 6`, `bus_backlog_age_seconds{consumer="agents"} 0`,
		`bus_events_published_total{result="accepted"} 2100`, `bus_delivery_attempts_total{consumer="agents",outcome="failed"} 30`,
		`bus_delivery_attempt_duration_seconds_count{consumer="agents"} 42`,
		`bus_http_request_duration_seconds_count{route="POST /:tenant/events",status="202"} 21`,
	} {
		assert.Contains(t, metrics, line+"\n")
	}
	assert.NotContains(t, metrics, "acme", "tenants are no label")
}

func TestRetentionHoldsNoPublishUp(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, enginetest.Setup{Poll: 5 * time.Millisecond})
	b.Acme.Subscribe("agents", bustest.Everything)
	b.Acme.Publish("old")
	b.Acme.Await("agents", counts{Delivered: 1})

	// Retention is held inside its transaction, at the row that it is about to delete.
	release := b.HoldLock("SELECT FROM events FOR UPDATE")
	b.Clock.Advance(31 * 24 * time.Hour)
	b.AwaitLockWaiters(1)
	b.Acme.Publish("new")
	b.Acme.Await("agents", counts{Delivered: 2})

	release()
	b.Acme.Await("agents", counts{Delivered: 1})
	assert.Equal(t, []string{"new"}, b.Acme.Get("/events").Texts("#.subject"))
}
