package dispatch

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Chunk is how many rows one amendment should touch, so that the owner never waits long for its lease's row.
const Chunk = 1000

// Row is a queue row that an amendment added, changed or removed. A fresh row has no subject.
type Row = struct {
	Position int64
	Subject  string
}

// Amend changes a subscription's queue behind its owner's back, in one transaction. change gets a number that no
// other amendment of the subscription has, and returns the rows it touched. Amend settles their lanes and tells the
// owner, who reads those lanes again before it goes on with them. It fails with no rows if the subscription is gone.
func Amend[R ~Row](
	ctx context.Context, d *Dispatcher, tenantID uuid.UUID, subscriptionID int64,
	change func(ctx context.Context, generation int64) ([]R, error),
) ([]R, error) {
	return pg.Transact(ctx, d.store.DB, func(ctx context.Context) ([]R, error) {
		if err := d.store.LockHistory(ctx, tenantID); err != nil {
			return nil, err
		}
		generation, err := d.store.BumpGeneration(ctx, db.BumpGenerationParams{TenantID: tenantID, SubscriptionID: subscriptionID})
		if err != nil {
			return nil, err
		}
		touched, err := change(ctx, generation)
		if err != nil || len(touched) == 0 {
			return nil, err
		}

		settle := db.SettleLanesParams{TenantID: tenantID, SubscriptionID: subscriptionID, Generation: generation, Now: d.store.Now()}
		indexOf := map[string]int{}
		for _, each := range touched {
			row := Row(each)
			if i, seen := indexOf[row.Subject]; seen {
				settle.Lowest[i] = min(settle.Lowest[i], row.Position)
			} else {
				indexOf[row.Subject] = len(settle.Subjects)
				settle.Subjects, settle.Lowest = append(settle.Subjects, row.Subject), append(settle.Lowest, row.Position)
			}
		}
		pg.AfterCommit(ctx, func() { d.Stir(tenantID, subscriptionID) })
		return touched, d.store.SettleLanes(ctx, settle)
	})
}

// WakeRetries makes the retrying deliveries that were created in [since, until) due now, and returns how many.
func (d *Dispatcher) WakeRetries(ctx context.Context, tenantID uuid.UUID, subscriptionID int64, since, until time.Time) (int, error) {
	chunk := db.WakeRetriesParams{
		TenantID: tenantID, SubscriptionID: subscriptionID, Since: since, Until: until, Most: Chunk, Now: d.store.Now(),
	}
	for total := 0; ; {
		woken, err := Amend(ctx, d, tenantID, subscriptionID, func(ctx context.Context, _ int64) ([]db.WakeRetriesRow, error) {
			return d.store.WakeRetries(ctx, chunk)
		})
		if total += len(woken); err != nil || len(woken) < Chunk {
			return total, err
		}
		for _, row := range woken {
			chunk.After = max(chunk.After, row.Position)
		}
	}
}
