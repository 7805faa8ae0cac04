package worker_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/worker"
)

func TestKeyedDrainsEachKeyAloneAndLosesNoWake(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var slow, polled atomic.Int64
		release, stopped := make(chan struct{}), make(chan struct{})
		queues := worker.Keyed[string]{
			Due: func(context.Context) ([]string, error) { return []string{"polled"}, nil },
			Drain: func(_ context.Context, key string) error {
				if key == "polled" {
					polled.Add(1)
					return nil
				}
				slow.Add(1)
				<-release
				return nil
			},
		}
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			queues.Run(ctx, slog.New(slog.DiscardHandler), "test", time.Second)
			close(stopped)
		}()
		for range 3 {
			synctest.Wait()
			queues.Wake("slow")
		}
		time.Sleep(time.Second) // The bubble's clock.
		synctest.Wait()
		assert.EqualValues(t, 1, slow.Load(), "a key is not drained twice at once")
		assert.EqualValues(t, 2, polled.Load(), "a slow key delays no other")

		release <- struct{}{}
		synctest.Wait()
		assert.EqualValues(t, 2, slow.Load(), "the wake-ups that came meanwhile merge into one")

		stop()
		synctest.Wait()
		select {
		case <-stopped:
			assert.Fail(t, "Run returned before its drain")
		default:
			close(release)
		}
	})
}
