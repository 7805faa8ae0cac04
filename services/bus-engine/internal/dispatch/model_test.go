package dispatch_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

// TestTheLanesFollowTheirModel takes random steps on two real replicas, whose consumer answers only when a step says
// so. After each, the requests in flight and every delivery's state must be exactly those of a model that is a list.
// So nothing is lost, nothing overtakes, and nothing is sent that should wait.
func TestTheLanesFollowTheirModel(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := newModel(t, seed)
			steps := []struct {
				weight int
				take   func()
			}{
				{5, m.publish},
				{9, m.succeed},
				{7, m.fail},
				{3, m.wait},
				{2, m.togglePause},
				{1, m.changeOwner},
				{1, m.restart},
				{2, m.redeliver},
				{2, m.replay},
				{1, m.expire},
			}
			var deck []func()
			for _, step := range steps {
				deck = append(deck, slices.Repeat([]func(){step.take}, step.weight)...)
			}
			for range 150 {
				deck[m.random.IntN(len(deck))]()
				m.check()
			}
			m.drain()
		})
	}
}

const (
	modelAttempts = 2
	modelStep     = time.Hour
	modelPeriod   = 1000 * time.Hour
)

var modelSubjects = []string{"a", "b", "c"}

// modelEvent is an event and all its deliveries.
type modelEvent struct {
	id, name, subject string
	unfinished        bool
	attempts          int
	waiting           bool // For its retry.
	delivered, dead   int
	old               bool // Past the retention period.
}

type model struct {
	t        *testing.T
	random   *rand.Rand
	bus      *bustest.Bus
	replicas [2]*enginetest.Service

	events    []*modelEvent // In publish order.
	published int
	paused    bool
	inFlight  map[string]*modelEvent // By subject.
	released  map[string]bool        // Old events that nothing needs, which retention may delete at any time.

	mu       sync.Mutex
	requests map[string]request // By subject: what the consumer really holds.
}

type request struct {
	label  string
	answer chan int
}

func newModel(t *testing.T, seed uint64) *model {
	b := bustest.Start(t, enginetest.Setup{Poll: 5 * time.Millisecond, AttemptTimeout: time.Hour, Env: enginetest.Env{
		"RETRY_SCHEDULE": modelStep.String(), "RETENTION": modelPeriod.String(),
	}})
	m := &model{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), bus: b, replicas: [2]*enginetest.Service{b.Replica(nil), b.Replica(nil)},
		inFlight: map[string]*modelEvent{}, requests: map[string]request{}, released: map[string]bool{},
	}
	b.Acme.Subscribe("agents", bustest.Everything).Answer(m.hold)
	b.Stop()
	return m
}

func (m *model) hold(w http.ResponseWriter, r bustest.Receipt) {
	held := request{label: r.Name + " attempt " + r.Header.Get("X-Bus-Delivery-Attempt"), answer: make(chan int, 1)}
	m.mu.Lock()
	m.requests[r.Subject] = held
	m.mu.Unlock()
	select {
	case status := <-held.answer:
		w.WriteHeader(status)
	case <-r.Context().Done():
	case <-m.t.Context().Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.requests[r.Subject] == held {
		delete(m.requests, r.Subject)
	}
}

func (m *model) held() map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	labels := map[string]string{}
	for subject, held := range m.requests {
		labels[subject] = held.label
	}
	return labels
}

func (m *model) client() bustest.Tenant { return m.bus.Acme.On(m.replicas[m.random.IntN(2)]) }

