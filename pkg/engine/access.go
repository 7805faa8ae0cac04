package engine

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/secret"
)

// Credentials is how an engine recognises its tenants' callers. A lookup returns auth.ErrUnknown for a credential
// that proves nothing.
type Credentials struct {
	// Key finds the owner of an X-Engine-Key.
	Key func(ctx context.Context, hash secret.Hash) (auth.Principal, error)
	// Token, if set, checks a Bearer token of the bus that was sent to a tenant's route. The principal must be Scoped.
	Token func(ctx context.Context, token, slug string) (auth.Principal, error)
	// TenantExists, if set, makes a valid key's call to a missing tenant a 404 instead of a 403.
	TenantExists func(ctx context.Context, slug string) (bool, error)
}

const (
	tenantParam  = "tenant"
	tenantPrefix = "/{tenant}"
	adminPrefix  = "/admin/"
)

// A gate admits a request or refuses it. On admission the caller has its principal.
type gate func(c echo.Context) error

// gateOf reads who may call a route off its path, so that no route can forget to say.
func (e *Engine) gateOf(route Route) gate {
	switch {
	case strings.HasPrefix(route.Path, tenantPrefix):
		return func(c echo.Context) error {
			if err := e.admitTenant(c); err != nil {
				return err
			}
			return requireScope(auth.From(c.Request().Context()).Principal, route.Scope)
		}
	case strings.HasPrefix(route.Path, adminPrefix):
		return e.admitAdmin
	case route.Unlimited:
		return func(echo.Context) error { return nil }
	default:
		return e.limitAnonymous
	}
}

func (r Route) public() bool {
	return !strings.HasPrefix(r.Path, tenantPrefix) && !strings.HasPrefix(r.Path, adminPrefix)
}

func requireScope(principal auth.Principal, scope string) error {
	switch {
	case !principal.Scoped || slices.Contains(principal.Scopes, scope) && scope != "":
		return nil
	case scope == "":
		return apierr.Forbidden("no bus token may call this route; it needs %s", auth.HeaderEngineKey)
	default:
		return apierr.Forbidden("the token lacks the scope %s", scope)
	}
}

// admitTenant serves both forms of a tenant's route: on the one without a tenant, the key implies it.
func (e *Engine) admitTenant(c echo.Context) error {
	ctx := c.Request().Context()
	caller, slug := auth.From(ctx), c.Param(tenantParam)
	if principal, ok := dispatchedFor(ctx); ok {
		caller.Principal = principal // The MCP request was authenticated and counted.
	} else {
		principal, err := e.identify(c.Request(), slug)
		if errors.Is(err, auth.ErrUnknown) {
			return e.refuseCredential(c, auth.HeaderEngineKey)
		}
		if err != nil {
			return err
		}
		if err := e.limitPrincipal(c, principal); err != nil {
			return err
		}
		caller.Principal = principal
	}

	if slug == "" || slug == caller.Tenant {
		return nil
	}
	if e.Credentials.TenantExists != nil && !caller.Scoped {
		exists := auth.CheckSlug(slug) == nil
		if exists {
			var err error
			if exists, err = e.Credentials.TenantExists(ctx, slug); err != nil {
				return err
			}
		}
		if !exists {
			return apierr.NotFound("tenant", slug)
		}
	}
	return apierr.Forbidden("this credential is not for the tenant %s", apierr.Quote(slug))
}

func (e *Engine) identify(request *http.Request, slug string) (auth.Principal, error) {
	if key := request.Header.Get(auth.HeaderEngineKey); key != "" {
		return e.Credentials.Key(request.Context(), secret.HashOf(key))
	}
	if token := bearerToken(request); token != "" && slug != "" && e.Credentials.Token != nil {
		return e.Credentials.Token(request.Context(), token, slug)
	}
	return auth.Principal{}, auth.ErrUnknown
}

func bearerToken(request *http.Request) string {
	if scheme, token, _ := strings.Cut(request.Header.Get(echo.HeaderAuthorization), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func (e *Engine) admitAdmin(c echo.Context) error {
	header := c.Request().Header
	key := header.Get(auth.HeaderAdminKey)
	if old := e.spec.OldAdminHeader; key == "" && old != "" && header.Get(old) != "" {
		key = header.Get(old)
		c.Response().Header().Set(headerDeprecation, "true")
	}
	return e.admitAdminKey(c, key)
}

func (e *Engine) admitAdminKey(c echo.Context, key string) error {
	if _, dispatched := dispatchedFor(c.Request().Context()); dispatched {
		return apierr.Forbidden("the admin routes are not available through MCP")
	}
	hash, matches := secret.HashOf(key), 0
	for _, known := range e.config.AdminKeys {
		matches |= subtle.ConstantTimeCompare(hash[:], known[:])
	}
	if err := e.limitAdmin(c, matches == 1); err != nil || matches == 1 {
		return err
	}
	return e.refuseCredential(c, strings.ToLower(auth.HeaderAdminKey))
}

func (e *Engine) refuseCredential(c echo.Context, header string) error {
	if err := e.limitAnonymous(c); err != nil {
		return err
	}
	return apierr.Unauthorized("the credential is missing or not valid; send a key in the header %s", header)
}

// readActor takes a write's actor from its header. Reads have none.
func (e *Engine) readActor(c echo.Context) error {
	request := c.Request()
	if request.Method == http.MethodGet || request.Method == http.MethodHead {
		return nil
	}
	ctx, actor := request.Context(), request.Header.Get(auth.HeaderActor)
	if err := auth.CheckActor(actor); err != nil {
		return apierr.Invalid(auth.HeaderActor, "%s", err)
	}
	caller := auth.From(ctx)
	caller.Actor = actor
	switch {
	case auth.WellFormedActor(actor):
	case e.StrictActor:
		return apierr.Invalid(auth.HeaderActor, "must be sent with every write, as <system>:<id>, such as panel:ana@example.com")
	case actor != "":
		e.Log.WarnContext(ctx, "X-Actor is not <system>:<id>", "requestId", caller.RequestID, "actor", actor)
	}
	return nil
}
