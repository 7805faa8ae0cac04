package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// Keyed works on many queues, each in a goroutine that lives only while it has work. So a slow queue delays no
// other, and an idle one costs nothing. Set the exported fields, then call Run.
type Keyed[K comparable] struct {
	// Due finds the queues with work that no Wake announced: another replica's, or a retry whose time has come.
	// Without it nothing is polled.
	Due func(ctx context.Context) ([]K, error)
	// Drain works one queue off. It never runs twice at once for a key.
	Drain func(ctx context.Context, key K) error

	mu     sync.Mutex
	launch func(key K) // Nil unless running.
	woken  map[K]bool  // Has the keys being drained: true if one must be drained again.
}

// Wake has the key's queue drained, starting no earlier than now. It never blocks.
func (k *Keyed[K]) Wake(key K) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.launch == nil {
		return
	}
	_, busy := k.woken[key]
	if k.woken[key] = true; !busy {
		k.launch(key)
	}
}

// Run polls until ctx ends, and then waits for the drains in progress.
func (k *Keyed[K]) Run(ctx context.Context, log *slog.Logger, name string, poll time.Duration) {
	var drains sync.WaitGroup
	k.setLaunch(func(key K) {
		drains.Go(func() {
			for k.takeWake(key) {
				if err := k.Drain(ctx, key); err != nil && ctx.Err() == nil {
					log.ErrorContext(ctx, "background work failed", "work", name, "error", err)
					Pause(ctx, poll)
				}
			}
		})
	})
	Loop(ctx, log, name, poll, nil, func(ctx context.Context) error {
		if k.Due == nil {
			<-ctx.Done()
			return nil
		}
		keys, err := k.Due(ctx)
		for _, key := range keys {
			k.Wake(key)
		}
		return err
	})
	k.setLaunch(nil)
	drains.Wait()
}

func (k *Keyed[K]) setLaunch(launch func(K)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.launch, k.woken = launch, map[K]bool{}
}

func (k *Keyed[K]) takeWake(key K) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.woken[key] {
		delete(k.woken, key)
		return false
	}
	k.woken[key] = false
	return true
}
