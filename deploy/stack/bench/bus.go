package bench

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"

	"github.com/nicetry/engines/deploy/stack/bench/yardstick"
	"github.com/nicetry/engines/deploy/stack/launch"
	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/deploy/stack/traffic"
	"github.com/nicetry/engines/pkg/event"
)

const (
	publishers   = 32
	mainConsumer = "agents"
)

var busScenarios = []scenario{
	{name: "one", about: "32 publishers, one event a request, first publish to last receipt", run: throughput(1, 30_000, 3)},
	{name: "batch", about: "the same with 100 events a request", run: throughput(event.MaxBatch, 100_000, 2.5)},
	{name: "subject", about: "every event on one subject, live and as a backlog", run: (*session).singleSubject},
	{name: "latency", about: "publish to receipt at 100 events a second", run: (*session).latency},
	{name: "blocked", about: "other subjects, with 100,000 events behind a failing one", run: (*session).blockedSubject},
	{name: "hanging", about: "another consumer, while one hangs with 100,000 events queued", run: (*session).hangingConsumer},
	{name: "fanout", about: "every event to ten consumers", slow: true, run: (*session).fanOut},
	{name: "large", about: "events of 100 KB", slow: true, run: (*session).largeEvents},
	{name: "slow", about: "a consumer that takes 50 ms", slow: true, run: (*session).slowConsumer},
	{name: "distant", about: "a database 2 ms away", slow: true, run: (*session).distantDatabase},
	{name: "replicas", about: "two replicas that take requests in turn", slow: true, run: (*session).twoReplicas},
	{name: "tenants", about: "1,000 tenants with 4,000 subscriptions: idle, then a trickle each", slow: true, run: (*session).manyTenants},
	{name: "snapshot", about: "full load while a snapshot is held for five minutes (-size: seconds)", slow: true, run: (*session).heldSnapshot},
	{name: "million", about: "queued, reads and replay, on the same events", slow: true, run: million((*session).reads, (*session).replay)},
	{name: "queued", about: "memory with a million deliveries queued, and while they drain", slow: true, part: true, run: million()},
	{name: "reads", about: "queued, then each filter, the summary and /metrics, by REST and MCP", slow: true, part: true, run: million((*session).reads)},
	{name: "replay", about: "queued, then a replay of it all beside live events", slow: true, part: true, run: million((*session).replay)},
}

// rig is the bus or a yardstick, with a consumer subscribed to everything.
type rig struct {
	*server

	env       []string // What a replica needs too.
	ordered   bool
	publisher rest.Client
	consumer  *traffic.Consumer
	others    []*traffic.Consumer
}

// withRig starts "bus", "river" or "relay", and warms up its connections and statements before use.
func (s *session) withRig(ctx context.Context, name string, env []string, use func(*rig) error) error {
	consumer, err := traffic.Listen()
	if err != nil {
		return err
	}
	env = append(slices.Clip(env), "ENCRYPTION_KEY="+launch.NewEncryptionKey())
	r := &rig{env: env, ordered: name == "bus", consumer: consumer}
	defer consumer.Close()
	command := s.binary("bus-engine")
	if name != "bus" {
		secret := rand.Text()
		consumer.SetSecret(tenantSlug, secret)
		command = append(slices.Clone(s.Yardstick), name)
		env = []string{yardstick.EnvConsumerURL + "=" + consumer.URL, yardstick.EnvSecret + "=" + secret}
	}
	return s.withServer(ctx, setup{command: command, env: env}, func(running *server) error {
		// These close first, or the bus would wait for a hanging one before it exits.
		defer func() {
			for _, other := range r.others {
				other.Close()
			}
		}()
		r.server, r.publisher = running, rest.Tenant(running.URL, tenantSlug, "unchecked")
		if name == "bus" {
			if err := r.provision(ctx); err != nil {
				return err
			}
		}
		if _, err := r.carry(ctx, single(1000)); err != nil {
			return err
		}
		return use(r)
	})
}

func (r *rig) provision(ctx context.Context) error {
	// Nothing subscribes as the hub, so its address is never called.
	if err := r.Admin.Register(ctx, "hub", rest.Registration{BaseURL: r.consumer.URL}); err != nil {
		return err
	}
	issued, err := r.Admin.Provision(ctx, tenantSlug, rest.Plan{Engines: []string{"hub"}})
	if err != nil {
		return err
	}
	r.tenant = rest.Tenant(r.URL, tenantSlug, issued.TenantKey)
	r.publisher = rest.Tenant(r.URL, tenantSlug, issued.EngineKeys["hub"])
	return r.consumer.Subscribe(ctx, r.Admin, tenantSlug, mainConsumer, "*")
}

// addConsumer subscribes one more consumer to the bus.
func (r *rig) addConsumer(ctx context.Context, name, pattern string) (*traffic.Consumer, error) {
	consumer, err := traffic.Listen()
	if err != nil {
		return nil, err
	}
	r.others = append(r.others, consumer)
	return consumer, consumer.Subscribe(ctx, r.Admin, tenantSlug, name, pattern)
}

// carry publishes a load and waits until the main consumer has all of it.
func (r *rig) carry(ctx context.Context, shape traffic.Shape) (traffic.Tally, error) {
	stream := r.consumer.Expect(traffic.NewStream(shape))
	if err := stream.Publish(ctx, r.publisher); err != nil {
		return traffic.Tally{}, err
	}
	if r.ordered {
		return stream.WaitInOrder(ctx)
	}
	return stream.Wait(ctx)
}

// flood is a load sent as fast as it is accepted, in full batches.
func flood(events int, describe traffic.Describer) traffic.Shape {
	return traffic.Shape{Events: events, Publishers: publishers, Batch: event.MaxBatch, Describe: describe}
}

// trickle is 100 events a second, which goes on until it is stopped if events is 0.
func trickle(events int) traffic.Shape {
	return traffic.Shape{Events: events, Publishers: publishers, Batch: 1, Rate: 100}
}

// narrow replaces the types that a consumer is subscribed to.
func (r *rig) narrow(ctx context.Context, consumer string, patterns ...string) error {
	return r.tenant.Do(ctx, http.MethodPut, "/subscriptions/"+consumer, map[string][]string{"types": patterns}, nil)
}
