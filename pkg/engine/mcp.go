package engine

import (
	"context"
	"net/http"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/mcp"
)

const (
	mcpPath = tenantPrefix + "/mcp"
	// mcpWrapping is the room for JSON-RPC around a body that is itself at the limit.
	mcpWrapping = 64 << 10
)

type dispatchKey struct{}

// dispatchedFor returns the principal of the MCP request, if this request is one that its `api` tool made.
func dispatchedFor(ctx context.Context) (auth.Principal, bool) {
	principal, ok := ctx.Value(dispatchKey{}).(auth.Principal)
	return principal, ok
}

func (e *Engine) addMCP() {
	server := mcp.NewServer(mcp.Options{
		Name: e.api.Info.Title, Version: Version, Help: sync.OnceValue(e.manual), API: e.router,
	})
	origins := http.NewCrossOriginProtection()

	serve := func(c echo.Context) error {
		request := c.Request()
		if _, nested := dispatchedFor(request.Context()); nested {
			return apierr.Forbidden("the MCP endpoint is not available through MCP")
		}
		if origins.Check(request) != nil {
			return apierr.Forbidden("the MCP endpoint does not serve pages of another origin")
		}
		body, err := readBody(c, e.spec.BodyLimit+mcpWrapping)
		if err != nil {
			return err
		}
		caller := auth.From(request.Context())
		request = request.WithContext(context.WithValue(request.Context(), dispatchKey{}, caller.Principal))

		base := ""
		if c.Param(tenantParam) != "" {
			base = "/" + caller.Tenant
		}
		server.Serve(c.Response(), request, body, base)
		return nil
	}

	message := &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Description: "A JSON-RPC message."}
	described := e.documentUntyped(Route{
		ID: "callMCP", Method: http.MethodPost, Path: mcpPath, Tag: standardTag,
		Doc: "Speak MCP (Streamable HTTP, stateless). The tool `help` returns the manual, and `api` calls any route of the tenant.",
	}, echo.MIMEApplicationJSON, message)
	described.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{echo.MIMEApplicationJSON: {Schema: message}}}
	if e.spec.BusTokens {
		described.Security = append(described.Security, map[string][]string{SchemeBusToken: {}})
	}

	// The endpoint needs no scope: each call that `api` makes is checked for its own.
	e.router.POST(routerPath.Replace(mcpPath), gated(e.admitTenant, serve))
	if e.spec.Tenantless {
		e.router.POST("/mcp", gated(e.admitTenantless, serve))
	}
}
