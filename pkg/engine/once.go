package engine

import (
	"context"
	"net/http"
	"slices"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/bind"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/pg"
)

// keyed leaves out public routes, whose callers have no scope of their own for their keys.
func (op *operation) keyed() bool {
	return op.Method == http.MethodPost && !op.IgnoreIdempotencyKey && !op.public()
}

// once gives a request one effect for its Idempotency-Key.
func (op *operation) once(key, path string, request bind.Request, run idempotency.Handler) idempotency.Handler {
	return func(ctx context.Context) (idempotency.Response, error) {
		e := op.engine
		if caller := auth.From(ctx); caller.Tenantless { // Both forms of a route are the same request.
			path = "/" + caller.Tenant + path
		}
		fingerprint := idempotency.Fingerprint(op.Method, path, request.Query, request.Body)
		if op.Stepwise {
			return e.Idempotency.OnceInSteps(ctx, key, fingerprint, e.withRefusals(run))
		}
		// The savepoint undoes a refused request's writes, and keeps the transaction for its record.
		return e.Idempotency.Once(ctx, key, fingerprint, e.withRefusals(func(ctx context.Context) (idempotency.Response, error) {
			return pg.Transact(ctx, e.DB, run)
		}))
	}
}

// withRefusals has refusals recorded too, except those that say nothing about the request itself.
func (e *Engine) withRefusals(run idempotency.Handler) idempotency.Handler {
	return func(ctx context.Context) (idempotency.Response, error) {
		response, err := run(ctx)
		if err == nil {
			return response, nil
		}
		refusal, _ := e.classify(err)
		passing := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}
		if refusal.Status >= http.StatusInternalServerError || slices.Contains(passing, refusal.Status) {
			return response, err
		}
		return e.render(ctx, refusal), nil
	}
}
