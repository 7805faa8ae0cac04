package yardstick

import (
	"context"
	"log/slog"

	"github.com/nicetry/engines/pkg/event"
)

const relayWorkers = 64

// startRelay hands events straight to its senders, through a queue in memory.
func startRelay(out sender) enqueue {
	queue := make(chan *event.Envelope, 4096)
	for range relayWorkers {
		go func() {
			for e := range queue {
				if err := out.send(context.Background(), e, 1); err != nil {
					slog.Error("delivery failed", "error", err)
				}
			}
		}()
	}
	return func(_ context.Context, events []event.Envelope) error {
		for i := range events {
			queue <- &events[i]
		}
		return nil
	}
}
