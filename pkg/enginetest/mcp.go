package enginetest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/page"
)

// OverMCP makes the same calls through the `api` tool, so one test can run on both protocols.
func (c Client) OverMCP() Client {
	c.mcp = true
	return c
}

// MCP connects the official client, speaking the given revision or, if it is empty, the latest.
func (c Client) MCP(revision string) *sdk.ClientSession {
	c.t.Helper()
	transport := &sdk.StreamableClientTransport{
		Endpoint:   c.base + "/mcp",
		HTTPClient: &http.Client{Transport: headerAdder{header: c.header, next: c.http.Transport}},
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "enginetest", Version: "1"}, nil).
		Connect(c.t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = session.Close() })
	return session
}

// APICall is the arguments of the `api` tool.
type APICall struct {
	Method         string          `json:"method"`
	Path           string          `json:"path"`
	Query          url.Values      `json:"query,omitempty"`
	Body           json.RawMessage `json:"body,omitempty"`
	IdempotencyKey string          `json:"idempotency_key,omitempty"`
	IfMatch        string          `json:"if_match,omitempty"`
}

// CallAPI calls the `api` tool with an APICall or any other arguments, and reads its text back into a response.
func (c Client) CallAPI(session *sdk.ClientSession, arguments any) *Response {
	c.t.Helper()
	result, err := session.CallTool(c.t.Context(), &sdk.CallToolParams{Name: "api", Arguments: arguments})
	require.NoError(c.t, err)
	require.Len(c.t, result.Content, 1)
	return c.parseToolResult(result.Content[0].(*sdk.TextContent).Text, result.IsError)
}

func (c Client) doOverMCP(method, target string, body io.Reader) *Response {
	c.t.Helper()
	path, query, _ := strings.Cut(target, "?")
	call := APICall{Method: method, Path: path, IdempotencyKey: c.header.Get(idempotency.Header), IfMatch: c.header.Get("If-Match")}
	var err error
	call.Query, err = url.ParseQuery(query)
	require.NoError(c.t, err)
	if body != nil {
		call.Body, err = io.ReadAll(body)
		require.NoError(c.t, err)
	}
	arguments, err := json.Marshal(call)
	require.NoError(c.t, err)

	c.mcp = false
	answer := c.Post("/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"api","arguments":`+string(arguments)+`}}`)
	if answer.Status != http.StatusOK {
		return answer // The endpoint itself refused.
	}
	response := c.parseToolResult(answer.Text("result.content.0.text"), answer.JSON("result.isError").Bool())
	response.request = method + " " + target + " over MCP"
	return response
}

func (c Client) parseToolResult(text string, isError bool) *Response {
	c.t.Helper()
	status, rest, _ := strings.Cut(text, "\n")
	response := &Response{Header: http.Header{}, t: c.t, request: "the api tool"}
	var err error
	response.Status, err = strconv.Atoi(status)
	require.NoError(c.t, err, text)
	require.Equal(c.t, response.Status >= http.StatusBadRequest, isError, text)

	for _, line := range [][2]string{{"next-cursor: ", page.NextCursorHeader}, {"deprecation: ", "Deprecation"}} {
		if after, ok := strings.CutPrefix(rest, line[0]); ok {
			var value string
			value, rest, _ = strings.Cut(after, "\n")
			response.Header.Set(line[1], value)
		}
	}
	response.Body = rest
	return response
}

type headerAdder struct {
	header http.Header
	next   http.RoundTripper
}

func (a headerAdder) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, a.header)
	return a.next.RoundTrip(request)
}
