package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

func TestPutKeepsWhatItDoesNotName(t *testing.T) {
	b, acme := start(t)
	b.Register("agents")
	const path, shown = "/subscriptions/agents", "[types,filter,active,maxConcurrency]"

	created := acme.Put(path, `{"types":["hub.card.*","hub.card.*"],"filter":{"b":1,"a":"x"}}`).Expect(http.StatusCreated)
	assert.NotEmpty(t, created.Text("secret"))
	assert.JSONEq(t, `[["hub.card.*"],{"b":1,"a":"x"},true,32]`, created.JSON(shown).Raw)

	paused := acme.Put(path, `{"active":false,"maxConcurrency":4}`).Expect(http.StatusOK)
	assert.Equal(t, "null", paused.JSON("secret").Raw)
	assert.JSONEq(t, `[["hub.card.*"],{"b":1,"a":"x"},false,4]`, paused.JSON(shown).Raw)

	assert.Equal(t, []string{"hub.card_link.*"}, acme.Put(path, `{"types":["hub.card-link.*","hub.card_link.*"]}`).Texts("unmatched"))
	acme.Put(path, `{"types":["*"]}`).Expect(http.StatusOK)
	read := acme.Get(path).Expect(http.StatusOK)
	assert.JSONEq(t, `[["*"],{},false,4]`, read.JSON(shown).Raw)
	assert.False(t, read.JSON("secret").Exists())
	assert.JSONEq(t, "["+read.Body+"]", acme.Get("/subscriptions").Body)

	for body, cause := range map[string]string{
		`{"types":[]}`: "types", `{"types":["car*"]}`: "types[0]", `{"types":["a..b"]}`: "types[0]", `{"types":[null]}`: "types[0]",
		`{"types":["*"],"filter":{"a":{"$in":[1]}}}`: "filter.a", `{"filter":{"a":1}}`: "with types",
		`{"maxConcurrency":0}`: ">= 1", `{"maxConcurrency":257}`: "<= 256", `{"url":"https://example.com"}`: "url",
	} {
		invalid(acme.Put(path, body), cause)
	}
	assert.Equal(t, read.Body, acme.Get(path).Body)
	missing(acme.Put("/subscriptions/nobody", bustest.Everything), "nobody")
	b.Register("loops")
	invalid(acme.Put("/subscriptions/loops", `{"active":true}`), "types is required")
}

func TestPatternsAndFiltersChooseTheDeliveries(t *testing.T) {
	_, acme := start(t)
	want := map[*bustest.Consumer][]string{
		acme.Subscribe("overlapping", `{"types":["whatsapp.*","*.message.received","*"]}`): {"1", "1.0", `"1"`, "null", "big", "none"},
		acme.Subscribe("too-short", `{"types":["whatsapp.message","*.received"]}`):         nil,
		acme.Subscribe("number", `{"types":["*"],"filter":{"n":10e-1}}`):                   {"1", "1.0"},
		acme.Subscribe("both", `{"types":["*"],"filter":{"n":"1","flag":true}}`):           {`"1"`},
		acme.Subscribe("null", `{"types":["*"],"filter":{"n":null}}`):                      {"null"},
		acme.Subscribe("nearly-as-big", `{"types":["*"],"filter":{"n":9007199254740992}}`): nil,
	}
	for _, fields := range [][2]string{
		{"1", `"n":1`}, {"1.0", `"n":1.0`}, {`"1"`, `"n":"1","flag":true`}, {"null", `"n":null`}, {"big", `"n":9007199254740993`}, {"none", `"nested":{"n":1}`},
	} {
		acme.Post("/events", with(fmt.Sprintf(`"data":{"name":%q,%s}`, fields[0], fields[1]))).Expect(http.StatusAccepted)
	}
	for consumer, names := range want {
		acme.Await(consumer.Name, counts{Delivered: int64(len(names))})
		assert.Equal(t, names, consumer.Names(""), consumer.Name)
		replayed := acme.Post("/subscriptions/"+consumer.Name+"/replay", `{"from":"2000-01-01","dryRun":true}`)
		assert.EqualValues(t, len(names), replayed.JSON("enqueued").Int(), "replay matches as publishing does, for %s", consumer.Name)
	}
}

func TestAnAnsweredPutAppliesToTheNextPublishOnAnyReplica(t *testing.T) {
	b, acme := start(t)
	other := acme.On(b.Replica(nil))
	other.Publish("before")
	agents := acme.Subscribe("agents", bustest.Everything)
	for i := range 5 {
		acme.Put("/subscriptions/agents", fmt.Sprintf(`{"types":["*"],"filter":{"name":"a/%d"}}`, i)).Expect(http.StatusOK)
		other.Publish(bustest.Names("a", 5)...)
	}
	acme.Await("agents", counts{Delivered: 5})
	assert.Equal(t, bustest.Names("a", 5), agents.Names(""))
}

