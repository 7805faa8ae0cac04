package tenant

import (
	"context"
	"slices"
	"strings"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/registry"
)

// Provision is what a tenant has of a plan. A credential is shown only if this call made it.
type Provision struct {
	Tenant        string                    `json:"tenant"`
	TenantAPIKey  *string                   `json:"tenantApiKey"`
	Engines       []ProvisionedEngine       `json:"engines"`
	Grants        []ProvisionedGrant        `json:"grants"`
	Subscriptions []ProvisionedSubscription `json:"subscriptions"`
}

// ProvisionedEngine is an engine that has a key.
type ProvisionedEngine struct {
	Name   string  `json:"name"`
	APIKey *string `json:"apiKey"`
}

// ProvisionedGrant is a grant as it is stored.
type ProvisionedGrant struct {
	PlannedGrant
	Drift bool `json:"drift,omitzero" doc:"It existed, differs from the request, and was left alone."`
}

// ProvisionedSubscription is a subscription as it is stored.
type ProvisionedSubscription struct {
	Consumer string   `json:"consumer"`
	Types    []string `json:"types"`
	Secret   *string  `json:"secret"`
	Drift    bool     `json:"drift,omitzero" doc:"It existed, differs from the request, and was left alone."`
}

// provisioning is one call's work.
type provisioning struct {
	*Service
	plan   Plan
	tenant auth.Principal
	has    existing
	result Provision
}

// Provision creates whatever the plan has and the tenant lacks, the tenant included, and alters nothing but the
// credentials that it is asked to rotate. It is one transaction, and concurrent calls take turns.
func (s *Service) Provision(ctx context.Context, slug string, plan Plan) (Provision, error) {
	return pg.Transact(ctx, s.Store.DB, func(ctx context.Context) (Provision, error) {
		enrolment, err := s.Create(ctx, NewTenant{Slug: slug, Name: plan.Name})
		if err != nil {
			return Provision{}, err
		}
		row, err := s.find(ctx, slug)
		if err != nil {
			return Provision{}, err
		}
		p := &provisioning{
			Service: s, plan: plan, tenant: auth.Principal{TenantID: row.ID, Tenant: slug},
			result: Provision{Tenant: slug, TenantAPIKey: enrolment.APIKey},
		}
		engines, err := s.Store.HoldEngines(ctx)
		if err != nil {
			return Provision{}, err
		}
		if err := s.Store.LockTenant(ctx, row.ID); err != nil {
			return Provision{}, err
		}
		if p.has, err = s.readExisting(ctx, row); err != nil {
			return Provision{}, err
		}
		if err := plan.check(engines, p.has); err != nil {
			return Provision{}, err
		}
		for _, step := range []func(context.Context) error{p.keys, p.grants, p.subscriptions, p.secrets} {
			if err := step(ctx); err != nil {
				return Provision{}, err
			}
		}
		return p.result, nil
	})
}

func (p *provisioning) keys(ctx context.Context) error {
	if p.result.TenantAPIKey == nil && slices.Contains(p.plan.Rotate, registry.TenantWord) {
		key, err := p.RotateKey(ctx, p.tenant)
		if err != nil {
			return err
		}
		p.result.TenantAPIKey = &key
	}
	rotated := slices.DeleteFunc(slices.Clone(p.plan.Rotate), func(name string) bool { return !p.has.keys[name] })
	for _, name := range slices.Concat(p.plan.Engines, rotated) {
		if slices.ContainsFunc(p.result.Engines, func(done ProvisionedEngine) bool { return done.Name == name }) {
			continue
		}
		engine := ProvisionedEngine{Name: name}
		if !p.has.keys[name] || slices.Contains(rotated, name) {
			key, _, err := p.IssueEngineKey(ctx, p.tenant, name)
			if err != nil {
				return err
			}
			engine.APIKey = &key
		}
		p.result.Engines = append(p.result.Engines, engine)
	}
	return nil
}

func (p *provisioning) grants(ctx context.Context) error {
	set := func(scopes []string) []string { return slices.Compact(slices.Sorted(slices.Values(scopes))) }
	for _, planned := range p.plan.Grants {
		stored, exists := p.has.grants[[2]string{planned.Caller, planned.Target}]
		if !exists {
			saved, _, err := p.Registry.PutGrant(ctx, p.tenant, planned.Caller, planned.Target, planned.Scopes)
			if err != nil {
				return err
			}
			stored = saved.Scopes
		}
		drift := !slices.Equal(set(stored), set(planned.Scopes))
		planned.Scopes = stored
		p.result.Grants = append(p.result.Grants, ProvisionedGrant{PlannedGrant: planned, Drift: drift})
	}
	return nil
}

func (p *provisioning) subscriptions(ctx context.Context) (err error) {
	for _, planned := range p.plan.Subscriptions {
		row, exists := p.has.subscriptions[planned.Consumer]
		done := ProvisionedSubscription{Consumer: planned.Consumer, Types: row.Types}
		if exists {
			done.Drift, err = planned.settings().Differs(row)
		} else {
			saved, putErr := p.Subscriptions.Put(ctx, p.tenant, planned.Consumer, planned.settings())
			done.Types, done.Secret, err = saved.Types, saved.Secret, putErr
		}
		if err != nil {
			return err
		}
		p.result.Subscriptions = append(p.result.Subscriptions, done)
	}
	return nil
}

func (p *provisioning) secrets(ctx context.Context) error {
	for _, name := range p.plan.Rotate {
		consumer, isSecret := strings.CutSuffix(name, secretSuffix)
		if !isSecret {
			continue
		}
		i := slices.IndexFunc(p.result.Subscriptions, func(done ProvisionedSubscription) bool { return done.Consumer == consumer })
		if i < 0 {
			i = len(p.result.Subscriptions)
			p.result.Subscriptions = append(p.result.Subscriptions, ProvisionedSubscription{Consumer: consumer, Types: p.has.subscriptions[consumer].Types})
		}
		if done := &p.result.Subscriptions[i]; done.Secret == nil {
			secret, err := p.Subscriptions.RotateSecret(ctx, p.tenant, consumer, 0)
			if err != nil {
				return err
			}
			done.Secret = &secret
		}
	}
	return nil
}
