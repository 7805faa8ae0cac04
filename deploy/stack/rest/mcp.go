package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/page"
)

type toolArguments struct {
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Query  url.Values      `json:"query,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
}

// SendOverMCP is Send through the MCP tool "api" of a tenant. It posts the JSON-RPC call itself, so
// that no client library is in its time. The response has the body and the next cursor.
func (c Client) SendOverMCP(ctx context.Context, method, path string, body json.RawMessage) (Response, error) {
	target, err := url.Parse(path)
	if err != nil {
		return Response{}, err
	}
	arguments, err := json.Marshal(toolArguments{Method: method, Path: target.Path, Query: target.Query(), Body: body})
	if err != nil {
		return Response{}, err
	}
	call := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"api","arguments":%s}}`, arguments)
	answer, err := c.Send(ctx, http.MethodPost, "/mcp", json.RawMessage(call))
	if err != nil {
		return Response{}, err
	}
	// The first line of the text is the status, and the last is the body.
	text := gjson.GetBytes(answer.Body, "result.content.0.text").String()
	if !strings.HasPrefix(text, "2") {
		return Response{}, fmt.Errorf("%s %s over MCP: %.1000s", method, path, answer.Body)
	}
	answer.Header = http.Header{}
	_, text, _ = strings.Cut(text, "\n")
	if rest, paged := strings.CutPrefix(text, "next-cursor: "); paged {
		var cursor string
		cursor, text, _ = strings.Cut(rest, "\n")
		answer.Header.Set(page.NextCursorHeader, cursor)
	}
	answer.Body = []byte(text)
	return answer, nil
}
