// Package bus is bus-engine: durable events between engines, delivered over signed HTTP in order for each subject,
// and a registry that issues short tokens for direct calls. MANUAL.md describes it for its users.
package bus

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/cache"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/bus-engine/internal/api"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/catalog"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/delivery"
	"github.com/nicetry/engines/services/bus-engine/internal/dispatch"
	"github.com/nicetry/engines/services/bus-engine/internal/eventlog"
	"github.com/nicetry/engines/services/bus-engine/internal/registry"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
	"github.com/nicetry/engines/services/bus-engine/internal/tenant"
	"github.com/nicetry/engines/services/bus-engine/internal/token"
)

//go:embed MANUAL.md
var manual string

// Program is the bus as a command.
var Program = engine.Program[Config]{Spec: spec, Open: Open}

var errTenantDeleted = apierr.Conflict("the tenant was deleted during the request")

var spec = engine.Spec{
	Name:            "bus",
	Summary:         "Durable, ordered events between engines, and tokens for their direct calls.",
	Manual:          manual,
	BodyLimit:       1 << 20,
	BodyActor:       true,
	Migrations:      []pg.Migrations{db.Migrations},
	Sealed:          db.Sealed,
	SessionSettings: db.PlannerSettings,
	Constraints:     map[string]error{"engine_keys_tenant": errTenantDeleted, "grants_tenant": errTenantDeleted, "subscriptions_tenant": errTenantDeleted},
}

// Config is the bus's settings.
type Config struct {
	engine.Config
	Retention time.Duration `env:"RETENTION" envDefault:"720h" doc:"How long events are kept, from when they were received. The largest unit is h: 30 days is 720h."`
}

// Defaults implements engine.Settings.
func (Config) Defaults() map[string]string {
	return map[string]string{"PORT": "8080", "RATE_LIMIT_KEY": "60000", "RATE_LIMIT_ADMIN": "600"}
}

// foldPolls is how many polls lie between two folds of the delivery counts.
const foldPolls = 4

// Open migrates the database and assembles the bus, ready to serve.
func Open(ctx context.Context, config Config, options engine.Options) (*engine.Engine, error) {
	if config.Retention <= 0 {
		return nil, errors.New("RETENTION: must be a positive duration, such as 720h")
	}
	e, err := engine.Open(ctx, spec, config.Config, options)
	if err != nil {
		return nil, err
	}
	store := &db.Store{Queries: db.New(e.DB), DB: e.DB, Keyring: e.Keyring, Now: e.Now}
	a := api.API{Audit: audit.Log{Store: store}, Catalog: catalog.New(store)}
	if a.Tokens, err = token.New(ctx, store); err != nil {
		e.DB.Close()
		return nil, err
	}
	dispatcher, keys := dispatch.New(e, store, config.RetrySchedule), cache.New[secret.Hash, auth.Principal](e.Now)
	a.Log = eventlog.New(e, store, a.Catalog, dispatcher)
	a.Subscriptions = &subscription.Service{Store: store, Dispatcher: dispatcher, PurgeDue: worker.NewSignal()}
	a.Deliveries = &delivery.Service{Store: store, Log: a.Log, Subscriptions: a.Subscriptions, Dispatcher: dispatcher}
	a.Registry = &registry.Service{Store: store, Subscriptions: a.Subscriptions, ForgetKeys: keys.Clear}
	a.Tenants = &tenant.Service{Store: store, Registry: a.Registry, Subscriptions: a.Subscriptions, Idempotency: e.Idempotency, Keys: keys}
	a.Register(e)

	e.Credentials.Key = a.Tenants.Authenticate
	e.Scrape(a.Deliveries.Measure)
	e.Sweep("retention", (&delivery.Retention{Service: a.Deliveries, Period: config.Retention}).Sweep)
	e.Go(func(ctx context.Context) {
		worker.Loop(ctx, e.Log, "purging what was deleted", time.Minute, a.Subscriptions.PurgeDue, a.Tenants.Purge)
	})
	e.Go(func(ctx context.Context) {
		worker.Loop(ctx, e.Log, "folding the delivery counts", foldPolls*e.Poll, nil, store.FoldTallies)
	})
	return e, nil
}
