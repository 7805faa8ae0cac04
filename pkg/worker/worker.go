// Package worker has the small parts of concurrent work: a loop around a run-once step, a wake-up signal, the retry
// schedule, queues that are drained by key, and the merging of concurrent calls into one.
package worker

import (
	"context"
	"log/slog"
	"time"
)

// Signal wakes a loop. Wake-ups that arrive while the loop is busy merge into one, and none is lost.
type Signal chan struct{}

// NewSignal returns a signal that has not been woken.
func NewSignal() Signal { return make(Signal, 1) }

// Wake never blocks.
func (s Signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Loop runs step now, and then after each interval or wake-up, until ctx ends. A failed step is logged and
// tried again on the next turn. wake may be nil.
func Loop(ctx context.Context, log *slog.Logger, name string, interval time.Duration, wake Signal, step func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if err := step(ctx); err != nil && ctx.Err() == nil {
			log.ErrorContext(ctx, "background work failed", "work", name, "error", err)
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-wake:
		}
	}
}

// Pause waits for the duration, or until ctx ends.
func Pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
