package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/nicetry/engines/deploy/stack/traffic"
)

const (
	memoryLimitMB = 150
	historySpan   = 28 * 24 * time.Hour
	rareType      = "hub.company.deleted"
)

// history is a large, uneven set of events that the main consumer has received.
type history struct {
	*rig

	stream *traffic.Stream
	events int
	start  time.Time
}

// typeShares are the types of the history, each with its share in 10,000.
var typeShares = []struct {
	name  string
	share int
}{
	{"hub.card.moved", 5500},
	{"hub.card.updated", 2500},
	{"hub.entry.created", 1200},
	{"whatsapp.message.received", 500},
	{"hub.contact.updated", 279},
	{"hub.appointment.completed", 20},
	{rareType, 1},
}

// describe is a function of the event's number and publisher. The commonest subjects get thousands
// of events and most get one or two; days get busier towards the present; one event in a hundred
// happened up to a week before it was published.
func (h *history) describe(slot traffic.Slot) traffic.Description {
	random := rand.New(rand.NewPCG(uint64(slot.N), 1))
	var about traffic.Description
	draw := slot.N * 7919 % 10_000 // A prime step visits every share.
	for _, entry := range typeShares {
		if draw -= entry.share; draw < 0 {
			about.Type = entry.name
			break
		}
	}
	rank := int(math.Pow(10_000, random.Float64())) - 1
	about.Subject = rank*slot.Publishers + slot.Publisher
	about.Lane = about.Subject
	about.Time = h.at(math.Sqrt(float64(slot.N) / float64(h.events)))
	if random.IntN(100) == 0 {
		about.Time = about.Time.Add(-time.Duration(random.Int64N(int64(7 * 24 * time.Hour))))
	}
	return about
}

// at is the time a fraction of the way through the history.
func (h *history) at(fraction float64) time.Time {
	return h.start.Add(time.Duration(fraction * float64(historySpan))).Truncate(time.Millisecond)
}

// million queues the history behind a paused consumer, drains it, and then runs the further stages.
// A second consumer stays paused and a third refuses everything, which leaves pending and dead deliveries.
func million(stages ...func(*session, context.Context, *history) error) func(*session, context.Context) error {
	return func(s *session, ctx context.Context) error {
		return s.withRig(ctx, "bus", []string{"RETRY_SCHEDULE=50ms,50ms,50ms,50ms,50ms"}, func(r *rig) error {
			h := &history{rig: r, events: s.size(1_000_000), start: time.Now().Add(-historySpan)}
			h.stream = r.consumer.Expect(traffic.NewStream(flood(h.events, h.describe)))
			if err := h.addStragglers(ctx); err != nil {
				return err
			}
			if err := s.stage(h, "queueing", func() error { return r.queue(ctx, h.stream) }); err != nil {
				return err
			}
			if err := s.stage(h, "draining", func() error { return r.drain(ctx, h.stream) }); err != nil {
				return err
			}
			if err := h.awaitRecorded(ctx); err != nil {
				return err
			}
			for _, stage := range stages {
				if err := stage(s, ctx, h); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func (h *history) addStragglers(ctx context.Context) error {
	if _, err := h.addConsumer(ctx, "paused", "hub.contact.*"); err != nil {
		return err
	}
	if err := h.tenant.SetActive(ctx, "paused", false); err != nil {
		return err
	}
	failing, err := h.addConsumer(ctx, "failing", "hub.company.*")
	if err == nil {
		failing.Refuse(h.stream)
	}
	return err
}

// stage measures one pass over the whole history.
func (s *session) stage(h *history, name string, work func() error) error {
	cost, err := s.measure(h.server, work)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.printf("  %s %d events: %.1f s, %.0f/s; %s\n", name, h.events, cost.wall.Seconds(),
		float64(h.events)/cost.wall.Seconds(), cost.per(h.events))
	s.under("peak memory while "+name, cost.peakMB, memoryLimitMB, "MB")
	return nil
}

// replay sends the main consumer the whole history again, while another one gets live events.
func (s *session) replay(ctx context.Context, h *history) error {
	const liveType = "hub.card-link.created"
	live, err := h.addConsumer(ctx, "live", liveType)
	if err != nil {
		return err
	}
	shape := trickle(0)
	shape.Describe = traffic.SpreadAs(liveType)
	h.stream.Forget()
	latencies, err := h.liveDuring(ctx, live, shape, func() error {
		return s.stage(h, "replaying", func() error {
			started := time.Now()
			from := map[string]time.Time{"from": h.at(-1).UTC()}
			var answer struct{ Enqueued, Skipped int }
			if err := h.tenant.Do(ctx, http.MethodPost, "/subscriptions/"+mainConsumer+"/replay", from, &answer); err != nil {
				return err
			}
			s.printf("  the call took %.1f s: %d enqueued, %d skipped\n", time.Since(started).Seconds(), answer.Enqueued, answer.Skipped)
			_, err := h.stream.WaitInOrder(ctx)
			return err
		})
	})
	if err != nil {
		return err
	}
	s.printf("  live events of another subscription: %s\n", describeLatencies(latencies))
	s.under("slowest live event", milliseconds(slices.Max(latencies)), 2000, "ms")
	return nil
}

// awaitRecorded returns once the bus has stored the outcome of everything that the main consumer received.
func (h *history) awaitRecorded(ctx context.Context) error {
	for range 600 {
		var summary struct{ Pending, Retrying, Delivering int }
		if err := h.tenant.Get(ctx, "/deliveries/summary?consumer="+mainConsumer, &summary); err != nil {
			return err
		}
		if summary.Pending+summary.Retrying+summary.Delivering == 0 {
			return nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	return fmt.Errorf("deliveries that %s received are still unfinished after 30 s", mainConsumer)
}
