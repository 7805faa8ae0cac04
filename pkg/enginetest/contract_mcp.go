package enginetest

import (
	"encoding/json"
	"net/http"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/page"
)

func (c Contract) mcp(t *testing.T) {
	f := c.start(t, nil)
	for _, revision := range []string{"2026-07-28", "2025-11-25", "2025-03-26"} {
		slug := "on-" + revision
		// One fixed Idempotency-Key on the endpoint must not make the second call a conflict.
		client := f.Tenant(slug, c.NewTenant(f.Service, slug)).With(idempotency.Header, "fixed")
		session := client.MCP(revision)
		assert.Equal(t, revision, session.InitializeResult().ProtocolVersion)

		tools, err := session.ListTools(t.Context(), nil)
		require.NoError(t, err)
		require.Len(t, tools.Tools, 2)
		help, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "help"})
		require.NoError(t, err)
		assert.Equal(t, f.Public.Get("/llms.txt").Body, help.Content[0].(*sdk.TextContent).Text)

		for _, text := range []string{"a", "b", "c"} {
			client.CallAPI(session, APICall{Method: "POST", Path: c.Collection, Body: json.RawMessage(f.row(text))}).Expect(c.Created)
		}
		list := func(query string) *Response {
			return client.CallAPI(session, json.RawMessage(`{"method":"get","path":"`+c.Collection[1:]+`","query":`+query+`}`))
		}
		first := list(`{"limit":2}`).Expect(http.StatusOK)
		last := list(`{"limit":[2],"cursor":"` + first.Header.Get(page.NextCursorHeader) + `"}`).Expect(http.StatusOK)
		assert.Equal(t, []string{"c", "b", "a"}, Column(append(first.Rows(), last.Rows()...), c.TextPath))
		assert.Empty(t, last.Header.Get(page.NextCursorHeader))
		list(`{"limit":0}`).Refused(http.StatusBadRequest, apierr.CodeValidation, "limit")
		list(`{"limit":{}}`).Refused(http.StatusBadRequest, apierr.CodeValidation, "query.limit")
	}
}

func (c Contract) mcpConfinement(t *testing.T) {
	f := c.start(t, nil)
	other := f.Tenant("other", c.NewTenant(f.Service, "other"))
	other.Post(c.Collection, f.row("private")).Expect(c.Created)
	session := f.acme.With("X-Admin-Api-Key", AdminKey).MCP("")

	for _, path := range []string{
		"", "/admin/tenants", "admin/tenants", "/./admin/tenants", "/%61dmin/tenants", "/ADMIN/tenants", "/mcp", "/mcp/", "/./mcp?a=1",
		"/../admin/tenants", "/%2e%2e/admin/tenants", "/..%2fother" + c.Collection, "/../other" + c.Collection, "/a/../../metrics",
		c.Collection + "?a=1#2", "//other" + c.Collection, f.URL + "/other" + c.Collection,
	} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			f.acme.CallAPI(session, APICall{Method: method, Path: path}).Refused(http.StatusBadRequest, apierr.CodeValidation, "path")
		}
	}
	for _, path := range []string{"/other" + c.Collection, "/%252e%252e/other" + c.Collection, `/..\other` + c.Collection, "/metrics", "/"} {
		f.acme.CallAPI(session, APICall{Method: http.MethodGet, Path: path}).Refused(http.StatusNotFound, apierr.CodeNotFound)
	}

	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	f.acme.With("Origin", "https://elsewhere.example").Post("/mcp", ping).Refused(http.StatusForbidden, apierr.CodeForbidden)
	f.acme.With("Origin", f.URL).With("Accept", "application/json").Post("/mcp", ping).Expect(http.StatusOK)
	for message, want := range map[string]string{
		"[" + ping + "]": "[null,-32600]", `{x`: "[null,-32700]", `{"jsonrpc":"2.0","id":7,"method":"nope"}`: "[7,-32601]",
	} {
		assert.Equal(t, want, f.acme.Post("/mcp", message).Expect(http.StatusBadRequest).JSON("[id,error.code]").Raw, message)
	}
	assert.Equal(t, "no-store", f.acme.Post("/mcp", ping).Header.Get("Cache-Control"))
	f.acme.Get("/mcp").Refused(http.StatusMethodNotAllowed, apierr.CodeMethodNotAllowed)
}
