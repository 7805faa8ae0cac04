// Package auth says who is behind a request: the principal that its credential proves, the actor that it claims
// to act for, and the id that follows it through logs and events. It also has the rule for tenant slugs, which
// are all that joins one engine's tenant to another's.
package auth

import (
	"context"
	"errors"

	"github.com/google/uuid"
)

// The headers of the contract.
const (
	HeaderEngineKey = "X-Engine-Key"
	HeaderAdminKey  = "X-Admin-Api-Key"
	HeaderActor     = "X-Actor"
	HeaderRequestID = "X-Request-Id"
)

// ErrUnknown is what a credential lookup returns for a key or token that proves nothing. Any other error means
// that the lookup itself failed, which is never a 401.
var ErrUnknown = errors.New("unknown credential")

// Principal is what a credential proves. The admin and the public are the zero value.
type Principal struct {
	TenantID uuid.UUID
	Tenant   string // The slug.
	Engine   string // Empty for the tenant's own key.

	// Scoped is set for a bus token, which may only call routes whose scope it holds.
	Scoped bool
	Scopes []string
}

// Caller is everything that domain code may know about a request.
type Caller struct {
	Principal
	Actor     string // Empty if the request named none.
	RequestID string
	// Tenantless is set if the request came by the deprecated form of its route, without the tenant.
	Tenantless bool
}

// Author is the actor as history records it.
func (c *Caller) Author() string {
	if c.Actor == "" {
		return UnknownActor
	}
	return c.Actor
}

type callerKey struct{}

// With attaches the caller to a context.
func With(ctx context.Context, caller *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// From returns the context's caller. Outside a request it is the zero value.
func From(ctx context.Context) *Caller {
	if caller, ok := ctx.Value(callerKey{}).(*Caller); ok {
		return caller
	}
	return &Caller{}
}
