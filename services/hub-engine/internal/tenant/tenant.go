// Package tenant is the hub's customers as the admin sees them: creating, disabling and deleting them, their link
// to the bus, and recognising their keys and the bus's tokens.
package tenant

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/cache"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/outbox"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/rowid"
)

const (
	keyPrefix   = "hub_"
	defaultZone = "America/Argentina/Buenos_Aires"
	active      = "active"
)

// Service manages tenants.
type Service struct {
	engine  *engine.Engine
	journal *journal.Journal
	queries *db.Queries
	boards  *board.Service
	outbox  *outbox.Outbox
	byKey   *cache.Cache[secret.Hash, auth.Principal]
	bySlug  *cache.Cache[string, Tenant]
}

// New returns the service.
func New(e *engine.Engine, j *journal.Journal, boards *board.Service, events *outbox.Outbox) *Service {
	return &Service{
		engine: e, journal: j, queries: j.Queries, boards: boards, outbox: events,
		byKey: cache.New[secret.Hash, auth.Principal](e.Now), bySlug: cache.New[string, Tenant](e.Now),
	}
}

// Tenant is a customer. It never has the key.
type Tenant struct {
	ID        uuid.UUID `json:"id" format:"uuid"`
	Slug      string    `json:"slug"`
	Name      string    `json:"name"`
	Status    string    `json:"status" enum:"active,disabled"`
	Timezone  string    `json:"timezone"`
	Bus       bool      `json:"bus" doc:"It has a key in the bus."`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Version implements journal.Row.
func (t Tenant) Version() (uuid.UUID, time.Time) { return t.ID, t.UpdatedAt }

// KeyedTenant is a tenant with a key that is shown this once.
type KeyedTenant struct {
	Tenant
	Key      *string `json:"api_key"`
	KeyAlias *string `json:"apiKey" doc:"The same as api_key."`
}

// CreatedTenant is the answer of a create. One that already existed has no key.
type CreatedTenant struct {
	KeyedTenant
	Created bool `json:"created"`
}

// NewTenant is the body of a create.
type NewTenant struct {
	Slug     string `json:"slug" doc:"Lower-case letters, digits and hyphens; the same as in the bus."`
	Name     string `json:"name,omitzero" maxLength:"200" doc:"The slug, unless given."`
	Template string `json:"template,omitzero" enum:"inmobiliaria,servicios,generico,tareas" doc:"Seeds one pipeline."`
	Timezone string `json:"timezone,omitzero" maxLength:"100" doc:"An IANA name; America/Argentina/Buenos_Aires unless given."`
}

// Create adds a tenant with the built-in kinds, or returns the one that has the slug.
func (s *Service) Create(ctx context.Context, in NewTenant) (CreatedTenant, error) {
	var f form.Form
	if err := auth.CheckSlug(in.Slug); err != nil {
		f.Refuse("slug", "%s", err)
	}
	zone := cmp.Or(strings.TrimSpace(in.Timezone), defaultZone)
	if checkZone(&f, zone); f.Err() != nil {
		return CreatedTenant{}, f.Err()
	}
	return pg.Transact(ctx, s.engine.DB, func(ctx context.Context) (result CreatedTenant, _ error) {
		key, now := secret.New(keyPrefix), s.engine.Now()
		id, err := s.queries.InsertTenant(ctx, db.InsertTenantParams{
			ID: rowid.New(now, 0), Slug: in.Slug, Name: cmp.Or(strings.TrimSpace(in.Name), in.Slug), Timezone: zone,
			KeyHash: secret.HashOf(key).Bytes(), Now: now,
		})
		if result.Created = err == nil; result.Created {
			result.Key, result.KeyAlias = &key, &key
			err = s.boards.Seed(actingFor(ctx, id, in.Slug), in.Template)
		}
		if err != nil && !pg.NoRows(err) {
			return result, err
		}
		result.Tenant, err = s.Get(ctx, in.Slug)
		return result, err
	})
}

func checkZone(f *form.Form, name string) {
	if _, err := time.LoadLocation(name); err != nil || name == "Local" {
		f.Refuse("timezone", "must be an IANA time zone, such as %s", defaultZone)
	}
}

// actingFor lets the admin's request write as one tenant.
func actingFor(ctx context.Context, id uuid.UUID, slug string) context.Context {
	caller := *auth.From(ctx)
	caller.TenantID, caller.Tenant = id, slug
	return auth.With(ctx, &caller)
}

// Get reads a tenant by its id or slug.
func (s *Service) Get(ctx context.Context, name string) (Tenant, error) {
	id, _ := uuid.Parse(name)
	row, err := s.queries.FindTenant(ctx, id, name)
	return Tenant(row), pg.OrMissing(err, apierr.NotFound("tenant", name))
}

// List lists the tenants, newest first.
func (s *Service) List(ctx context.Context, in *page.Request) (page.Page[Tenant], error) {
	return page.List(*in, "tenants", func(t Tenant) uuid.UUID { return t.ID }, func(before *uuid.UUID, limit int) ([]Tenant, error) {
		rows, err := s.queries.ListTenants(ctx, *cmp.Or(before, &uuid.Max), int64(limit))
		tenants := make([]Tenant, len(rows))
		for i, row := range rows {
			tenants[i] = Tenant(row)
		}
		return tenants, err
	})
}

// change runs work on a tenant while none of its writes runs, and makes this replica forget its credentials.
func change[T any](ctx context.Context, s *Service, name string, work func(context.Context, *journal.Tx, Tenant) (T, error)) (none T, _ error) {
	tenant, err := s.Get(ctx, name)
	if err != nil {
		return none, err
	}
	result, err := journal.Configure(actingFor(ctx, tenant.ID, tenant.Slug), s.journal, func(ctx context.Context, w *journal.Tx) (T, error) {
		tenant, err := s.Get(ctx, tenant.ID.String())
		if err != nil {
			return none, err
		}
		pg.AfterCommit(ctx, s.byKey.Clear)
		pg.AfterCommit(ctx, s.bySlug.Clear)
		return work(ctx, w, tenant)
	})
	if errors.Is(err, journal.ErrTenantGone) {
		err = apierr.NotFound("tenant", name)
	}
	return result, err
}

// TenantPatch is the body of a patch.
type TenantPatch struct {
	form.ReadOnly
	Bus      form.Ignored     `json:"bus,omitzero" readOnly:"true"`
	Slug     *string          `json:"slug,omitzero" readOnly:"true"`
	Name     wire.Opt[string] `json:"name,omitzero" maxLength:"200"`
	Status   wire.Opt[string] `json:"status,omitzero" enum:"active,disabled"`
	Timezone wire.Opt[string] `json:"timezone,omitzero" maxLength:"100"`
}

// Update changes a tenant.
func (s *Service) Update(ctx context.Context, name string, precondition journal.Precondition, in TenantPatch) (Tenant, error) {
	return change(ctx, s, name, func(ctx context.Context, w *journal.Tx, before Tenant) (Tenant, error) {
		var f form.Form
		after := before
		form.Fixed(&f, "slug", before.Slug, in.Slug, "a slug is for life")
		form.Need(&f, "name", &after.Name, form.Line(in.Name))
		form.Need(&f, "status", &after.Status, in.Status)
		form.Need(&f, "timezone", &after.Timezone, form.Line(in.Timezone))
		checkZone(&f, after.Timezone)
		if err := cmp.Or(precondition.Check(before), f.Err()); err != nil || after == before {
			return before, err
		}
		after.UpdatedAt = w.After(before)
		return after, s.queries.UpdateTenant(ctx, after.ID, after.Name, after.Status, after.Timezone, after.UpdatedAt)
	})
}

// RotateKey replaces a tenant's key.
func (s *Service) RotateKey(ctx context.Context, name string) (KeyedTenant, error) {
	return change(ctx, s, name, func(ctx context.Context, w *journal.Tx, tenant Tenant) (KeyedTenant, error) {
		key := secret.New(keyPrefix)
		tenant.UpdatedAt = w.After(tenant)
		return KeyedTenant{Tenant: tenant, Key: &key, KeyAlias: &key},
			s.queries.SetTenantKey(ctx, tenant.ID, secret.HashOf(key).Bytes(), tenant.UpdatedAt)
	})
}

// Confirmation is the body of a delete.
type Confirmation struct {
	Confirm string `json:"confirm,omitzero" maxLength:"100" doc:"The tenant's slug, to delete it with all its data."`
}

// Delete removes a tenant and everything it has, with no history or events.
func (s *Service) Delete(ctx context.Context, name string, precondition journal.Precondition, in Confirmation) error {
	_, err := change(ctx, s, name, func(ctx context.Context, _ *journal.Tx, tenant Tenant) (Tenant, error) {
		hasData, err := s.queries.TenantHasData(ctx, tenant.ID)
		if err = cmp.Or(err, precondition.Check(tenant)); err != nil {
			return tenant, err
		}
		if in.Confirm != "" && in.Confirm != tenant.Slug {
			return tenant, apierr.Conflict("confirm is %s, but this tenant's slug is %s", apierr.Quote(in.Confirm), tenant.Slug)
		}
		if hasData && in.Confirm == "" {
			return tenant, apierr.Conflict(`the tenant has cards, contacts or companies; send {"confirm": %q} to delete them all`, tenant.Slug)
		}
		return tenant, errors.Join(
			s.outbox.Forget(ctx, tenant.ID), s.engine.Idempotency.Forget(ctx, tenant.ID), s.queries.DeleteTenant(ctx, tenant.ID))
	})
	return err
}
