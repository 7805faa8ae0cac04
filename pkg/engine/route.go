package engine

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/bind"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
)

// Route describes an operation. Its path says who may call it: under /{tenant} that tenant's credentials, under
// /admin the admin, and elsewhere anyone.
type Route struct {
	ID     string // The operationId.
	Method string
	Path   string // With {name} for parameters.
	Tag    string
	// Doc is the description. Its first sentence is the summary.
	Doc string
	// Status is that of success: 200 unless set, or 204 for a result of None. AltStatus documents another that a
	// Reply may choose.
	Status, AltStatus int

	// Scope is what a bus token needs. Without one no token may call the route.
	Scope string
	// Tenantless also serves the route without its tenant.
	Tenantless *Tenantless
	// IgnoreIdempotencyKey is for a POST whose answer would be wrong if replayed.
	IgnoreIdempotencyKey bool
	// Stepwise is for a POST that commits its work in steps, and can be repeated to finish it. One transaction around
	// it all would hold its locks too long, so its idempotency record follows the last step.
	Stepwise bool
	// Unlimited exempts a public route from the rate limit.
	Unlimited bool
}

// None is the input of an operation that takes nothing, and the result of one that answers 204.
type None struct{}

// Responder is a result that also has a say in the response's head. A status of 0 is the route's. The body's type
// must not vary, because the zero value's is what gets documented.
type Responder interface {
	Respond(header http.Header) (status int, body any)
}

// Reply is a result with a status or headers of its own.
type Reply[T any] struct {
	Status int
	Header http.Header
	Body   T
}

// Respond implements Responder.
func (r Reply[T]) Respond(header http.Header) (status int, body any) {
	for name, values := range r.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return r.Status, r.Body
}

// CreatedIf answers 201 if the body was created, and 200 if it was already there.
func CreatedIf[T any](created bool, body T) Reply[T] {
	if created {
		return Reply[T]{Status: http.StatusCreated, Body: body}
	}
	return Reply[T]{Status: http.StatusOK, Body: body}
}

// Handle registers an operation. In is a struct as package bind describes, Out is the response's body or a
// Responder, and auth.From gives the handler its caller.
func Handle[In, Out any](e *Engine, route Route, handler func(context.Context, *In) (Out, error)) {
	var result Out
	if _, empty := any(result).(None); empty {
		route.Status = cmp.Or(route.Status, http.StatusNoContent)
	}
	route.Status = cmp.Or(route.Status, http.StatusOK)
	e.register(&operation{
		Route:    route,
		engine:   e,
		admit:    e.gateOf(route),
		binder:   bind.New(reflect.TypeFor[In](), e.api.Components.Schemas, e.spec.BodyActor && route.Method != http.MethodGet),
		newInput: func() any { return new(In) },
		handler:  func(ctx context.Context, input any) (any, error) { return handler(ctx, input.(*In)) },
	}, result)
}

// operation is a registered route, with its types erased.
type operation struct {
	Route
	engine   *Engine
	admit    gate
	binder   *bind.Binder
	newInput func() any
	handler  func(ctx context.Context, input any) (any, error)
}

var routerPath = strings.NewReplacer("{", ":", "}", "")

func (e *Engine) register(op *operation, zeroResult any) {
	e.document(op, zeroResult)
	if op.Scope != "" && !slices.Contains(e.scopes, op.Scope) {
		e.scopes = append(e.scopes, op.Scope)
	}
	e.router.Add(op.Method, routerPath.Replace(op.Path), op.serve)
	if op.public() {
		e.router.HEAD(routerPath.Replace(op.Path), op.serve)
	}
	if op.Tenantless != nil {
		e.router.Add(op.Method, routerPath.Replace(strings.TrimPrefix(op.Path, tenantPrefix)), op.serveTenantless)
	}
}

func (op *operation) serve(c echo.Context) error {
	if err := op.admit(c); err != nil {
		return err
	}
	request, err := op.engine.readRequest(c)
	if err != nil {
		return err
	}
	request.Lenient = op.public() // Monitors add parameters to get past caches, and nothing here has a filter to miss.
	return op.answer(c, request)
}

var noStore = []string{"no-store"}

func (op *operation) answer(c echo.Context, request bind.Request) (err error) {
	if op.Method != http.MethodGet {
		// Only writes answer with credentials, and marking them all leaves none to forget.
		c.Response().Header()[echo.HeaderCacheControl] = noStore
	}
	var response idempotency.Response
	if keys := request.Header[idempotency.Header]; len(keys) > 0 && op.keyed() {
		response, err = op.runOnce(c, keys[0], request)
	} else {
		response, err = op.run(c.Request().Context(), request)
	}
	if err == nil {
		write(c, response)
	}
	return err
}

func (op *operation) keyed() bool { return op.Method == http.MethodPost && !op.IgnoreIdempotencyKey }

// runOnce records refusals too, except those that say nothing about the request itself.
func (op *operation) runOnce(c echo.Context, key string, request bind.Request) (idempotency.Response, error) {
	e, ctx, path := op.engine, c.Request().Context(), c.Request().URL.Path
	if request.Lenient { // Both forms of a route are the same request.
		path = "/" + auth.From(ctx).Tenant + path
	}
	fingerprint := idempotency.Fingerprint(op.Method, path, request.Query, request.Body)
	once, run := e.Idempotency.OnceInSteps, func(ctx context.Context) (idempotency.Response, error) { return op.run(ctx, request) }
	if steps := run; !op.Stepwise {
		// The savepoint undoes a refused request's writes, and keeps the transaction for its record.
		once, run = e.Idempotency.Once, func(ctx context.Context) (idempotency.Response, error) { return pg.Transact(ctx, e.DB, steps) }
	}
	return once(ctx, key, fingerprint, func(ctx context.Context) (idempotency.Response, error) {
		response, err := run(ctx)
		if err == nil {
			return response, nil
		}
		switch refusal, _ := e.classify(err); refusal.Status {
		case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
			return response, err
		default:
			if refusal.Status >= http.StatusInternalServerError {
				return response, err
			}
			return e.render(ctx, refusal), nil
		}
	})
}

func (op *operation) run(ctx context.Context, request bind.Request) (idempotency.Response, error) {
	input := op.newInput()
	bodyActor, err := op.binder.Bind(request, input)
	if err != nil {
		return idempotency.Response{}, err
	}
	caller := auth.From(ctx)
	caller.Actor = cmp.Or(caller.Actor, bodyActor)
	return op.call(ctx, input)
}

func (op *operation) call(ctx context.Context, input any) (response idempotency.Response, err error) {
	result, err := op.handler(ctx, input)
	if err != nil {
		return response, err
	}
	if responder, ok := result.(Responder); ok {
		response.Header = http.Header{}
		response.Status, result = responder.Respond(response.Header)
	}
	if response.Status = cmp.Or(response.Status, op.Status); response.Status != http.StatusNoContent {
		response.Body, err = wire.Marshal(result)
	}
	return response, err
}
