// Package api is the bus's routes. Each file has the routes of one resource, beside their handlers.
package api

import (
	"context"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/catalog"
	"github.com/nicetry/engines/services/bus-engine/internal/delivery"
	"github.com/nicetry/engines/services/bus-engine/internal/eventlog"
	"github.com/nicetry/engines/services/bus-engine/internal/registry"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
	"github.com/nicetry/engines/services/bus-engine/internal/tenant"
	"github.com/nicetry/engines/services/bus-engine/internal/token"
)

// API is the parts of the bus that routes call.
type API struct {
	Audit         audit.Log
	Catalog       *catalog.Service
	Log           *eventlog.Log
	Subscriptions *subscription.Service
	Deliveries    *delivery.Service
	Registry      *registry.Service
	Tenants       *tenant.Service
	Tokens        *token.Service
}

// Register adds every route to the engine.
func (a API) Register(e *engine.Engine) {
	a.eventRoutes(e)
	a.subscriptionRoutes(e)
	a.deliveryRoutes(e)
	a.catalogRoutes(e)
	a.tokenRoutes(e)
	a.engineRoutes(e)
	a.tenantRoutes(e)
	a.keyRoutes(e)
	a.grantRoutes(e)
	a.auditRoutes(e)
}

func principal(ctx context.Context) auth.Principal { return auth.From(ctx).Principal }

// Confirmation is the body of a delete that would take other things with it.
type Confirmation struct {
	Confirm string `json:"confirm,omitempty" doc:"The name in the path, repeated."`
}

// ifConsistent runs a deletion, unless the confirmation names something else: its sender has the wrong path or the
// wrong name in mind.
func (c Confirmation) ifConsistent(name string, remove func(confirmed bool) error) (engine.None, error) {
	if c.Confirm != "" && c.Confirm != name {
		return engine.None{}, apierr.Conflict("confirm is %s, but the path names %s", apierr.Quote(c.Confirm), apierr.Quote(name))
	}
	return engine.None{}, remove(c.Confirm != "")
}
