package tenant

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/registry"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

const secretSuffix = ":secret"

// Plan is what a tenant should have.
type Plan struct {
	Name          string                `json:"name,omitempty" maxLength:"200" doc:"Used only if the tenant is created."`
	Engines       []string              `json:"engines,omitempty" maxItems:"100" doc:"Registered engines that need a key."`
	Grants        []PlannedGrant        `json:"grants,omitempty" maxItems:"500"`
	Subscriptions []PlannedSubscription `json:"subscriptions,omitempty" maxItems:"100"`
	Rotate        []string              `json:"rotate,omitempty" maxItems:"201" doc:"Credentials to replace: tenant, <engine> or <consumer>:secret."`
}

// PlannedGrant is a grant in a plan.
type PlannedGrant struct {
	Caller string   `json:"caller"`
	Target string   `json:"target"`
	Scopes []string `json:"scopes" maxItems:"500"`
}

// PlannedSubscription is a subscription in a plan.
type PlannedSubscription struct {
	Consumer       string          `json:"consumer"`
	Types          []event.Pattern `json:"types" minItems:"1" maxItems:"100" minLength:"1" example:"[\"hub.card.*\"]"`
	Filter         wire.Object     `json:"filter,omitzero"`
	Active         *bool           `json:"active,omitzero"`
	MaxConcurrency *int32          `json:"maxConcurrency,omitzero" minimum:"1" maximum:"256"`
}

func (p PlannedSubscription) settings() subscription.Settings {
	return subscription.Settings{Types: p.Types, Filter: p.Filter, Active: p.Active, MaxConcurrency: p.MaxConcurrency}
}

// existing is what the tenant has before the plan is carried out.
type existing struct {
	keys          map[string]bool
	grants        map[[2]string][]string
	subscriptions map[string]db.Subscription
}

func (s *Service) readExisting(ctx context.Context, tenant db.Tenant) (existing, error) {
	has := existing{keys: map[string]bool{}, grants: map[[2]string][]string{}, subscriptions: map[string]db.Subscription{}}
	keys, err := s.Store.ListEngineKeys(ctx, tenant.ID)
	if err != nil {
		return has, err
	}
	for _, key := range keys {
		has.keys[key.Engine] = true
	}
	grants, err := s.Store.ListGrants(ctx, db.ListGrantsParams{TenantID: tenant.ID})
	if err != nil {
		return has, err
	}
	for _, grant := range grants {
		has.grants[[2]string{grant.Caller, grant.Target}] = grant.Scopes
	}
	subscriptions, err := s.Store.ListSubscriptions(ctx, db.ListSubscriptionsParams{TenantID: tenant.ID})
	for _, row := range subscriptions {
		has.subscriptions[row.Consumer] = row
	}
	return has, err
}

// check finds every fault of the plan at once.
func (p Plan) check(engines []db.Engine, has existing) error {
	var problems apierr.Problems
	registered := func(name string, path ...any) (db.Engine, bool) {
		at := slices.IndexFunc(engines, func(engine db.Engine) bool { return engine.Name == name })
		if at < 0 {
			problems.Add(path, apierr.InvalidValue, "is %s, which is not a registered engine; PUT /admin/engines/{name} registers one", apierr.Quote(name))
			return db.Engine{}, false
		}
		return engines[at], true
	}

	for i, name := range p.Engines {
		registered(name, "engines", i)
	}
	for i, grant := range p.Grants {
		registered(grant.Caller, "grants", i, "caller")
		if target, ok := registered(grant.Target, "grants", i, "target"); ok {
			registry.CheckScopes(target, grant.Scopes, apierr.Path{"grants", i, "scopes"}, &problems)
		}
		if slices.ContainsFunc(p.Grants[:i], func(g PlannedGrant) bool { return g.Caller == grant.Caller && g.Target == grant.Target }) {
			problems.Add(apierr.Path{"grants", i}, apierr.InvalidValue, "repeats an earlier grant's caller and target")
		}
	}
	for i, planned := range p.Subscriptions {
		registered(planned.Consumer, "subscriptions", i, "consumer")
		if slices.IndexFunc(p.Subscriptions, subscribing(planned.Consumer)) < i {
			problems.Add(apierr.Path{"subscriptions", i}, apierr.InvalidValue, "repeats a consumer, which can have only one subscription")
		}
		if refusal, bad := errors.AsType[*apierr.Error](planned.settings().Check()); bad {
			problems.Nest(apierr.Path{"subscriptions", i}, refusal.Details)
		}
	}
	for i, name := range p.Rotate {
		if !p.canRotate(name, has) {
			problems.Add(apierr.Path{"rotate", i}, apierr.InvalidValue,
				"is %s; it must be tenant, an engine that has or gets a key, or <consumer>:secret of a subscription", apierr.Quote(name))
		}
	}
	return problems.Err()
}

func subscribing(consumer string) func(PlannedSubscription) bool {
	return func(p PlannedSubscription) bool { return p.Consumer == consumer }
}

func (p Plan) canRotate(name string, has existing) bool {
	if consumer, ok := strings.CutSuffix(name, secretSuffix); ok {
		return has.subscriptions[consumer].ID != 0 || slices.ContainsFunc(p.Subscriptions, subscribing(consumer))
	}
	return name == registry.TenantWord || has.keys[name] || slices.Contains(p.Engines, name)
}