// check starts, in the model, the head of every idle lane, and waits for the bus to agree.
func (m *model) check() {
	m.events = slices.DeleteFunc(m.events, func(e *modelEvent) bool {
		m.released[e.id] = e.old && !e.unfinished && e.dead == 0
		return m.released[e.id]
	})
	wantHeld, wantStates, headSeen := map[string]string{}, []string{}, map[string]bool{}
	unfinished, dead := 0, 0
	for _, e := range m.events {
		dead += e.dead
		if e.unfinished && !headSeen[e.subject] && !e.waiting && !m.paused && m.inFlight[e.subject] == nil {
			m.inFlight[e.subject] = e
		}
		if e.unfinished {
			unfinished++
			headSeen[e.subject], wantStates = true, append(wantStates, fmt.Sprint(e.id, " unfinished ", e.attempts))
		}
		wantStates = slices.Concat(wantStates, slices.Repeat([]string{e.id + " delivered"}, e.delivered), slices.Repeat([]string{e.id + " dead"}, e.dead))
	}
	for subject, e := range m.inFlight {
		wantHeld[subject] = fmt.Sprint(e.name, " attempt ", e.attempts+1)
	}
	wantStates = slices.Sorted(slices.Values(wantStates))

	client := m.bus.Acme.On(m.replicas[0])
	require.EventuallyWithT(m.t, func(t *assert.CollectT) {
		var states []string
		for _, row := range client.All("/deliveries?limit=500") {
			state := row.Get("status").Str
			if state == "delivered" && m.released[row.Get("eventId").Str] {
				continue
			}
			if state != "delivered" && state != "dead" {
				state = "unfinished " + row.Get("attempts").Raw
			}
			states = append(states, row.Get("eventId").Str+" "+state)
		}
		assert.Equal(t, wantStates, slices.Sorted(slices.Values(states)))
		assert.Equal(t, wantHeld, m.held())
	}, enginetest.Patience, 10*time.Millisecond)
	counted := client.Counts("")
	require.EqualValues(m.t, unfinished, counted.Pending+counted.Retrying+counted.Delivering)
	require.EqualValues(m.t, dead, counted.Dead)
}

func (m *model) publish() {
	var batch []*modelEvent
	var names []string
	for range 1 + m.random.IntN(3) {
		e := &modelEvent{subject: modelSubjects[m.random.IntN(len(modelSubjects))], unfinished: true}
		m.published++
		e.name = fmt.Sprint(e.subject, "/", m.published)
		batch, names = append(batch, e), append(names, e.name)
	}
	m.t.Log("publish", names)
	for i, id := range m.client().Publish(names...) {
		batch[i].id = id
	}
	m.events = append(m.events, batch...)
}

// answer answers one of the requests in flight, if there is any.
func (m *model) answer(status int) *modelEvent {
	subjects := slices.Sorted(maps.Keys(m.inFlight))
	if len(subjects) == 0 {
		return nil
	}
	e := m.inFlight[subjects[m.random.IntN(len(subjects))]]
	m.t.Log("answer", e.name, "with", status)
	delete(m.inFlight, e.subject)
	m.mu.Lock()
	defer m.mu.Unlock()
	if held, ok := m.requests[e.subject]; ok {
		held.answer <- status
		delete(m.requests, e.subject)
	}
	return e
}

func (m *model) succeed() {
	if e := m.answer(http.StatusOK); e != nil {
		e.unfinished, e.attempts, e.delivered = false, 0, e.delivered+1
	}
}

func (m *model) fail() {
	if e := m.answer(http.StatusInternalServerError); e != nil {
		if e.attempts, e.waiting = e.attempts+1, true; e.attempts == modelAttempts {
			e.bury()
		}
	}
}

func (e *modelEvent) bury() { e.unfinished, e.waiting, e.attempts, e.dead = false, false, 0, e.dead+1 }

func (m *model) wait() {
	m.t.Log("wait for the retries")
	m.bus.Clock.Advance(2 * modelStep)
	m.wakeRetries()
}

func (m *model) wakeRetries() {
	for _, e := range m.events {
		e.waiting = false
	}
}

// putOnBoth makes a change apply at once, wherever the owner is.
func (m *model) putOnBoth(body string) {
	for _, replica := range m.replicas {
		m.bus.Acme.On(replica).Put("/subscriptions/agents", body).Expect(http.StatusOK)
	}
}

