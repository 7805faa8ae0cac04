// Package journal is the one way to write. It runs a change in a transaction with its history entries, its webhook
// deliveries and its bus events, so that all of them commit or none does. It also guards what replicas cache of a
// tenant's configuration: no write commits on a configuration that has been replaced. It reads the history
// back, and judges If-Match by the same versions of a row.
package journal

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/cache"
	"github.com/nicetry/engines/pkg/outbox"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
)

// The constraints whose violation means that a write lost a race, and would now see what it missed.
const (
	staleConfig   = "config_is_current"
	takenIdentity = "identities_have_one_owner"
)

// maxRestarts is reached only by a write that loses that many races in a row.
const maxRestarts = 20

// Journal writes for every tenant.
type Journal struct {
	DB      *pg.DB
	Queries *db.Queries
	Now     func() time.Time
	// OnDelivery is told, after the commit, of each subscription that has a new delivery.
	OnDelivery func(tenantID, subscriptionID uuid.UUID)

	outbox   *outbox.Outbox
	settings *cache.Cache[uuid.UUID, *Settings]
}

// New returns the journal of the database.
func New(database *pg.DB, events *outbox.Outbox, now func() time.Time) *Journal {
	return &Journal{
		DB: database, Queries: db.New(database), Now: now,
		outbox: events, settings: cache.New[uuid.UUID, *Settings](now),
	}
}

// Write runs work for the caller's tenant, while its configuration holds still. Work starts afresh if it loses a
// race, so it must have no effect outside its transaction.
func Write[T any](ctx context.Context, j *Journal, work func(ctx context.Context, w *Tx) (T, error)) (result T, err error) {
	for range maxRestarts {
		var settings *Settings
		if settings, err = j.Settings(ctx); err != nil {
			return result, err
		}
		result, err = pg.Transact(ctx, j.DB, func(ctx context.Context) (none T, err error) {
			if err := j.Queries.HoldConfig(ctx, auth.From(ctx).TenantID, settings.Version); err != nil {
				return none, err
			}
			return record(ctx, j, settings, work)
		})
		_, refused := errors.AsType[*apierr.Error](err)
		switch lost := pg.Constraint(err); {
		case lost == takenIdentity:
		case lost == staleConfig:
			j.settings.Forget(auth.From(ctx).TenantID)
		case refused:
			// The refusal may rest on a cache that the database never got to check.
			if fresh, failure := j.FreshSettings(ctx); failure != nil || fresh.Version == settings.Version {
				return result, cmp.Or(failure, err)
			}
		default:
			return result, err
		}
	}
	return result, apierr.New(http.StatusServiceUnavailable, apierr.CodeUnavailable, "other writes kept changing what this one depends on; try again")
}

// Do is Write for work without a result.
func (j *Journal) Do(ctx context.Context, work func(ctx context.Context, w *Tx) error) error {
	_, err := Write(ctx, j, func(ctx context.Context, w *Tx) (struct{}, error) { return struct{}{}, work(ctx, w) })
	return err
}

// Configure runs work that changes the tenant's configuration. It waits for the tenant's writes in flight and holds
// the next ones back, so work has the tenant to itself.
func Configure[T any](ctx context.Context, j *Journal, work func(ctx context.Context, w *Tx) (T, error)) (T, error) {
	return pg.Transact(ctx, j.DB, func(ctx context.Context) (none T, err error) {
		tenantID := auth.From(ctx).TenantID
		if err := errors.Join(j.Queries.LockConfig(ctx, tenantID), j.Queries.BumpConfig(ctx, tenantID)); err != nil {
			return none, err
		}
		settings, err := j.loadSettings(ctx)
		if err != nil {
			return none, err
		}
		pg.AfterCommit(ctx, func() { j.settings.Forget(tenantID) })
		return record(ctx, j, settings, work)
	})
}

// Reconfigure is Configure for work without a result.
func (j *Journal) Reconfigure(ctx context.Context, work func(ctx context.Context, w *Tx) error) error {
	_, err := Configure(ctx, j, func(ctx context.Context, w *Tx) (struct{}, error) { return struct{}{}, work(ctx, w) })
	return err
}

func record[T any](ctx context.Context, j *Journal, settings *Settings, work func(context.Context, *Tx) (T, error)) (T, error) {
	inserts := &pg.Inserts{DB: j.DB}
	w := &Tx{journal: j, Settings: settings, TenantID: auth.From(ctx).TenantID, Now: j.Now(), Inserts: db.New(inserts), inserts: inserts}
	w.OnBehalfOf(ctx)
	result, err := work(ctx, w)
	if err != nil {
		return result, err
	}
	return result, w.flush(ctx)
}
