// Package dispatch sends queued deliveries, in order for each subject. A subscription with work has one owner among
// all the replicas, chosen by a lease. The owner reads the queue by a cursor, runs each subject's lane in memory, and
// saves the outcomes in batches. A lane that has to wait is parked in Postgres and read again when it falls due.
//
// Nothing is written before an attempt, so a crash repeats a few deliveries. It never loses or reorders one.
package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/sender"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

const (
	// claimPause lets wake-ups gather between two claims, and so bounds the rate of notifications.
	claimPause = 2 * time.Millisecond
	// sweepPolls is how many polls lie between two looks at every subscription.
	sweepPolls = 2
)

// Dispatcher is one replica's part in delivery.
type Dispatcher struct {
	store    *db.Store
	log      *slog.Logger
	poll     time.Duration
	schedule worker.Schedule
	sender   *sender.Sender
	metrics  *metrics
	replica  uuid.UUID

	loads         *semaphore.Weighted
	consumerLoads sync.Map

	claimDue   worker.Signal
	sweptAt    time.Time
	running    sync.WaitGroup
	ownerCount atomic.Int32

	mu      sync.Mutex
	owners  map[int64]*owner
	unowned map[int64]news // For subscriptions that have no owner here.
}

// news is a reason to look at a subscription.
type news struct {
	tenantID uuid.UUID
	stirred  bool // Its settings or lanes changed, as opposed to events being queued.
}

// New returns a dispatcher that runs with the engine.
func New(e *engine.Engine, store *db.Store, schedule worker.Schedule) *Dispatcher {
	d := &Dispatcher{
		store: store, log: e.Log, poll: e.Poll, schedule: schedule,
		// Any address will do: only the admin registers a consumer's URL.
		sender:  sender.New((&net.Dialer{Timeout: e.AttemptTimeout}).DialContext, e.AttemptTimeout),
		metrics: newMetrics(e.Metrics), loads: semaphore.NewWeighted(loadBudget), replica: uuid.New(),
		claimDue: worker.NewSignal(), owners: map[int64]*owner{}, unowned: map[int64]news{},
	}
	promauto.With(e.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "bus_owned_subscriptions", Help: "Subscriptions whose deliveries this replica is sending.",
	}, func() float64 { return float64(d.ownerCount.Load()) })
	e.Go(d.run)
	e.Go(func(ctx context.Context) { store.DB.Listen(ctx, channel, d.receive) })
	return d
}

// Wake says that events were queued for the subscription. Call it after their commit.
func (d *Dispatcher) Wake(tenantID uuid.UUID, subscriptionID int64) {
	d.tell(subscriptionID, news{tenantID: tenantID})
}

// Stir says that the subscription or its lanes changed. Call it after the commit. Once it returns, this replica
// starts no attempt under the old settings.
func (d *Dispatcher) Stir(tenantID uuid.UUID, subscriptionID int64) {
	d.tell(subscriptionID, news{tenantID: tenantID, stirred: true})
}

func (d *Dispatcher) tell(subscriptionID int64, what news) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.tellOwner(subscriptionID, what.stirred) {
		what.stirred = what.stirred || d.unowned[subscriptionID].stirred
		d.unowned[subscriptionID] = what
		d.claimDue.Wake()
	}
}

// tellOwner reports whether the subscription has an owner here. The lock must be held.
func (d *Dispatcher) tellOwner(subscriptionID int64, stirred bool) bool {
	o := d.owners[subscriptionID]
	switch {
	case o != nil && stirred:
		o.stir()
	case o != nil:
		o.wake()
	}
	return o != nil
}

func (d *Dispatcher) run(ctx context.Context) {
	worker.Loop(ctx, d.log, "claiming subscriptions", sweepPolls*d.poll, d.claimDue, d.claim)

	d.mu.Lock()
	for _, o := range d.owners {
		o.stop()
	}
	d.mu.Unlock()
	d.running.Wait()
	d.sender.Close()
}

// claim takes the free leases that news calls for or, once in each sweep, every one that has work. News of a
// subscription that it did not get goes on to the other replicas.
func (d *Dispatcher) claim(ctx context.Context) error {
	d.mu.Lock()
	unowned := d.unowned
	d.unowned = map[int64]news{}
	d.mu.Unlock()

	started := time.Now()
	wanted := db.ClaimLeasesParams{Now: d.store.Now(), Seconds: leaseDuration.Seconds()}
	if len(unowned) > 0 && started.Sub(d.sweptAt) < sweepPolls*d.poll {
		for _, what := range unowned {
			wanted.TenantIds = append(wanted.TenantIds, what.tenantID)
		}
	} else {
		d.sweptAt = started
	}
	// A shutdown must not cut this short, or leases could be taken that nobody then releases.
	claiming, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewInterval)
	defer cancel()
	leases, err := d.store.ClaimLeases(claiming, wanted)

	d.mu.Lock()
	for _, lease := range leases {
		d.adopt(d.newOwner(ctx, lease, started))
	}
	maps.DeleteFunc(unowned, func(id int64, what news) bool { return d.tellOwner(id, what.stirred) })
	d.mu.Unlock()

	if len(unowned) > 0 {
		err = errors.Join(err, d.announce(ctx, unowned))
		worker.Pause(ctx, claimPause)
	}
	return err
}

// adopt starts an owner. The lock must be held.
func (d *Dispatcher) adopt(o *owner) {
	if former := d.owners[o.subscriptionID]; former != nil {
		former.loseLease()
	}
	d.owners[o.subscriptionID] = o
	d.ownerCount.Add(1)
	d.running.Go(func() {
		o.run()
		d.ownerCount.Add(-1)
		d.mu.Lock()
		if d.owners[o.subscriptionID] == o {
			delete(d.owners, o.subscriptionID)
		}
		d.mu.Unlock()
		if o.missedNews() {
			d.Wake(o.tenantID, o.subscriptionID)
		}
	})
}