func TestAnEngineReachesOnlyItsOwn(t *testing.T) {
	b, acme := start(t)
	acme.Subscribe("agents", bustest.Everything)
	acme.Subscribe("loops", bustest.Everything)
	id := acme.Publish("a")[0]
	acme.Await("", counts{Delivered: 2})
	agents, foreign := acme.As("agents"), "/deliveries/"+acme.Get("/deliveries?consumer=loops").Text("0.id")

	assert.Equal(t, []string{"agents"}, agents.Get("/subscriptions").Texts("#.consumer"))
	assert.Equal(t, []string{"agents"}, agents.Get("/deliveries").Texts("#.consumer"))
	assert.Equal(t, []string{"agents"}, agents.Get("/events/"+id).Texts("deliveries.#.consumer"))
	assert.Equal(t, counts{Delivered: 1}, agents.Counts(""))
	agents.SetActive("agents", true)

	forbidden(agents.Get("/subscriptions/loops"))
	forbidden(agents.Put("/subscriptions/loops", bustest.Everything))
	forbidden(agents.Delete("/subscriptions/loops", `{"confirm":"loops"}`))
	forbidden(agents.Post("/subscriptions/loops/rotate-secret", nil))
	forbidden(agents.Post("/subscriptions/loops/replay", `{"from":"2000-01-01"}`))
	forbidden(agents.Post("/deliveries/redeliver", `{"consumer":"loops"}`))
	forbidden(agents.Get("/deliveries?consumer=loops"))
	forbidden(agents.Get("/deliveries/summary?consumer=loops"))

	other := b.NewTenant("other")
	for _, stranger := range []bustest.Tenant{agents, other} {
		missing(stranger.Get(foreign))
		missing(stranger.Post(foreign+"/redeliver", nil))
	}
	missing(other.Get("/events/" + id))
	assert.Empty(t, other.Get("/deliveries?eventId="+id).Rows())
}

func TestRotatingTheSecret(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	signedWith := func(secrets ...string) {
		t.Helper()
		agents.Forget()
		acme.Publish("a")
		got := agents.Await(1)[0]
		header := got.Header.Get(event.HeaderSignature)
		var unix int64
		_, err := fmt.Sscanf(header, "t=%d", &unix)
		assert.NoError(t, err)
		assert.Equal(t, event.Sign([]byte(got.Body), time.Unix(unix, 0), secrets...), header)
	}
	rotate := func(body any) string {
		return acme.Post("/subscriptions/agents/rotate-secret", body).Expect(http.StatusOK).Text("secret")
	}

	signedWith(agents.Secret)
	second := rotate(nil)
	signedWith(second)
	third := rotate(`{"graceSeconds":600}`)
	signedWith(third, second)
	b.Clock.Advance(601 * time.Second)
	signedWith(third)
	missing(acme.Post("/subscriptions/nobody/rotate-secret", nil))
	b.AssertHidden(agents.Secret, second, third)
}

func TestDeletingASubscriptionUnderTrafficLeavesNothing(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	conflict(acme.Delete("/subscriptions/agents", `{"confirm":"loops"}`), "loops")
	acme.Delete("/subscriptions/agents", nil).Expect(http.StatusNoContent)
	missing(acme.Delete("/subscriptions/agents", nil))

	acme.Put("/subscriptions/agents", bustest.Everything).Expect(http.StatusCreated)
	agents.Fail("stuck")
	acme.Publish("stuck/0", "stuck/1", "fine")
	acme.Await("agents", counts{Retrying: 1, Pending: 1, Delivered: 1})
	conflict(acme.Delete("/subscriptions/agents", nil), `{"confirm": "agents"}`)
	conflict(acme.Delete("/subscriptions/agents", `{"confirm":"other"}`))

	var traffic sync.WaitGroup
	for _, subject := range []string{"x", "y", "stuck"} {
		traffic.Go(func() {
			for _, name := range bustest.Names(subject, 20) {
				acme.Publish(name)
			}
		})
	}
	agents.Await(5)
	acme.Delete("/subscriptions/agents", `{"confirm":"agents"}`).Expect(http.StatusNoContent)
	traffic.Wait()
	enginetest.Eventually(t, "its deliveries are purged", func() bool { return b.Count("SELECT count(*) FROM deleted_subscriptions") == 0 })
	for table := range strings.FieldsSeq("queue lanes finished failed_attempts leases tallies") {
		assert.Zero(t, b.Count("SELECT count(*) FROM "+table), table)
	}

	enginetest.Eventually(t, "the last attempts have ended", agents.Idle)
	agents.Answer(nil)
	assert.NotEqual(t, agents.Secret, acme.Put("/subscriptions/agents", bustest.Everything).Expect(http.StatusCreated).Text("secret"))
	acme.Publish("stuck/new")
	acme.Await("agents", counts{Delivered: 1})
}

func TestPausingEditingAndRotatingUnderTrafficLoseNothing(t *testing.T) {
	b, acme := start(t)
	agents := acme.Subscribe("agents", bustest.Everything)
	other := acme.On(b.Replica(nil))
	subjects := []string{"a", "b", "c"}
	var traffic sync.WaitGroup
	for _, subject := range subjects {
		traffic.Go(func() {
			for _, name := range bustest.Names(subject, 40) {
				other.Publish(name)
			}
		})
	}
	for i := range 10 {
		acme.SetActive("agents", false)
		acme.Put("/subscriptions/agents", fmt.Sprintf(`{"types":["whatsapp.*","later.type%d.*"],"maxConcurrency":%d}`, i, 1+i%3)).Expect(http.StatusOK)
		acme.Post("/subscriptions/agents/rotate-secret", nil).Expect(http.StatusOK)
		acme.SetActive("agents", true)
	}
	traffic.Wait()
	acme.Await("agents", counts{Delivered: 120})
	for _, subject := range subjects {
		assert.Equal(t, bustest.Names(subject, 40), agents.Names(subject+"/"))
	}
}
