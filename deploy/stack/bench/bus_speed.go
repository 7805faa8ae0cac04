package bench

import (
	"context"
	"slices"
	"time"

	"github.com/nicetry/engines/deploy/stack/traffic"
)

var busAndYardsticks = []string{"bus", "river", "relay"}

func throughput(batch, events int, timesRiver float64) func(*session, context.Context) error {
	return func(s *session, ctx context.Context) error {
		shape := traffic.Shape{Events: s.size(events), Publishers: publishers, Batch: batch}
		rates, err := interleave(s, busAndYardsticks, func(name string) (float64, error) {
			return s.rate(ctx, name, shape)
		})
		if err != nil {
			return err
		}
		s.ratioAtLeast(s.printRates(busAndYardsticks, rates), "bus", "river", timesRiver)
		return nil
	}
}

// rate is one run on a new server: events a second, from the first publish to the last receipt.
func (s *session) rate(ctx context.Context, name string, shape traffic.Shape) (float64, error) {
	var tally traffic.Tally
	err := s.withRig(ctx, name, nil, func(r *rig) (err error) {
		tally, err = s.report(ctx, r, name, shape)
		return err
	})
	return tally.PerSecond(), err
}

// singleSubject has one delivery in flight at a time, so it measures the length of the delivery loop.
// The relay, with one event a request, gives the machine's scale: the target is a quarter of its rate.
func (s *session) singleSubject(ctx context.Context) error {
	events := s.size(20_000)
	servers := []string{"bus", "backlog", "relay"}
	rates, err := interleave(s, servers, func(name string) (rate float64, err error) {
		switch name {
		case "bus":
			return s.rate(ctx, name, flood(events, traffic.OneSubject))
		case "relay":
			return s.rate(ctx, name, single(events))
		}
		err = s.withRig(ctx, "bus", nil, func(r *rig) error {
			stream := r.consumer.Expect(traffic.NewStream(flood(events, traffic.OneSubject)))
			if err := r.queue(ctx, stream); err != nil {
				return err
			}
			cost, err := s.measure(r.server, func() error { return r.drain(ctx, stream) })
			if err == nil {
				rate = float64(events) / cost.wall.Seconds()
				s.printf("  %-16s %6.0f/s  %s\n", name, rate, cost.per(events))
			}
			return err
		})
		return rate, err
	})
	if err != nil {
		return err
	}
	medians := s.printRates(servers, rates)
	s.ratioAtLeast(medians, "bus", "relay", 0.25)
	s.ratioAtLeast(medians, "backlog", "relay", 0.25)
	return nil
}

// queue pauses the main consumer and publishes the stream.
func (r *rig) queue(ctx context.Context, stream *traffic.Stream) error {
	if err := r.tenant.SetActive(ctx, mainConsumer, false); err != nil {
		return err
	}
	return stream.Publish(ctx, r.tenant)
}

// drain resumes the main consumer and waits for the whole stream.
func (r *rig) drain(ctx context.Context, stream *traffic.Stream) error {
	if err := r.tenant.SetActive(ctx, mainConsumer, true); err != nil {
		return err
	}
	_, err := stream.WaitInOrder(ctx)
	return err
}

func (s *session) latency(ctx context.Context) error {
	runs, err := interleave(s, busAndYardsticks, func(name string) (latencies []time.Duration, err error) {
		err = s.withRig(ctx, name, nil, func(r *rig) error {
			latencies, err = s.liveLatencies(ctx, r, name)
			return err
		})
		return latencies, err
	})
	if err != nil {
		return err
	}
	for _, name := range busAndYardsticks {
		if len(runs[name]) > 0 {
			s.printf("  all of %-7s %s\n", name, describeLatencies(slices.Concat(runs[name]...)))
		}
	}
	if len(runs["bus"]) > 0 {
		s.under("p99 of the bus", milliseconds(percentile(slices.Concat(runs["bus"]...), 99)), 10, "ms")
	}
	return nil
}

// liveLatencies sends the main consumer 100 events a second for the chosen duration.
func (s *session) liveLatencies(ctx context.Context, r *rig, label string) ([]time.Duration, error) {
	var tally traffic.Tally
	cost, err := s.measure(r.server, func() (err error) {
		tally, err = r.carry(ctx, trickle(int(100*s.Duration.Seconds())))
		return err
	})
	if err == nil {
		s.printf("  %-7s %s; %s\n", label, describeLatencies(tally.Latencies), cost.per(tally.Received))
	}
	return tally.Latencies, err
}
