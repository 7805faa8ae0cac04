package bench

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nicetry/engines/deploy/stack/traffic"
)

// fastRetries fails the head of a lane again and again within a short run. It has enough steps that
// the head does not die and let its followers through.
const fastRetries = "RETRY_SCHEDULE=500ms,1s,1s,2s,1h"

func (s *session) blockedSubject(ctx context.Context) error {
	return s.withRig(ctx, "bus", []string{fastRetries}, func(r *rig) error {
		stuck := traffic.NewStream(flood(s.size(100_000), traffic.OneSubject))
		r.consumer.Refuse(stuck)
		if err := s.besideBacklog(ctx, r, stuck); err != nil {
			return err
		}
		if attempts := r.consumer.Unserved(); attempts == 0 || attempts > 6 {
			return errors.New("the failing subject should have had from one to six attempts, all at its head")
		}
		return nil
	})
}

func (s *session) hangingConsumer(ctx context.Context) error {
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		hanging, err := r.addConsumer(ctx, "hanging", "*")
		if err != nil {
			return err
		}
		hanging.Hang()
		// The main consumer shares only the live events: a backlog of its own would be what delays them.
		if err := r.narrow(ctx, mainConsumer, "hub.card.moved"); err != nil {
			return err
		}
		stuck := traffic.NewStream(flood(s.size(100_000), traffic.SpreadAs("hub.card.updated")))
		if err := s.besideBacklog(ctx, r, stuck); err != nil {
			return err
		}
		if hanging.Unserved() == 0 {
			return errors.New("the hanging consumer was never called")
		}
		return nil
	})
}

// besideBacklog times live events while a backlog that cannot be delivered is published, and after.
func (s *session) besideBacklog(ctx context.Context, r *rig, backlog *traffic.Stream) error {
	var cost usage
	during, err := r.liveDuring(ctx, r.consumer, trickle(0), func() (err error) {
		cost, err = s.measure(r.server, func() error { return backlog.Publish(ctx, r.publisher) })
		return err
	})
	if err != nil {
		return err
	}
	s.printf("  backlog %d events in %.1f s; %s\n", backlog.Accepted(), cost.wall.Seconds(), cost.per(backlog.Accepted()))
	s.printf("  during  %s\n", describeLatencies(during))
	after, err := s.liveLatencies(ctx, r, "after")
	if err == nil {
		s.under("slowest live event", milliseconds(slices.Max(slices.Concat(during, after))), 2000, "ms")
	}
	return err
}

// liveDuring sends a consumer an endless load for as long as work takes, and returns its latencies.
func (r *rig) liveDuring(ctx context.Context, to *traffic.Consumer, shape traffic.Shape, work func() error) ([]time.Duration, error) {
	live := to.Expect(traffic.NewStream(shape))
	published := make(chan error, 1)
	go func() { published <- live.Publish(ctx, r.publisher) }()
	_, err := live.WaitFor(ctx, 1)
	if err == nil {
		err = work()
	}
	live.Stop()
	if err := errors.Join(err, <-published); err != nil {
		return nil, err
	}
	tally, err := live.WaitInOrder(ctx)
	return tally.Latencies, err
}
