package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

type toolArguments struct {
	Method string            `json:"method"`
	Path   string            `json:"path"`
	Query  map[string]string `json:"query,omitempty"`
}

// GetOverMCP reads a tenant's path, with its query, through the MCP tool "api" and returns the
// tool's text. It posts the JSON-RPC call itself, so that timing it times the server alone.
func (c Client) GetOverMCP(ctx context.Context, path string) (string, error) {
	target, err := url.Parse(path)
	if err != nil {
		return "", err
	}
	arguments := toolArguments{Method: http.MethodGet, Path: target.Path, Query: map[string]string{}}
	for name, values := range target.Query() {
		arguments.Query[name] = values[0]
	}
	encoded, err := json.Marshal(arguments)
	if err != nil {
		return "", err
	}
	call := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"api","arguments":%s}}`, encoded)
	var answer struct {
		Error  json.RawMessage
		Result struct {
			IsError bool
			Content []struct{ Text string }
		}
	}
	if err := c.Do(ctx, http.MethodPost, "/mcp", json.RawMessage(call), &answer); err != nil {
		return "", err
	}
	if answer.Result.IsError || len(answer.Result.Content) != 1 {
		return "", fmt.Errorf("GET %s over MCP: %s%v", path, answer.Error, answer.Result.Content)
	}
	return answer.Result.Content[0].Text, nil
}
