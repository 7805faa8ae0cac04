// Package rest calls the engines the way an operator or a panel does. The launcher, the benchmarks,
// the chaos run and the end-to-end tests share it.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/nicetry/engines/pkg/auth"
)

// A replay of a million events is one long request.
var httpClient = &http.Client{Timeout: 10 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Client sends JSON to the paths below URL with one credential. The zero Header sends none.
type Client struct {
	URL    string
	Header string
	Key    string
	Actor  string
}

// Admin calls an engine from its root with the admin key.
func Admin(engineURL, key string) Client {
	return Client{URL: engineURL, Header: auth.HeaderAdminKey, Key: key}
}

// Tenant calls the routes of one tenant.
func Tenant(engineURL, slug, key string) Client {
	return Client{URL: engineURL + "/" + slug, Header: auth.HeaderEngineKey, Key: key}
}

// Response is a 2xx answer.
type Response struct {
	Header http.Header
	Body   []byte
	Took   time.Duration // From sending the request to the last byte of the answer.
}

// Send makes a request, with no body if in is nil. Any answer but a 2xx is an error that quotes it.
func (c Client) Send(ctx context.Context, method, path string, in any) (Response, error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return Response{}, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &body)
	if err != nil {
		return Response{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream") // MCP asks for both.
	if c.Header != "" {
		request.Header.Set(c.Header, c.Key)
	}
	if c.Actor != "" {
		request.Header.Set(auth.HeaderActor, c.Actor)
	}
	sent := time.Now()
	response, err := httpClient.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %.1000s", method, request.URL, response.Status, answer)
	}
	return Response{Header: response.Header, Body: answer, Took: time.Since(sent)}, err
}

// Do is Send that decodes the answer into out, unless out is nil.
func (c Client) Do(ctx context.Context, method, path string, in, out any) error {
	response, err := c.Send(ctx, method, path, in)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(response.Body, out)
}

// Get is Do for a read.
func (c Client) Get(ctx context.Context, path string, out any) error {
	return c.Do(ctx, http.MethodGet, path, nil, out)
}