func (m *model) togglePause() {
	if m.paused = !m.paused; !m.paused {
		m.wakeRetries()
	}
	m.t.Log("paused:", m.paused)
	m.putOnBoth(fmt.Sprintf(`{"active":%t}`, !m.paused))
}

// crash takes the lease from its owner, who loses all that it held in memory. One attempt succeeds too late to be
// saved, and so has to be made again.
func (m *model) crash(meanwhile func()) {
	m.replicas[0].Exec("UPDATE leases SET epoch = epoch + 1, expires_at = 'infinity'")
	m.answer(http.StatusOK)
	clear(m.inFlight)
	enginetest.Eventually(m.t, "the owner has stopped", func() bool {
		owners := 0.0
		for _, replica := range m.replicas {
			owners += replica.Metric("bus_owned_subscriptions")
		}
		return owners == 0 && len(m.held()) == 0
	})
	meanwhile()
	m.replicas[0].Exec("UPDATE leases SET expires_at = now()")
}

func (m *model) changeOwner() {
	m.t.Log("change the owner")
	m.crash(func() {})
}

func (m *model) restart() {
	m.t.Log("restart a replica")
	m.crash(func() {
		i := m.random.IntN(2)
		m.replicas[i].Stop()
		m.replicas[i] = m.bus.Replica(nil)
	})
}

func (m *model) redeliver() {
	m.t.Log("redeliver the dead")
	revived := 0
	for _, e := range m.events {
		if e.dead > 0 && !e.unfinished {
			e.dead, e.unfinished, revived = e.dead-1, true, revived+1
		}
	}
	require.EqualValues(m.t, revived, m.client().Post("/deliveries/redeliver", `{"consumer":"agents"}`).Expect(http.StatusAccepted).JSON("requeued").Int())
	m.putOnBoth(`{}`)
}

func (m *model) replay() {
	if len(m.events) == 0 {
		return
	}
	from := m.random.IntN(len(m.events))
	replayed := m.events[from:min(from+4, len(m.events))]
	if replayed[0].old { // A range of old events could take in released ones.
		replayed = replayed[:1]
	}
	m.t.Log("replay", len(replayed), "from", replayed[0].name)
	skipped := 0
	for _, e := range replayed {
		if e.unfinished {
			skipped++
		}
		e.unfinished = true
	}
	answer := m.client().Post("/subscriptions/agents/replay", fmt.Sprintf(`{"from":%q,"to":%q}`, replayed[0].id, replayed[len(replayed)-1].id))
	require.JSONEq(m.t, fmt.Sprintf(`{"enqueued":%d,"skipped":%d}`, len(replayed)-skipped, skipped), answer.Body)
	m.putOnBoth(`{}`)
}

// expire lets the retention period pass during a pause. What was unfinished is then dead, and the rest is gone.
func (m *model) expire() {
	// An event with dead letters of two ages would lose the older at a moment that the model cannot tell.
	if slices.ContainsFunc(m.events, func(e *modelEvent) bool { return e.unfinished && e.dead > 0 }) {
		return
	}
	if !m.paused {
		m.togglePause()
	}
	m.t.Log("let retention run")
	m.crash(func() {})
	m.bus.Clock.Advance(modelPeriod + time.Hour)
	m.events = slices.DeleteFunc(m.events, func(e *modelEvent) bool { return !e.unfinished })
	for _, e := range m.events {
		e.bury()
		e.old = true
	}
	clear(m.released)
	m.check()
	m.togglePause()
}

func (m *model) drain() {
	if m.paused {
		m.togglePause()
	}
	m.wait()
	for m.check(); len(m.inFlight) > 0; m.check() {
		m.succeed()
	}
	assert.False(m.t, slices.ContainsFunc(m.events, func(e *modelEvent) bool { return e.unfinished }))
	assert.Zero(m.t, m.replicas[0].Count("SELECT count(*) FROM lanes"))
}
