package mcp

import (
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nicetry/engines/pkg/page"
)

// maxAnswer bounds a list that REST would stream, since a tool's result is held whole.
const maxAnswer = 64 << 20

var errTooLong = errors.New("the answer is too long for a tool's result")

// recorder turns the response to a request that was made in process into a tool's text: the status, the headers that
// matter, and the body, on lines of their own.
type recorder struct {
	status int
	header http.Header
	size   int
	text   [][]byte // The inside of a JSON string, in parts.
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	r.status = status
	head := strconv.Itoa(status)
	if cursor := r.header.Get(page.NextCursorHeader); cursor != "" {
		head += "\nnext-cursor: " + cursor
	}
	if deprecation := r.header.Get("Deprecation"); deprecation != "" {
		head += "\ndeprecation: " + deprecation
	}
	r.add([]byte(head))
}

// Write takes whole characters, as an engine's handlers write them.
func (r *recorder) Write(body []byte) (int, error) {
	if r.size == 0 && len(body) > 0 {
		r.add([]byte("\n"))
	}
	if r.size += len(body); r.size > maxAnswer {
		return 0, errTooLong
	}
	r.add(body)
	return len(body), nil
}

func (r *recorder) add(text []byte) {
	quoted, _ := jsontext.AppendQuote(slices.Grow([]byte(nil), len(text)*5/4+2), text) // It mends invalid UTF-8, its only objection.
	r.text = append(r.text, quoted[1:len(quoted)-1])
}
