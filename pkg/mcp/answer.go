package mcp

import (
	"bytes"
	"crypto/rand"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/nicetry/engines/pkg/wire"
)

// answer is the response to one MCP request. It mends two things in what the SDK writes: responses may hold
// credentials and so must not be stored, and a message that it cannot dispatch gets plain text where clients
// expect a JSON-RPC error.
type answer struct {
	http.ResponseWriter
	request   []byte
	started   bool
	plainText bool

	marker string
	text   [][]byte
}

// standIn returns a marker for the SDK to send in place of a tool's text, which Write then puts in. The SDK encodes a
// result several times over, which for a page of rows takes longer than reading them.
func (a *answer) standIn(text [][]byte) string {
	a.marker, a.text = rand.Text(), text
	return a.marker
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
	if a.plainText {
		return len(text), a.writeError(text)
	}
	before, after, found := bytes.Cut(text, []byte(a.marker))
	if !found || a.text == nil {
		return a.ResponseWriter.Write(text)
	}
	parts := net.Buffers(slices.Concat([][]byte{before}, a.text, [][]byte{after}))
	_, err := parts.WriteTo(a.ResponseWriter)
	return len(text), err
}

func (a *answer) writeError(text []byte) error {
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
	return err
}
