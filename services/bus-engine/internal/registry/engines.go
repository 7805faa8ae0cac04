// Package registry keeps the engines that the bus knows, with their URLs and scopes, and the grants that let one
// engine call another within a tenant.
package registry

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// Service manages engines and grants.
type Service struct {
	Store         *db.Store
	Subscriptions *subscription.Service
	// ForgetKeys empties the cache of API keys.
	ForgetKeys func()
}

// Engine is a registered service.
type Engine struct {
	Name      string    `json:"name"`
	BaseURL   string    `json:"baseUrl"`
	Scopes    []string  `json:"scopes"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

func engineView(row db.Engine) Engine {
	return Engine{Name: row.Name, BaseURL: row.BaseUrl, Scopes: row.Scopes, CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt}
}

// Registration is what the admin says of an engine.
type Registration struct {
	BaseURL string   `json:"baseUrl" maxLength:"2000" example:"https://agents.example.com" doc:"Deliveries go to {baseUrl}/{tenant}/inbound."`
	Scopes  []string `json:"scopes,omitzero" maxItems:"500" maxLength:"128" pattern:"^[!-~]+$" patternDescription:"printable ASCII without spaces" doc:"What it exposes to other engines. Kept if absent; one that is removed leaves every grant."`
}

var engineName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// TenantWord stands for the tenant's own key in a provision's rotate list, so no engine can have it as a name.
const TenantWord = "tenant"

// PutEngine registers or updates an engine, and reports whether it is new.
func (s *Service) PutEngine(ctx context.Context, name string, registration Registration) (saved Engine, created bool, err error) {
	if !engineName.MatchString(name) || name == TenantWord {
		return saved, false, apierr.Invalid("name", "must be 1 to 63 lower-case letters, digits, - or _, and not %q", TenantWord)
	}
	var baseURL busclient.BaseURL
	if err := baseURL.UnmarshalText([]byte(registration.BaseURL)); err != nil {
		return saved, false, apierr.Invalid("baseUrl", "%s", err)
	}
	err = s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		now := s.Store.Now()
		row, err := s.Store.PutEngine(ctx, db.PutEngineParams{Name: name, BaseUrl: string(baseURL), Scopes: wire.Distinct(registration.Scopes), Now: now})
		if err != nil {
			return err
		}
		saved, created = engineView(row.Engine), row.Created
		return errors.Join(s.Subscriptions.Readdress(ctx, name),
			s.Store.PruneGrants(ctx, db.PruneGrantsParams{Target: name, Exposed: saved.Scopes, Now: now}),
			audit.Record(ctx, s.Store, audit.Change{Action: "engine.saved", Target: name, Detail: saved}))
	})
	return saved, created, err
}

// GetEngine returns one engine.
func (s *Service) GetEngine(ctx context.Context, name string) (Engine, error) {
	row, err := s.Store.GetEngine(ctx, name)
	return engineView(row), pg.OrMissing(err, subscription.MissingEngine(name))
}

// ListEngines returns every engine, by name.
func (s *Service) ListEngines(ctx context.Context) ([]Engine, error) {
	rows, err := s.Store.ListEngines(ctx)
	engines := make([]Engine, len(rows))
	for i, row := range rows {
		engines[i] = engineView(row)
	}
	return engines, err
}

// DeleteEngine removes an engine. If any tenant uses it, that must be confirmed, and all of that goes too.
func (s *Service) DeleteEngine(ctx context.Context, name string, confirmed bool) error {
	return s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		if _, err := s.Store.LockEngine(ctx, name); err != nil {
			return pg.OrMissing(err, subscription.MissingEngine(name))
		}
		uses, err := s.Store.CountEngineUses(ctx, name)
		if err != nil {
			return err
		}
		if !confirmed && uses != (db.CountEngineUsesRow{}) {
			return apierr.Conflict(`the engine has %d keys, %d grants and %d subscriptions; to delete them too, send {"confirm": %q}`,
				uses.Keys, uses.Grants, uses.Subscriptions, name)
		}
		subscriptions, err := s.Store.ListSubscriptionsOfEngine(ctx, name)
		for _, row := range subscriptions {
			err = errors.Join(err, s.Subscriptions.Remove(ctx, row))
		}
		pg.AfterCommit(ctx, s.ForgetKeys)
		return errors.Join(err, s.Store.DeleteEngine(ctx, name), audit.Record(ctx, s.Store, audit.Change{Action: "engine.deleted", Target: name}))
	})
}
