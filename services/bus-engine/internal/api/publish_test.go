package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

// with is a valid event that also has the given members.
func with(members string) string {
	return `{"type":"` + bustest.Type + `","subject":"s",` + members + `}`
}

func withID(id string) string { return with(`"id":"` + id + `"`) }

func array(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func TestPublishFillsTheBlanks(t *testing.T) {
	b, acme := start(t)
	published := func(client enginetest.Client, body string) *enginetest.Response {
		return acme.Get("/events/" + client.Post("/events", body).Expect(http.StatusAccepted).Text("ids.0")).Expect(http.StatusOK)
	}

	bare := published(acme.With("X-Request-Id", "req-1"), with(`"data":null`))
	assert.Equal(t, []string{"acme", "whatsapp", "1", "unknown:", "req-1", "{}", "[]"}, bare.Texts("[tenant,source,version,actor,requestId,data,deliveries]"))
	assert.WithinDuration(t, b.Clock.Now(), bare.JSON("time").Time(), time.Minute)

	headed := acme.With("X-Actor", "panel:ana").With("X-Request-Id", "req-1")
	assert.Equal(t, "panel:ana", published(headed, with(`"data":{}`)).Text("actor"))
	own := published(headed, with(`"actor":"agent:sales","requestId":"req-2","tenant":"acme","source":"whatsapp","time":"2026-10-07"`))
	assert.Equal(t, []string{"agent:sales", "req-2", "2026-10-07T00:00:00Z"}, own.Texts("[actor,requestId,time]"))
}

func TestABadEventRefusesItsBatchAndSaysWhy(t *testing.T) {
	b, acme := start(t)
	acme.Subscribe("agents", bustest.Everything)
	b.Register("whatsapp")
	whatsapp := acme.As("whatsapp")

	for event, path := range map[string]string{
		`{"subject":"s"}`:                       `["type"]`,
		`{"type":"` + bustest.Type + `"}`:       `["subject"]`,
		`{"type":7,"subject":"s"}`:              `["type"]`,
		`"text"`:                                `[]`,
		bustest.Event("a\tb"):                   `["subject"]`,
		bustest.Event(strings.Repeat("é", 257)): `["subject"]`,
		withID(""):                              `["id"]`,
		withID("01J9ZK3Q8X5V2M7N4P6R8T0W1U"):    `["id"]`,
		withID("81J9ZK3Q8X5V2M7N4P6R8T0W1Y"):    `["id"]`,
		with(`"version":0`):                     `["version"]`,
		with(`"version":1.5`):                   `["version"]`,
		with(`"version":9007199254740993`):      `["version"]`,
		with(`"time":"2026-10-07T14:03:11"`):    `["time"]`,
		with(`"time":"2026-02-30"`):             `["time"]`,
		with(`"tenant":"other"`):                `["tenant"]`,
		with(`"source":"hub"`):                  `["source"]`,
		with(`"actor":"a\r\nX-Evil: 1"`):        `["actor"]`,
		with(`"requestId":"a\r\nX-Evil: 1"`):    `["requestId"]`,
		with(`"data":[]`):                       `["data"]`,
		with(`"data":{"a":[1e999]}`):            `["data","a",0]`,
		with(`"data":{"a":1e-9999999}`):         `["data","a"]`,
		with(`"data":{"a":1,"a":2}`):            `["data","a"]`,
		with(`"Type":"x"`):                      `["Type"]`,
		with(`"replay":true`):                   `["replay"]`,
		`{"type":"hub.card.moved","subject":"s","data":{"entityType":"card","entityId":"1"}}`: `["type"]`,
	} {
		refusal := invalid(whatsapp.Post("/events", array(bustest.Event("good"), event)))
		assert.Equal(t, []string{"1"}, refusal.Texts("details.#.index"), event)
		assert.JSONEq(t, path, refusal.JSON("details.0.path").Raw, event)
	}
	surrogate := whatsapp.Post("/events", array(bustest.Event("good"), with(`"data":{"a":"\ud800"}`)))
	assert.Equal(t, "1", surrogate.Refused(http.StatusBadRequest, apierr.CodeInvalidJSON).Text("details.0.index"))
	invalid(whatsapp.Post("/events", `[]`), "1 to 100")
	invalid(whatsapp.Post("/events", array(slices.Repeat([]string{bustest.Event("a")}, 101)...)), "1 to 100")

	several := acme.Post("/events", array(
		`{"type":"hub.card.moved","subject":"s","data":{"entityType":7}}`, bustest.Event("good"), `{"type":"hub.card.flew","subject":"s"}`, with(`"version":2`),
	)).Refused(http.StatusBadRequest, "unknown_type", "data.entityId is required", "data.entityType", "hub.card.flew", "which has [1]")
	assert.Equal(t, []string{"0", "0", "2", "3"}, several.Texts("details.#.index"))
	every := acme.Post("/events", `{"time":"no","id":"x","surprise":1,"subject":7,"data":[],"type":"hub.card.flew"}`).Refused(http.StatusBadRequest, "unknown_type")
	assert.ElementsMatch(t, strings.Fields("time id surprise subject data type"), every.Texts("details.#.path.0"))

	assert.Empty(t, acme.Get("/events").Rows())
	assert.Equal(t, counts{}, acme.Counts(""))
}

func TestAnIDIsStoredOncePerTenant(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	a, c := ulid.Make().String(), ulid.Make().String()

	first := acme.Post("/events", array(with(`"id":"`+a+`","data":{"name":"first"}`), withID(strings.ToLower(a)), withID(c))).Expect(http.StatusAccepted)
	assert.JSONEq(t, fmt.Sprintf(`{"ids":[%q,%q,%q],"accepted":2,"duplicates":1}`, a, a, c), first.Body)
	assert.Equal(t, "1", acme.Post("/events", withID(a)).Expect(http.StatusAccepted).Text("duplicates"))
	assert.Equal(t, "first", acme.Get("/events/"+strings.ToLower(a)).Text("data.name"))
	assert.Equal(t, "1", b.NewTenant("other").Post("/events", withID(a)).Text("accepted"))

	b.Admin.Delete("/admin/event-types/"+bustest.Type, nil).Expect(http.StatusNoContent)
	assert.Equal(t, "1", acme.Post("/events", withID(a)).Expect(http.StatusAccepted).Text("duplicates"), "whatever the catalog now says")
	// Such a repeat is unchecked, so it must not reach a commit that it shares with other publishers.
	assert.Equal(t, "1", acme.Post("/events", `{"id":"`+a+`","type":"a.b.\u0000","subject":"s"}`).Expect(http.StatusAccepted).Text("duplicates"))
	acme.Post("/events", array(withID(a), bustest.Event("new"))).Refused(http.StatusBadRequest, "unknown_type", "item 1")
	acme.Await("agents", counts{Delivered: 2})
	assert.Len(t, agents.Receipts(), 2)
}

func TestRacingPublishersNeitherDoubleNorFailOneAnother(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	replicas := []bustest.Tenant{acme, acme.On(b.Replica(nil))}
	x, y := withID(ulid.Make().String()), withID(ulid.Make().String())

	var accepted atomic.Int64
	var publishers sync.WaitGroup
	for i := range 50 {
		publishers.Go(func() {
			client := replicas[i%2].Client
			if i%5 == 0 {
				client = client.With("Idempotency-Key", fmt.Sprint(i))
			}
			assert.Equal(t, http.StatusBadRequest, replicas[i%2].Post("/events", array(x, with(`"actor":"\u0000"`))).Status)
			response := client.Post("/events", []string{array(x, y), array(y, x), array(y, x, y)}[i%3])
			assert.Equal(t, http.StatusAccepted, response.Status, response.Body)
			assert.Equal(t, response.JSON("ids.#").Int(), response.JSON("accepted").Int()+response.JSON("duplicates").Int())
			accepted.Add(response.JSON("accepted").Int())
		})
	}
	publishers.Wait()
	assert.EqualValues(t, 2, accepted.Load())
	acme.Await("agents", counts{Delivered: 2})
	assert.Len(t, agents.Receipts(), 2)
}

// The first publish is held between drawing its position and committing. Without the tenant's lock the second would
// commit first, and the owner's cursor would pass over the first for good.
func TestAPublishThatCommitsLateKeepsItsPlace(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	other := acme.On(b.Replica(nil))
	b.Exec(`CREATE TABLE gate (); CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN IF NEW.envelope LIKE '%a/late%' THEN LOCK gate; END IF; RETURN NULL; END $$;
		CREATE TRIGGER wait_at_gate AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION wait_at_gate()`)
	open := b.HoldLock("LOCK gate")

	var publishers sync.WaitGroup
	publishers.Go(func() { acme.Publish("a/late") })
	b.AwaitLockWaiters(1)
	publishers.Go(func() { other.Publish("a/later") })
	b.AwaitLockWaiters(2)
	open()
	publishers.Wait()

	want := []string{"a/late", "a/later"}
	acme.Await("agents", counts{Delivered: 2})
	assert.Equal(t, want, agents.Names(""))
	assert.Equal(t, want, acme.Get("/events?order=asc").Texts("#.data.name"))
	acme.Post("/subscriptions/agents/replay", `{"from":"2000-01-01"}`).Expect(http.StatusAccepted)
	acme.Await("agents", counts{Delivered: 4})
	assert.Equal(t, slices.Concat(want, want), agents.Names(""))
}

func TestListingEventsAgreesWithAPlainFilter(t *testing.T) {
	b, acme := start(t)
	type stored struct {
		id, eventType, subject string
		time                   time.Time
	}
	// There are enough for several spans, and some are late, so that searches by time cross and skip spans.
	origin, types := time.Date(2026, 10, 1, 0, 0, 0, 0, time.UTC), []string{"hub.card.moved", "hub.card.created", "hub.card-link.created", bustest.Type}
	var all []stored
	for batch := range 33 {
		var events []string
		for i := batch * 100; i < batch*100+100; i++ {
			e := stored{ulid.Make().String(), types[i%7%4], fmt.Sprint("card:", i%50), origin.Add(time.Duration(i) * time.Minute)}
			if i%501 == 500 {
				e.time, e.eventType = origin.Add(-time.Hour), "hub.company.deleted"
			}
			all = append(all, e)
			events = append(events, fmt.Sprintf(`{"id":%q,"type":%q,"subject":%q,"time":%q,"data":{"entityType":"card","entityId":"1"}}`,
				e.id, e.eventType, e.subject, e.time.Format(time.RFC3339)))
		}
		acme.Post("/events", array(events...)).Expect(http.StatusAccepted)
	}
	enginetest.Eventually(t, "spans are closed", func() bool { return b.Count("SELECT count(*) FROM event_spans") == 3 })
	b.NewTenant("other").Publish("card:7")
	b.Admin.Delete("/admin/event-types/hub.company.deleted", nil).Expect(http.StatusNoContent)

	noon := origin.Add(36 * time.Hour)
	filters := map[string]func(stored) bool{
		"type=&subject=&source=&since=&until=":      func(stored) bool { return true },
		"type=hub.card.*":                           func(e stored) bool { return strings.HasPrefix(e.eventType, "hub.card.") },
		"type=*.*.created,hub.company.deleted":      func(e stored) bool { return strings.HasSuffix(e.eventType, "ted") },
		"type=billing.*":                            func(stored) bool { return false },
		"source=whatsapp":                           func(e stored) bool { return e.eventType == bustest.Type },
		"source=whatsapp&type=hub.*":                func(stored) bool { return false },
		"subject=card:7":                            func(e stored) bool { return e.subject == "card:7" },
		"subject=card:7&type=hub.card.moved":        func(e stored) bool { return e.subject == "card:7" && e.eventType == types[0] },
		"subject=card:7&since=2026-10-02T12:00:00Z": func(e stored) bool { return e.subject == "card:7" && !e.time.Before(noon) },
		"until=2026-10-01":                          func(e stored) bool { return e.time.Before(origin) },
		"since=2026-10-02T15:00:00+03:00":           func(e stored) bool { return !e.time.Before(noon) },
		"since=2026-10-02&until=2026-10-02T12:00:00Z&source=hub": func(e stored) bool {
			return !e.time.Before(origin.AddDate(0, 0, 1)) && e.time.Before(noon) && e.eventType != bustest.Type
		},
	}
	agree := func() {
		for query, keep := range filters {
			want := []string{}
			for _, e := range all {
				if keep(e) {
					want = append(want, e.id)
				}
			}
			require.Equal(t, want, enginetest.Column(acme.All("/events?limit=400&order=asc&"+query), "id"), query)
			slices.Reverse(want)
			require.Equal(t, want, enginetest.Column(acme.All("/events?limit=400&"+query), "id"), query)
		}
	}
	agree()
	// With tiny spans, one page needs several reads of them, as it does among millions of events.
	b.Exec("DELETE FROM event_spans")
	b.Exec(`INSERT INTO event_spans SELECT tenant_id, min(position) - 1, max(position), range_agg(tstzrange(time, time, '[]'))
		FROM events WHERE position < 3200 GROUP BY tenant_id, position / 3`)
	agree()

	cursor := acme.Get("/events?type=hub.card.*").Header.Get("X-Next-Cursor")
	for _, other := range []string{"/events?type=hub.*", "/events?type=hub.card.*&order=asc", "/deliveries?type=hub.card.*"} {
		invalid(acme.Get(other+"&cursor="+cursor), "cursor")
	}
	invalid(acme.Get("/events?type=car*"), "type", "hub.card.*")
	invalid(acme.Get("/events?since=2026-10-02T12:00:00"), "since", "zone")
	invalid(acme.Get("/events?since=2026-10-02&until=2026-10-01"), "until must not be before since")
	invalid(acme.Get("/events/42"), "ULID")
	missing(acme.Get("/events/" + ulid.Make().String()))
}

// A list finds a subject's types first, and its events second. A lock holds it between the two while a batch commits.
func TestAListNeverShowsAnEventWithoutThoseBeforeIt(t *testing.T) {
	b, acme := start(t)
	first := acme.Publish("a")
	release := b.HoldLock("LOCK event_spans")
	listed := make(chan []string)
	go func() { listed <- acme.Get("/events?subject=a&order=asc&since=2000-01-01").Texts("#.id") }()
	enginetest.Eventually(t, "the list waits for the lock", func() bool {
		return b.Count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%upper(times)%'") == 1
	})
	acme.Post("/events", array(`{"type":"whatsapp.message.status","subject":"a"}`, bustest.Event("a"))).Expect(http.StatusAccepted)
	release()
	assert.Equal(t, first, <-listed)
}
