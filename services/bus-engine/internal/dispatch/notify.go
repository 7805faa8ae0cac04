package dispatch

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

const (
	channel = "dispatch"
	// maxAnnounced keeps a notification under Postgres's 8,000 bytes. The poll finds the rest.
	maxAnnounced = 300
	stirredMark  = "!"
)

// announce passes news to the owners on other replicas, as this replica's id and then the subscriptions' ids.
func (d *Dispatcher) announce(ctx context.Context, all map[int64]news) error {
	words := []string{d.replica.String()}
	for id, what := range all {
		word := strconv.FormatInt(id, 10)
		if what.stirred {
			word += stirredMark
		}
		if words = append(words, word); len(words) > maxAnnounced {
			break
		}
	}
	if err := d.store.DB.Notify(ctx, channel, strings.Join(words, " ")); err != nil {
		return fmt.Errorf("notifying the other replicas: %w", err)
	}
	return nil
}

func (d *Dispatcher) receive(payload string) {
	replica, words, _ := strings.Cut(payload, " ")
	if replica == d.replica.String() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for word := range strings.FieldsSeq(words) {
		digits, stirred := strings.CutSuffix(word, stirredMark)
		if id, err := strconv.ParseInt(digits, 10, 64); err == nil {
			d.tellOwner(id, stirred)
		}
	}
}
