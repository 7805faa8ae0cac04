package engine

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/bind"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/wire"
)

// operation is a registered route, with its types erased.
type operation struct {
	Route
	engine   *Engine
	admit    gate
	binder   *bind.Binder
	newInput func() any
	check    func(ctx context.Context, input any) error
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

func (op *operation) answer(c echo.Context, request bind.Request) error {
	if op.Method != http.MethodGet {
		// Only writes answer with credentials, and marking them all leaves none to forget.
		c.Response().Header()[echo.HeaderCacheControl] = noStore
	}
	ctx, input := c.Request().Context(), op.newInput()
	refusal := op.prepare(ctx, request, input)
	run := func(ctx context.Context) (idempotency.Response, error) {
		if refusal != nil {
			return idempotency.Response{}, refusal
		}
		return op.call(ctx, input)
	}
	if keys := request.Header[idempotency.Header]; len(keys) > 0 && op.keyed() {
		run = op.once(keys[0], c.Request().URL.Path, request, run)
	}
	response, err := run(ctx)
	if err == nil {
		write(c, response)
	}
	return err
}

func (op *operation) prepare(ctx context.Context, request bind.Request, input any) error {
	bodyActor, err := op.binder.Bind(request, input)
	if err != nil {
		return err
	}
	caller := auth.From(ctx)
	caller.Actor = cmp.Or(caller.Actor, bodyActor)
	return op.check(ctx, input)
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
