package mcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nicetry/engines/pkg/mcp"
)

// BenchmarkAPI is what MCP adds to a call, by the size of its answer.
func BenchmarkAPI(b *testing.B) {
	for _, rows := range []int{1, 100, 1000} {
		answer := []byte("[" + strings.Repeat(`{"title":"Visita","notes":null},`, 25*rows) + "{}]")
		server := mcp.NewServer(mcp.Options{Name: "bench", API: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusOK)
			_, _ = w.Write(answer)
		})})
		b.Run(fmt.Sprint(len(answer), " bytes"), func(b *testing.B) {
			for b.Loop() {
				response := httptest.NewRecorder()
				if callAPI(server, response); response.Body.Len() < len(answer) {
					b.Fatal(response.Body)
				}
			}
		})
	}
}
