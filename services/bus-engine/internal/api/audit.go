package api

import (
	"context"
	"net/http"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
)

func (a API) auditRoutes(e *engine.Engine) {
	type listInput struct {
		audit.Filter
		page.Request
	}
	engine.Handle(e, engine.Route{
		ID: "listAudit", Method: http.MethodGet, Path: "/admin/audit", Tag: "Audit",
		Doc: "List who changed what, newest first. It covers every write but publishing and resolving.",
	}, func(ctx context.Context, in *listInput) (page.Page[audit.Entry], error) {
		return a.Audit.List(ctx, in.Filter, in.Request)
	})
}
