package dispatch

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/nicetry/engines/pkg/cache"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// settings is what an attempt needs to know of its subscription.
type settings struct {
	active      bool
	concurrency int
	consumer    string
	tenant      string
	inbound     *url.URL
	metrics     *consumerMetrics

	secret, previousSecret string
	previousUntil          time.Time
}

// secrets is those that sign at the time, the current one first.
func (s *settings) secrets(now time.Time) []string {
	if now.Before(s.previousUntil) {
		return []string{s.secret, s.previousSecret}
	}
	return []string{s.secret}
}

// trusted is what makes a pause or a rotation on another replica apply within a second. The lock must be held.
func (o *owner) trusted(now time.Time) bool { return now.Before(o.trustUntil) }

// settingsAreNeeded reports whether something waits for them to be read again. The lock must be held.
func (o *owner) settingsAreNeeded() bool {
	waiting := len(o.window.ready) > 0 || !o.settings.active
	return !o.stopping && (o.trustUntil.IsZero() || waiting && !o.trusted(time.Now()))
}

// readSettings is also the owner's poll: it finds whatever a lost notification should have announced.
func (o *owner) readSettings(ctx context.Context) error {
	started := time.Now()
	o.mu.Lock()
	stirs, needed := o.stirs, o.settingsAreNeeded()
	o.mu.Unlock()
	if !needed && started.Sub(o.polledAt) < o.poll {
		return nil
	}

	state, err := o.store.ReadOwnerState(ctx, db.ReadOwnerStateParams{
		TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Horizon: o.store.Now().Add(o.poll),
	})
	if err != nil {
		return pg.OrMissing(err, errLeaseLost)
	}
	if state.Epoch != o.epoch {
		return errLeaseLost
	}
	current, err := o.settingsOf(state)
	if err != nil {
		return err
	}
	if state.Generation != o.generation {
		if err := o.spillStirredLanes(ctx); err != nil {
			return err
		}
	}
	o.generation, o.newest, o.polledAt = state.Generation, state.NewestPosition, started

	o.mu.Lock()
	defer o.mu.Unlock()
	o.settings = current
	o.moreFresh = o.moreFresh || o.newest > o.window.cursor
	o.moreLanes = o.moreLanes || state.LanesNear
	if stirs == o.stirs { // Otherwise the read may have missed the change, and is repeated.
		// However slow the read was it buys a moment, or an overloaded database would stop delivery altogether.
		o.trustUntil = started.Add(max(cache.Lifetime, time.Since(started)+failurePause))
	}
	o.launch()
	return nil
}

func (o *owner) settingsOf(state db.ReadOwnerStateRow) (current settings, err error) {
	current = settings{
		active: state.Active, concurrency: int(state.MaxConcurrency), consumer: state.Consumer, tenant: state.Tenant,
		metrics: o.metrics.of(state.Consumer),
	}
	if current.inbound, err = url.Parse(state.BaseUrl + "/" + state.Tenant + "/inbound"); err != nil {
		return current, err
	}
	secret, err := o.store.Keyring.Open(state.Secret)
	current.secret = string(secret)
	if err == nil && state.PreviousSecretUntil != nil {
		secret, err = o.store.Keyring.Open(state.PreviousSecret)
		current.previousSecret, current.previousUntil = string(secret), *state.PreviousSecretUntil
	}
	if err != nil {
		return current, fmt.Errorf("opening the subscription's secret: %w", err)
	}
	return current, nil
}

// spillStirredLanes gives up the lanes into which a replay or a redelivery has put rows, so that they are read
// again in their new order.
func (o *owner) spillStirredLanes(ctx context.Context) error {
	o.mu.Lock()
	held := o.window.subjects(false)
	o.mu.Unlock()
	stirred, err := o.store.ListStirredLanes(ctx, db.ListStirredLanesParams{
		TenantID: o.tenantID, SubscriptionID: o.subscriptionID, Subjects: held, SeenGeneration: o.generation,
	})
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, subject := range stirred {
		if l := o.window.lanes[subject]; l != nil {
			o.window.spill(l, 0)
		}
	}
	return nil
}
