package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/nicetry/engines/deploy/stack/launch"
	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/deploy/stack/traffic"
	"github.com/nicetry/engines/pkg/enginetest/proxy"
)

// single is a load of one event a request, sent as fast as it is accepted.
func single(events int) traffic.Shape {
	return traffic.Shape{Events: events, Publishers: publishers, Batch: 1}
}

// report carries a load and prints its rate and cost.
func (s *session) report(ctx context.Context, r *rig, label string, shape traffic.Shape) (tally traffic.Tally, err error) {
	cost, err := s.measure(r.server, func() (err error) {
		tally, err = r.carry(ctx, shape)
		return err
	})
	if err == nil {
		s.printf("  %-16s %6.0f/s  %s; %d repeats\n", label, tally.PerSecond(), cost.per(shape.Events), tally.Repeats)
	}
	if len(tally.Latencies) > 0 {
		s.printf("  %-16s %s\n", "", describeLatencies(tally.Latencies))
	}
	return tally, err
}

func (s *session) fanOut(ctx context.Context) error {
	const consumers = 10
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		events := s.size(20_000)
		stream := r.consumer.Expect(traffic.NewStream(flood(events, nil)))
		records := []*traffic.Stream{stream}
		for i := 1; i < consumers; i++ {
			consumer, err := r.addConsumer(ctx, fmt.Sprint("consumer", i), "*")
			if err != nil {
				return err
			}
			records = append(records, consumer.Expect(stream.Mirror()))
		}
		cost, err := s.measure(r.server, func() error {
			if err := stream.Publish(ctx, r.publisher); err != nil {
				return err
			}
			for _, record := range records {
				if _, err := record.WaitFor(ctx, events); err != nil {
					return err
				}
				if _, err := record.WaitInOrder(ctx); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil {
			s.printf("  %.0f deliveries/s  %s\n", consumers*float64(events)/cost.wall.Seconds(), cost.per(consumers*events))
		}
		return err
	})
}

func (s *session) largeEvents(ctx context.Context) error {
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		shape := single(s.size(4000))
		shape.Padding = 100_000
		_, err := s.report(ctx, r, "100 KB", shape)
		return err
	})
}

// slowConsumer can do no better than its concurrency allows, so it is judged against that.
func (s *session) slowConsumer(ctx context.Context) error {
	const delay = 50 * time.Millisecond
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		r.consumer.Slow(delay)
		for _, concurrency := range []int{32, 256} {
			if err := r.tenant.Do(ctx, http.MethodPut, "/subscriptions/"+mainConsumer, map[string]int{"maxConcurrency": concurrency}, nil); err != nil {
				return err
			}
			ceiling := concurrency * int(time.Second/delay)
			if _, err := s.report(ctx, r, fmt.Sprintf("of %d/s", ceiling), flood(s.size(5*ceiling), nil)); err != nil {
				return err
			}
		}
		return nil
	})
}

// withReplica runs another bus on the rig's database, which it reaches at the URL.
func (s *session) withReplica(ctx context.Context, r *rig, databaseURL string, use func(*launch.Engine) error) error {
	replica, err := launch.Start(ctx, launch.Spec{
		Command: s.binary("bus-engine"), DatabaseURL: databaseURL, LogPath: filepath.Join(s.logs, "replica.log"), Env: slices.Concat(r.env, s.Env),
	})
	if err != nil {
		return err
	}
	return errors.Join(use(replica), replica.Close())
}

func (s *session) distantDatabase(ctx context.Context) error {
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		between, err := proxy.Start(r.databaseURL, time.Millisecond)
		if err != nil {
			return err
		}
		defer between.Close()
		if err := r.Close(); err != nil { // Only the distant replica delivers.
			return err
		}
		err = s.withReplica(ctx, r, between.URL, func(replica *launch.Engine) error {
			distant := &rig{server: &server{Engine: replica}, ordered: true, consumer: r.consumer, publisher: rest.Tenant(replica.URL, tenantSlug, r.publisher.Key)}
			if _, err := s.report(ctx, distant, "one a request", single(s.size(20_000))); err != nil {
				return err
			}
			if _, err := s.report(ctx, distant, "100 a request", flood(s.size(100_000), nil)); err != nil {
				return err
			}
			_, err := s.report(ctx, distant, "100 a second", trickle(400))
			return err
		})
		return errors.Join(err, r.Restart(ctx))
	})
}

// twoReplicas shares the machine's cores between them, so it shows what coordination costs, not what it gains.
func (s *session) twoReplicas(ctx context.Context) error {
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		return s.withReplica(ctx, r, r.databaseURL, func(replica *launch.Engine) error {
			for _, load := range []struct {
				label string
				shape traffic.Shape
			}{{"one a request", single(s.size(30_000))}, {"100 a request", flood(s.size(100_000), nil)}, {"100 a second", trickle(400)}} {
				load.shape.Clients = []rest.Client{r.publisher, rest.Tenant(replica.URL, tenantSlug, r.publisher.Key)}
				if _, err := s.report(ctx, r, load.label, load.shape); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
