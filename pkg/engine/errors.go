package engine

import (
	"context"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
)

// Refusal is what a caller is told of an error. A fault that is not the caller's is logged, and not described.
func (e *Engine) Refusal(ctx context.Context, err error) *apierr.Error {
	refusal, known := e.classify(err)
	if !known && ctx.Err() == nil {
		e.Log.ErrorContext(ctx, "request failed", "requestId", auth.From(ctx).RequestID, "error", err)
	}
	return refusal
}

func (e *Engine) classify(err error) (refusal *apierr.Error, known bool) {
	if meaning := e.spec.Constraints[pg.Constraint(err)]; meaning != nil {
		err = meaning
	}
	if refusal, ok := errors.AsType[*apierr.Error](err); ok {
		return refusal, true
	}
	switch {
	case pg.BadValue(err):
		return apierr.New(http.StatusBadRequest, apierr.CodeValidation,
			"a value cannot be stored: text must not contain NUL, and numbers and dates must be in range"), true
	case pg.Unavailable(err):
		return apierr.New(http.StatusServiceUnavailable, apierr.CodeUnavailable, "the database is not answering; try again"), false
	default:
		return apierr.New(http.StatusInternalServerError, apierr.CodeInternal, "internal error; the log has the cause under this requestId"), false
	}
}

// render is the one place where an error becomes a response.
func (e *Engine) render(ctx context.Context, err error) idempotency.Response {
	refusal := *e.Refusal(ctx, err)
	refusal.RequestID = auth.From(ctx).RequestID
	body, _ := wire.Marshal(refusal) // Strings and ints cannot fail to encode.
	return idempotency.Response{Status: refusal.Status, Body: body}
}

// unrouted turns the router's own refusals into ours. They count against the address, like any request without a key.
func (e *Engine) unrouted(c echo.Context, err error) error {
	routing, ok := errors.AsType[*echo.HTTPError](err)
	if !ok {
		return err
	}
	if err := e.limitAnonymous(c); err != nil {
		return err
	}
	request := c.Request()
	if routing.Code == http.StatusMethodNotAllowed {
		return apierr.New(routing.Code, apierr.CodeMethodNotAllowed, "this path does not take %.20s; it takes %s",
			request.Method, c.Response().Header().Get(echo.HeaderAllow))
	}
	advice := "/openapi.json lists them"
	if _, dispatched := dispatchedFor(request.Context()); dispatched {
		advice = "help lists them, and the path must leave the tenant out"
	}
	return apierr.New(http.StatusNotFound, apierr.CodeNotFound, "there is no route %.20s %s; %s", request.Method, apierr.Quote(request.URL.Path), advice)
}
