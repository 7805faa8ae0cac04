package dispatch

import (
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Large envelopes in flight share a number of bytes. A subscription that hangs can take only a part of its
// consumer's, and a consumer that hangs for every tenant only a part of the process's.
const (
	loadBudgetPerOwner    = 4 << 20
	loadBudgetPerConsumer = 12 << 20
	loadBudget            = 48 << 20
)

var errNotAttempted = errors.New("the attempt was given up before it started")

func (d *Dispatcher) loadBudgetOf(consumer string) *semaphore.Weighted {
	budget, _ := d.consumerLoads.LoadOrStore(consumer, semaphore.NewWeighted(loadBudgetPerConsumer))
	return budget.(*semaphore.Weighted)
}

// load reads a large envelope into the job once the budgets have room for it. That can take long, so it also
// brings the settings up to date. The caller must release the bytes, even after an error.
func (o *owner) load(j *job, current *settings) (release func(), err error) {
	var held []*semaphore.Weighted
	release = func() {
		for _, budget := range held {
			budget.Release(j.size)
		}
	}
	for _, budget := range []*semaphore.Weighted{o.ownLoads, o.loadBudgetOf(current.consumer), o.loads} {
		if err := budget.Acquire(o.leased, j.size); err != nil {
			return release, err
		}
		held = append(held, budget)
	}

	rows, err := o.store.GetEnvelopes(o.leased, db.GetEnvelopesParams{TenantID: o.tenantID, Positions: []int64{j.position}})
	if err != nil || len(rows) == 0 {
		worker.Pause(o.leased, failurePause)
		return release, errors.Join(errNotAttempted, err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.mayStart(time.Now()) {
		return release, errNotAttempted
	}
	j.envelope, *current = rows[0].Envelope, o.settings
	return release, nil
}
