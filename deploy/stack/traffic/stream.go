// Package traffic is both ends of a load test: publishers that send numbered events, and a consumer
// that checks that each one arrives, signed, with first receipts in the order of publication. Both
// ends share their cores with the server under test, so they use fasthttp and never parse JSON.
package traffic

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nicetry/engines/deploy/stack/rest"
)

// patience is how long Wait goes without a new receipt before it calls the rest lost. It outlasts a
// lease and the first retry.
const patience = 30 * time.Second

// Shape describes the load.
type Shape struct {
	Events     int // How many to publish. With 0 they go on until Stop.
	Publishers int // Each has one request in flight.
	Batch      int // Events in a request. With 1 the body is the event itself.
	Rate       int // Events a second over all publishers. With 0, as fast as they are accepted.
	Padding    int // Bytes added to each event's data.
	// Retry repeats a request that got no answer or a 5xx, as an outbox does. Otherwise that is an error.
	Retry bool
	// Clients spreads the requests over several tenants or replicas, in turn, instead of the one given to Publish.
	Clients []rest.Client
	// Describe decides what each event is about. The default spreads them evenly over many subjects.
	Describe Describer
}

// Stream is one load, and the record of what arrived of it.
type Stream struct {
	id    int
	shape Shape
	epoch time.Time // Times in events count from here.

	claimed  atomic.Int64
	accepted atomic.Int64
	stopped  atomic.Bool

	mu        sync.Mutex
	tally     Tally
	seen      []uint64 // One bit for each event.
	lastSeen  map[int]int
	firstSent time.Duration
	progress  chan struct{}
	awaited   int
}

// Tally is what a consumer saw of a stream.
type Tally struct {
	Received   int // Distinct events.
	Repeats    int
	OutOfOrder int // First receipts that came after a later event of their lane.
	Forged     int // Receipts with a wrong signature.
	// Elapsed runs from the first publish to the last first receipt.
	Elapsed time.Duration
	// Latencies run from publish to first receipt. Only a stream with a Rate keeps them.
	Latencies []time.Duration
}

// PerSecond is the rate from the first publish to the last receipt.
func (t Tally) PerSecond() float64 { return float64(t.Received) / t.Elapsed.Seconds() }

var lastStreamID atomic.Int64

// NewStream prepares a load. A consumer must Expect it before it is published.
func NewStream(shape Shape) *Stream {
	if shape.Describe == nil {
		shape.Describe = SpreadAs(cardMoved)
	}
	s := &Stream{id: int(lastStreamID.Add(1)), shape: shape, epoch: time.Now(), progress: make(chan struct{}, 1)}
	s.Forget()
	return s
}

// Mirror is a second record of the same load, for another consumer to Expect. Await it with WaitFor.
func (s *Stream) Mirror() *Stream {
	mirror := &Stream{id: s.id, shape: s.shape, epoch: s.epoch, progress: make(chan struct{}, 1)}
	mirror.Forget()
	return mirror
}

// Stop makes Publish return once the requests in flight are answered.
func (s *Stream) Stop() { s.stopped.Store(true) }

// Accepted is how many events have been answered with 202.
func (s *Stream) Accepted() int { return int(s.accepted.Load()) }

// Forget clears the receipts, so that the same events can be awaited again after a replay.
func (s *Stream) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally, s.seen, s.lastSeen, s.firstSent = Tally{}, nil, map[int]int{}, 1<<63-1
}

func (s *Stream) receive(m mark, forged bool) {
	now := time.Since(s.epoch)
	s.mu.Lock()
	defer s.mu.Unlock()
	if forged {
		s.tally.Forged++
	}
	word, bit := m.n/64, uint64(1)<<(m.n%64)
	if word >= len(s.seen) {
		s.seen = append(s.seen, make([]uint64, word+1-len(s.seen))...)
	}
	if s.seen[word]&bit != 0 {
		s.tally.Repeats++
		return
	}
	s.seen[word] |= bit
	if m.n < s.lastSeen[m.lane] {
		s.tally.OutOfOrder++
	} else {
		s.lastSeen[m.lane] = m.n
	}
	s.firstSent = min(s.firstSent, m.sent)
	s.tally.Received++
	s.tally.Elapsed = now - s.firstSent
	if s.shape.Rate > 0 {
		s.tally.Latencies = append(s.tally.Latencies, now-m.sent)
	}
	if s.tally.Received == s.awaited {
		select {
		case s.progress <- struct{}{}:
		default:
		}
	}
}

// Tally is what has arrived so far.
func (s *Stream) Tally() Tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	tally := s.tally
	tally.Latencies = slices.Clone(tally.Latencies)
	return tally
}

// WaitFor returns once that many distinct events have arrived. It fails if they stop arriving.
func (s *Stream) WaitFor(ctx context.Context, events int) (Tally, error) {
	s.mu.Lock()
	s.awaited = events
	s.mu.Unlock()
	for tally := s.Tally(); ; {
		if tally.Received >= events {
			return tally, nil
		}
		select {
		case <-s.progress:
			tally = s.Tally()
		case <-ctx.Done():
			return tally, context.Cause(ctx)
		case <-time.After(patience):
			before := tally.Received
			if tally = s.Tally(); tally.Received == before {
				return tally, fmt.Errorf("%d of %d events never arrived, the first being number %d",
					events-tally.Received, events, s.firstMissing())
			}
		}
	}
}

// Wait, called after Publish, returns once every accepted event has arrived with a good signature.
func (s *Stream) Wait(ctx context.Context) (Tally, error) {
	tally, err := s.WaitFor(ctx, s.Accepted())
	if err == nil && tally.Forged > 0 {
		err = fmt.Errorf("%d deliveries had a wrong signature", tally.Forged)
	}
	return tally, err
}

// WaitInOrder is Wait for a server that promises order.
func (s *Stream) WaitInOrder(ctx context.Context) (Tally, error) {
	tally, err := s.Wait(ctx)
	if err == nil && tally.OutOfOrder > 0 {
		err = fmt.Errorf("%d events arrived after a later one of their subject", tally.OutOfOrder)
	}
	return tally, err
}

func (s *Stream) firstMissing() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, word := range s.seen {
		if missing := ^word; missing != 0 {
			return i*64 + bits.TrailingZeros64(missing)
		}
	}
	return len(s.seen) * 64
}
