package enginetest

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
)

// Client calls an engine. Its methods that return a Client leave the original as it was.
type Client struct {
	t      testing.TB
	base   string
	header http.Header
	http   *http.Client
	mcp    bool
}

// NewClient returns a client with no credential.
func NewClient(t testing.TB, baseURL string) Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	return Client{
		t: t, base: baseURL,
		header: http.Header{"Content-Type": {"application/json"}},
		http:   &http.Client{Transport: transport, Timeout: Patience},
	}
}

// With also sends the header. An empty value removes it.
func (c Client) With(name, value string) Client {
	c.header = c.header.Clone()
	if c.header.Set(name, value); value == "" {
		c.header.Del(name)
	}
	return c
}

// Under puts the prefix before every path.
func (c Client) Under(prefix string) Client {
	c.base += prefix
	return c
}

// For reports failures to a subtest.
func (c Client) For(t testing.TB) Client {
	c.t = t
	return c
}

// On calls another replica, with the same prefix and headers.
func (c Client) On(replica *Service) Client {
	location, _ := url.Parse(c.base)
	c.base, c.http = replica.URL+location.Path, replica.Public.http
	return c
}

// Get sends a GET.
func (c Client) Get(path string) *Response { c.t.Helper(); return c.Do(http.MethodGet, path, nil) }

// Post sends a POST.
func (c Client) Post(path string, body any) *Response {
	c.t.Helper()
	return c.Do(http.MethodPost, path, body)
}

// Put sends a PUT.
func (c Client) Put(path string, body any) *Response {
	c.t.Helper()
	return c.Do(http.MethodPut, path, body)
}

// Patch sends a PATCH.
func (c Client) Patch(path string, body any) *Response {
	c.t.Helper()
	return c.Do(http.MethodPatch, path, body)
}

// Delete sends a DELETE.
func (c Client) Delete(path string, body any) *Response {
	c.t.Helper()
	return c.Do(http.MethodDelete, path, body)
}

// Do sends a request. A body that is a string or a reader goes as it is, and any other is encoded as JSON.
func (c Client) Do(method, path string, body any) *Response {
	c.t.Helper()
	var reader io.Reader
	switch body := body.(type) {
	case nil:
	case string:
		reader = strings.NewReader(body)
	case io.Reader:
		reader = body
	default:
		text, err := wire.Marshal(body)
		require.NoError(c.t, err)
		reader = bytes.NewReader(text)
	}
	if c.mcp {
		return c.doOverMCP(method, path, reader)
	}

	request, err := http.NewRequestWithContext(c.t.Context(), method, c.base+path, reader)
	require.NoError(c.t, err)
	request.Header = c.header.Clone()
	response, err := c.http.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return &Response{Status: response.StatusCode, Header: response.Header, Body: string(text), t: c.t, request: method + " " + path}
}

// All follows a list's cursors to its end.
func (c Client) All(path string) (rows []gjson.Result) {
	c.t.Helper()
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	for next := path; ; {
		response := c.Get(next).Expect(http.StatusOK)
		rows = append(rows, response.Rows()...)
		cursor := response.Header.Get(page.NextCursorHeader)
		if cursor == "" {
			return rows
		}
		next = path + separator + "cursor=" + cursor
	}
}

// Response is an answer, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string

	t       testing.TB
	request string
}

// Expect stops the test unless the status is this one.
func (r *Response) Expect(status int) *Response {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "%.200s answered %.2000s", r.request, r.Body)
	return r
}

// Refused checks for an error of the contract's shape, with this status and code, that mentions all the words.
func (r *Response) Refused(status int, code string, mentions ...string) *Response {
	r.t.Helper()
	r.Expect(status)
	assert.Equal(r.t, code, r.Text("code"), "%.200s answered %.2000s", r.request, r.Body)
	assert.NotEmpty(r.t, r.Text("error"))
	assert.NotEmpty(r.t, r.Text("requestId"))
	for _, word := range mentions {
		assert.Contains(r.t, r.Text("error")+" "+strings.Join(r.Texts("details.#.message"), " "), word, "%.200s", r.request)
	}
	return r
}

// JSON is the value at a gjson path of the body.
func (r *Response) JSON(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Text is the value at the path as a string, empty if it is null or absent.
func (r *Response) Text(path string) string { return r.JSON(path).String() }

// Texts is the array at the path as strings.
func (r *Response) Texts(path string) []string { return Column(r.JSON(path).Array(), "@this") }

// Rows is the elements of a body that is an array.
func (r *Response) Rows() []gjson.Result {
	r.t.Helper()
	body := gjson.Parse(r.Body)
	require.True(r.t, body.IsArray(), "%.200s answered %.2000s", r.request, r.Body)
	return body.Array()
}

// Column is the value at the path in each row, as a string.
func Column(rows []gjson.Result, path string) []string {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row.Get(path).String()
	}
	return values
}
