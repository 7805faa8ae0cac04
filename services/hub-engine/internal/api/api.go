// Package api is the hub's routes. Each file has those of one area, and names for each the domain function that
// answers it. This file has the few shapes that most routes share.
package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/hub-engine/internal/activity"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/card"
	"github.com/nicetry/engines/services/hub-engine/internal/cascade"
	"github.com/nicetry/engines/services/hub-engine/internal/directory"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
	"github.com/nicetry/engines/services/hub-engine/internal/report"
	"github.com/nicetry/engines/services/hub-engine/internal/tenant"
	"github.com/nicetry/engines/services/hub-engine/internal/webhook"
)

// API is the domain behind the routes.
type API struct {
	Tenants   *tenant.Service
	Boards    *board.Service
	Directory *directory.Service
	Cards     *card.Service
	Activity  *activity.Service
	Cascades  *cascade.Service
	Journal   *journal.Journal
	Webhooks  *webhook.Service
	Reports   *report.Service
}

// Register adds every route to the engine.
func (a *API) Register(e *engine.Engine) {
	for _, add := range []func(*engine.Engine){
		a.tenants, a.kinds, a.pipelines, a.cards, a.contacts, a.companies, a.users,
		a.entries, a.appointments, a.changes, a.subscriptions, a.reports,
	} {
		add(e)
	}
}

// Constraints is what a caller is told when the schema refuses a write. A reference is checked only there, where no
// race can get past it.
var Constraints = map[string]error{
	"contacts_company_id":      form.NoSuch("company_id", "company"),
	"cards_contact_id":         form.NoSuch("contact_id", "contact"),
	"cards_owner_id":           form.NoSuch("owner_id", "user"),
	"cards_company_id":         form.NoSuch("company_id", "company"),
	"card_links_card_id":       form.NoSuch("card_id", "card"),
	"entries_card_id":          form.NoSuch("card_id", "card"),
	"entries_contact_id":       form.NoSuch("contact_id", "contact"),
	"entries_owner_id":         form.NoSuch("owner_id", "user"),
	"appointments_card_id":     form.NoSuch("card_id", "card"),
	"appointments_owner_id":    form.NoSuch("owner_id", "user"),
	"card_links_from":          apierr.New(http.StatusNotFound, apierr.CodeNotFound, "the card has just been deleted"),
	"card_links_are_unique":    apierr.Conflict("these two cards are already linked"),
	"user_refs_have_one_owner": apierr.Conflict("another user already has one of these external_refs"),
}

// resource is a family of a tenant's routes. Its name is their tag, and the start of their scopes.
type resource struct {
	engine *engine.Engine
	name   string
	// old is the routes' form without a tenant, if they have one.
	old *engine.Tenantless
}

func resourceOf(e *engine.Engine, name string) resource {
	return resource{engine: e, name: name, old: &engine.Tenantless{}}
}

// tenantOnly is for routes that never had a form without the tenant.
func (r resource) tenantOnly() resource {
	r.old = nil
	return r
}

var scopeEndings = map[string]string{
	http.MethodGet: ":read", http.MethodPost: ":write", http.MethodPut: ":write", http.MethodPatch: ":write", http.MethodDelete: ":delete",
}

// route is an operation of the resource, at a method and a path such as "GET /cards".
type route struct {
	engine *engine.Engine
	engine.Route
}

func (r resource) route(id, methodAndPath, doc string) route {
	method, path, _ := strings.Cut(methodAndPath, " ")
	return route{r.engine, engine.Route{
		ID: id, Method: method, Path: "/{tenant}" + path, Doc: doc,
		Tag: strings.ToUpper(r.name[:1]) + r.name[1:], Scope: r.name + scopeEndings[method], Tenantless: r.old,
	}}
}

// creating makes the route answer 201.
func (r route) creating() route {
	r.Status = http.StatusCreated
	return r
}

// orCreating lets the route answer 200 or 201.
func (r route) orCreating() route {
	r.AltStatus = http.StatusCreated
	return r
}

func handle[In, Out any](r route, handler func(context.Context, *In) (Out, error), checks ...func(context.Context, *In) error) {
	engine.Handle(r.engine, r.Route, handler, checks...)
}

type (
	byID struct {
		ID uuid.UUID `path:"id" format:"uuid"`
	}
	withBody[T any]  struct{ Body T }
	idAndBody[T any] struct {
		ID   uuid.UUID `path:"id" format:"uuid"`
		Body T
	}
	targetAndBody[T any] struct {
		journal.Target
		Body T
	}
)

// versioned is a row that is answered with its ETag.
type versioned[T journal.Row] struct{ row T }

func (v versioned[T]) Respond(header http.Header) (status int, body any) {
	header["Etag"] = []string{journal.ETag(v.row)}
	return 0, v.row
}

func withETag[T journal.Row](row T, err error) (versioned[T], error) { return versioned[T]{row}, err }

func noContent(err error) (engine.None, error) { return engine.None{}, err }

func read[T journal.Row](r route, get func(context.Context, uuid.UUID) (T, error)) {
	handle(r, func(ctx context.Context, in *byID) (versioned[T], error) { return withETag(get(ctx, in.ID)) })
}

// post is for a route that takes only a body.
func post[Body, Out any](r route, do func(context.Context, Body) (Out, error), checks ...func(context.Context, *withBody[Body]) error) {
	handle(r, func(ctx context.Context, in *withBody[Body]) (Out, error) { return do(ctx, in.Body) }, checks...)
}

// act is for a route that takes an id and a body.
func act[Body, Out any](r route, do func(context.Context, uuid.UUID, Body) (Out, error)) {
	handle(r, func(ctx context.Context, in *idAndBody[Body]) (Out, error) { return do(ctx, in.ID, in.Body) })
}

// trigger is for a route that takes only an id.
func trigger[Out any](r route, do func(context.Context, uuid.UUID) (Out, error)) {
	handle(r, func(ctx context.Context, in *byID) (Out, error) { return do(ctx, in.ID) })
}

func findOrCreate[Body, Out any](r route, do func(context.Context, Body) (Out, bool, error)) {
	post(r.orCreating(), func(ctx context.Context, body Body) (engine.Reply[Out], error) {
		row, created, err := do(ctx, body)
		return engine.CreatedIf(created, row), err
	})
}

func update[Body any, T journal.Row](
	r route, patch func(context.Context, journal.Target, Body) (T, error), checks ...func(context.Context, *targetAndBody[Body]) error,
) {
	handle(r, func(ctx context.Context, in *targetAndBody[Body]) (versioned[T], error) {
		return withETag(patch(ctx, in.Target, in.Body))
	}, checks...)
}

func remove(r route, do func(context.Context, journal.Target) error) {
	handle(r, func(ctx context.Context, in *journal.Target) (engine.None, error) { return noContent(do(ctx, *in)) })
}

// selected is a page whose rows have only the fields that were asked for.
type selected[T any] struct {
	page   page.Page[T]
	fields []string
}

func (s selected[T]) Respond(header http.Header) (status int, body any) {
	status, _ = s.page.Respond(header)
	return status, listing.Selection[T]{Rows: s.page.Items, Fields: s.fields}
}

func list[In any, Query interface {
	*In
	Listing() *listing.Request
}, T any](r route, fetch func(context.Context, Query) (page.Page[T], error),
) {
	handle(r, func(ctx context.Context, in *In) (result selected[T], err error) {
		result.fields = Query(in).Listing().Select
		if err = listing.CheckSelect[T](result.fields); err == nil {
			result.page, err = fetch(ctx, in)
		}
		return result, err
	})
}
