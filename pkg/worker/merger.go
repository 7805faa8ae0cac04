package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// Merger serves concurrent calls of one key in groups, so that they share a round trip or a commit. It has no timer:
// a call that finds a lane free runs at once and alone, and those that arrive while all are busy form the next group.
// A group starts after each of its calls was made, so it sees all that any of their callers had seen.
type Merger[K comparable, In, Out any] struct {
	Lanes int // The groups of one key that may run at once.
	Most  int // A group stops growing at this size.
	// Size is what a call adds to its group. Without it each adds 1.
	Size func(In) int
	// Run answers every call of a group. It runs in the goroutine of the first, with that one's context, which
	// no longer ends with it.
	Run func(ctx context.Context, group []*Call[In, Out])
	// Alone picks the calls that must run by themselves and take no lane, such as those inside a transaction.
	Alone func(ctx context.Context) bool

	mu     sync.Mutex
	queues map[K]*mergeQueue[In, Out]
}

// Call is one caller's input, and its answer.
type Call[In, Out any] struct {
	Ctx context.Context // The caller's own.
	In  In
	Out Out
	Err error

	// turn gets nil when the call has been answered, or else the group that its goroutine is to run.
	turn chan []*Call[In, Out]
}

type mergeQueue[In, Out any] struct {
	running int
	waiting []*Call[In, Out]
}

var errGroupPanicked = errors.New("the group of this call panicked")

// Do makes a call and waits for its answer. If ctx ends before its group starts, the call is not made.
func (m *Merger[K, In, Out]) Do(ctx context.Context, key K, in In) (Out, error) {
	call := &Call[In, Out]{Ctx: ctx, In: in}
	group := []*Call[In, Out]{call}
	if m.Alone != nil && m.Alone(ctx) {
		m.Run(ctx, group)
		return call.Out, call.Err
	}
	if !m.enter(key, call) {
		select {
		case group = <-call.turn:
		case <-ctx.Done():
			if m.withdraw(key, call) {
				return call.Out, ctx.Err()
			}
			group = <-call.turn
		}
	}
	if group != nil {
		m.lead(key, group)
	}
	return call.Out, call.Err
}

// enter takes a lane, or else queues the call.
func (m *Merger[K, In, Out]) enter(key K, call *Call[In, Out]) (hasLane bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	queue := m.queues[key]
	if queue == nil {
		if m.queues == nil {
			m.queues = map[K]*mergeQueue[In, Out]{}
		}
		queue = &mergeQueue[In, Out]{}
		m.queues[key] = queue
	}
	if queue.running < m.Lanes {
		queue.running++
		return true
	}
	call.turn = make(chan []*Call[In, Out], 1)
	queue.waiting = append(queue.waiting, call)
	return false
}

// withdraw reports whether the call was still waiting. Otherwise callers that give up and retry would pile up behind
// a slow group.
func (m *Merger[K, In, Out]) withdraw(key K, call *Call[In, Out]) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	queue := m.queues[key]
	if queue == nil || !slices.Contains(queue.waiting, call) {
		return false
	}
	queue.waiting = slices.DeleteFunc(queue.waiting, func(other *Call[In, Out]) bool { return other == call })
	return true
}

func (m *Merger[K, In, Out]) lead(key K, group []*Call[In, Out]) {
	answered := false
	defer func() {
		m.passLane(key)
		for _, call := range group[1:] {
			if !answered {
				call.Err = errGroupPanicked
			}
			call.turn <- nil
		}
	}()
	m.Run(context.WithoutCancel(group[0].Ctx), group)
	answered = true
}

func (m *Merger[K, In, Out]) passLane(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	queue := m.queues[key]
	count := 0
	for size := 0; count < len(queue.waiting) && size < m.Most; count++ {
		if m.Size == nil {
			size++
		} else {
			size += m.Size(queue.waiting[count].In)
		}
	}
	if count > 0 {
		next := queue.waiting[:count:count]
		queue.waiting = slices.Clone(queue.waiting[count:]) // A shared array would keep answered calls alive.
		next[0].turn <- next
	} else if queue.running--; queue.running == 0 {
		delete(m.queues, key)
	}
}
