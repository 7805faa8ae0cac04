// Package registry keeps the engines that the bus knows, with their URLs and scopes, and the grants that let one
// engine call another within a tenant.
package registry

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/pg"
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

// MissingEngine is the 404 of an engine.
func MissingEngine(name string) error { return apierr.NotFound("the engine", name) }

// PutEngine registers or updates an engine, and reports whether it is new.
func (s *Service) PutEngine(ctx context.Context, name string, registration Registration) (saved Engine, created bool, err error) {
	if !engineName.MatchString(name) || name == TenantWord {
		return saved, false, apierr.Invalid("name", "must be 1 to 63 lower-case letters, digits, - or _, and not %q", TenantWord)
	}
	baseURL, err := cleanBaseURL(registration.BaseURL)
	if err != nil {
		return saved, false, err
	}
	err = s.Store.Tx(ctx, func(ctx context.Context) error {
		now := s.Store.Now()
		row, err := s.Store.PutEngine(ctx, db.PutEngineParams{Name: name, BaseUrl: baseURL, Scopes: distinct(registration.Scopes), Now: now})
		if err != nil {
			return err
		}
		saved, created = engineView(row.Engine), row.Created
		subscriptions, err := s.Store.ListSubscriptionsOfEngine(ctx, name)
		pg.AfterCommit(ctx, func() {
			for _, row := range subscriptions {
				s.Subscriptions.Dispatcher.Stir(row.TenantID, row.ID)
			}
		})
		return errors.Join(err,
			s.Store.PruneGrants(ctx, db.PruneGrantsParams{Target: name, Exposed: saved.Scopes, Now: now}),
			audit.Record(ctx, s.Store, audit.Change{Action: "engine.saved", Target: name, Detail: saved}))
	})
	return saved, created, err
}

func cleanBaseURL(text string) (string, error) {
	text = strings.TrimSpace(text)
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return "", apierr.Invalid("baseUrl", "must be an absolute http or https URL, such as https://agents.example.com")
	}
	if _, err := strconv.ParseUint(parsed.Port(), 10, 16); err != nil && parsed.Port() != "" {
		return "", apierr.Invalid("baseUrl", "must have a port of at most 65535")
	}
	if parsed.User != nil || strings.ContainsAny(text, "?#") {
		return "", apierr.Invalid("baseUrl", "must have no credentials, query or fragment")
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

// distinct keeps the first of each, and keeps nil apart from empty.
func distinct(scopes []string) []string {
	kept := scopes[:0:0]
	for _, scope := range scopes {
		if !slices.Contains(kept, scope) {
			kept = append(kept, scope)
		}
	}
	return kept
}

// GetEngine returns one engine.
func (s *Service) GetEngine(ctx context.Context, name string) (Engine, error) {
	row, err := s.Store.GetEngine(ctx, name)
	return engineView(row), pg.OrMissing(err, MissingEngine(name))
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
	return s.Store.Tx(ctx, func(ctx context.Context) error {
		if _, err := s.Store.LockEngine(ctx, name); err != nil {
			return pg.OrMissing(err, MissingEngine(name))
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
