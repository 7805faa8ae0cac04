package engine

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	"github.com/nicetry/engines/pkg/bind"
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
// Responder, and auth.From gives the handler its caller. The checks run first and outside any transaction, even that
// of an Idempotency-Key, so they may wait for the network.
func Handle[In, Out any](e *Engine, route Route, handler func(context.Context, *In) (Out, error), checks ...func(context.Context, *In) error) {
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
		check: func(ctx context.Context, input any) (err error) {
			for _, check := range checks {
				err = cmp.Or(err, check(ctx, input.(*In)))
			}
			return err
		},
	}, result)
}
