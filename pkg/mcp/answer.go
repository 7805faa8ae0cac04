package mcp

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/nicetry/engines/pkg/wire"
)

// answer mends two things in the SDK's responses: they may hold credentials and so must not be stored, and a message
// that it cannot dispatch gets plain text where clients expect a JSON-RPC error.
type answer struct {
	http.ResponseWriter
	request   []byte
	started   bool
	plainText bool
}

func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *answer) WriteHeader(status int) {
	header := a.Header()
	header.Set("Cache-Control", "no-store")
	a.started, a.plainText = true, strings.HasPrefix(header.Get("Content-Type"), "text/plain")
	if a.plainText {
		header.Set("Content-Type", "application/json")
	}
	a.ResponseWriter.WriteHeader(status)
}

func (a *answer) Write(text []byte) (int, error) {
	if !a.started {
		a.WriteHeader(http.StatusOK)
	}
	if !a.plainText {
		return a.ResponseWriter.Write(text)
	}

	type failure struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	var reply struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Error   failure        `json:"error"`
	}
	_ = json.Unmarshal(a.request, &reply) // Only to find the id, if there is one.
	reply.Version, reply.Error = "2.0", failure{Code: jsonrpc.CodeInvalidRequest, Message: strings.TrimSpace(string(text))}
	if !jsontext.Value(a.request).IsValid() {
		reply.ID, reply.Error.Code = nil, jsonrpc.CodeParseError
	} else if strings.Contains(reply.Error.Message, "not handled") {
		reply.Error.Code = jsonrpc.CodeMethodNotFound
	}
	encoded, err := wire.Marshal(reply)
	if err == nil {
		_, err = a.ResponseWriter.Write(encoded)
	}
	return len(text), err
}
