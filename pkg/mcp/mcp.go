// Package mcp serves an engine's REST API to agents as two tools: `help` returns the manual, and `api` makes one
// request. That request goes through the engine's real handlers, in process, so MCP can never do more than REST.
package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/wire"
)

// Options is what the tools need from their engine.
type Options struct {
	Name, Version string
	Help          func() string
	// API serves the requests of the `api` tool. Their context derives from the MCP request's.
	API http.Handler
}

// Server is a stateless MCP endpoint.
type Server struct {
	api       http.Handler
	transport http.Handler
}

// NewServer returns the endpoint of one engine.
func NewServer(options Options) *Server {
	s := &Server{api: options.API}
	server := sdk.NewServer(&sdk.Implementation{Name: options.Name, Version: options.Version}, &sdk.ServerOptions{
		Instructions: "Call help once to learn the routes, then call api.",
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	server.AddTool(&sdk.Tool{
		Name:        "help",
		Description: "Return the manual of " + options.Name + ", with every route and field. Read it before calling api.",
		InputSchema: json.RawMessage(`{"type":"object"}`),
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true},
	}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return textResult(options.Help(), false), nil
	})
	server.AddTool(&sdk.Tool{
		Name: "api",
		Description: "Call one REST route of this tenant. The result is the status, then `next-cursor: <c>` if there are " +
			"more rows (send it as query.cursor), then the JSON body.",
		InputSchema: json.RawMessage(argumentsSchema),
	}, s.callAPI)

	s.transport = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		// It would refuse a reverse proxy on the same host. Every request has a key, which a rebound page lacks.
		DisableLocalhostProtection: true,
		MaxRequestBodyBytes:        -1, // The engine has applied its own limit.
	})
	return s
}

// origin is the MCP request that a tool call came in.
type origin struct {
	request *http.Request
	base    string
	answer  *answer
}

type originKey struct{}

// Serve answers an authenticated MCP request. The paths given to `api` are taken as under base.
func (s *Server) Serve(w http.ResponseWriter, request *http.Request, body []byte, base string) {
	out := &answer{ResponseWriter: w, request: body}
	// A batch would count as one request, and could ask for gigabytes. Revisions since 2025-06-18 have none.
	if jsontext.Value(body).Kind() == '[' {
		http.Error(out, "batches are not supported: send one message in each request", http.StatusBadRequest)
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	// The answer is always JSON, so a client need not also accept the event stream that the SDK insists on.
	request.Header.Set("Accept", "application/json, text/event-stream")
	ctx := context.WithValue(request.Context(), originKey{}, origin{request: request, base: base, answer: out})
	s.transport.ServeHTTP(out, request.WithContext(ctx))
}

func (s *Server) callAPI(ctx context.Context, call *sdk.CallToolRequest) (result *sdk.CallToolResult, err error) {
	from, response := ctx.Value(originKey{}).(origin), &recorder{header: http.Header{}}
	requestID := auth.From(from.request.Context()).RequestID
	defer func() { // The SDK would let a panic end the process.
		if cause := recover(); response.size > maxAnswer {
			result, err = refusalResult(apierr.Invalid("query.limit", "is needed: the whole answer is more than %d MiB", maxAnswer>>20), requestID)
		} else if cause != nil {
			result, err = nil, fmt.Errorf("the response was cut short: %v", cause)
		}
	}()

	request, err := from.newRequest(call.Params.Arguments)
	if err != nil {
		return refusalResult(err, requestID)
	}
	request.Header.Set(auth.HeaderRequestID, requestID)
	s.api.ServeHTTP(response, request)

	return textResult(from.answer.standIn(response.text), response.status >= http.StatusBadRequest), nil
}

// refusalResult reports bad arguments as the API would, so that an agent reads one kind of error.
func refusalResult(err error, requestID string) (*sdk.CallToolResult, error) {
	refusal, ok := errors.AsType[*apierr.Error](err)
	if !ok {
		return nil, err
	}
	refusal.RequestID = requestID
	body, err := wire.Marshal(refusal)
	return textResult(fmt.Sprintf("%d\n%s", refusal.Status, body), true), err
}

func textResult(text string, failed bool) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: failed}
}
