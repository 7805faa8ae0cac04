package mcp_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/mcp"
)

func callAPI(server *mcp.Server, response http.ResponseWriter) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"api","arguments":{"method":"GET","path":"/cards"}}}`
	request := httptest.NewRequest(http.MethodPost, "/acme/mcp", nil)
	request.Header.Set("Content-Type", "application/json")
	server.Serve(response, request, []byte(call), "/acme")
}

func TestAnEndlessAnswerIsRefused(t *testing.T) {
	t.Parallel()
	response, rows := httptest.NewRecorder(), bytes.Repeat([]byte("0"), 1<<20)
	callAPI(mcp.NewServer(mcp.Options{Name: "endless", API: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusOK)
		for {
			if _, err := w.Write(rows); err != nil {
				panic(http.ErrAbortHandler) // As an engine does.
			}
		}
	})}), response)
	assert.True(t, gjson.Get(response.Body.String(), "result.isError").Bool())
	assert.Regexp(t, `^400\n.*limit is needed.*64 MiB`, gjson.Get(response.Body.String(), "result.content.0.text").Str)
}
