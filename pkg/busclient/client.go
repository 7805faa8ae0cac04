// Package busclient is what an engine imports to join the bus. A Client publishes events and calls
// other engines, a Receiver takes deliveries at /{tenant}/inbound, and a Verifier checks the tokens
// with which other engines call this one.
package busclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/sender"
	"github.com/nicetry/engines/pkg/wire"
)

const (
	// Timeout bounds one exchange with the bus.
	Timeout = 10 * time.Second

	maxAnswer = 4 << 20
)

// defaultTransport keeps more idle connections to a host than Go's two.
var defaultTransport http.RoundTripper = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	ForceAttemptHTTP2:   true,
	MaxIdleConnsPerHost: 64,
	IdleConnTimeout:     time.Minute,
	TLSHandshakeTimeout: Timeout,
}

// Client is one engine's access to the bus in one tenant. It holds no state, so make one wherever
// it is needed. It follows no redirect, which would carry the key elsewhere.
//
// Inside a request or a delivery, its calls carry on the request id and the actor of the context.
type Client struct {
	URL    string // BUS_URL.
	Tenant string // The slug.
	Key    string // The engine's key in that tenant.

	Transport http.RoundTripper // Optional.
	Now       func() time.Time  // Optional.
}

// Error is an answer that is not the success asked for. Any other error from a Client means that
// no answer came. It is not an apierr.Error, so that a handler cannot pass the bus's 401 on as its own.
type Error struct {
	Status int `json:"-"`
	// Code is empty if the answer is not in the bus's shape, as with a proxy's page. Such an answer
	// says nothing about the events or the key, whatever its status.
	Code      string          `json:"code"`
	Message   string          `json:"error"`
	Details   []apierr.Detail `json:"details"` // In a refused batch, Index names each event at fault.
	RequestID string          `json:"requestId"`

	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("the answer is not the bus's: %d %s", e.Status, e.Message)
	}
	return fmt.Sprintf("the bus answered %d %s: %s", e.Status, e.Code, e.Message)
}

// Receipt is the bus's word that it has stored the events.
type Receipt struct {
	IDs        []string `json:"ids" doc:"In the order sent, repeats included."`
	Accepted   int      `json:"accepted"`
	Duplicates int      `json:"duplicates" doc:"Events whose id the tenant already had."`
}

// Publish sends from 1 to event.MaxBatch events, which the bus takes or refuses together. It
// succeeds only on a 202 that accounts for each of them. After any other outcome it is safe to send
// again those that have an ID.
func (c Client) Publish(ctx context.Context, events ...event.Envelope) (Receipt, error) {
	repeatable := !slices.ContainsFunc(events, func(e event.Envelope) bool { return e.ID == "" })
	request := call{method: http.MethodPost, path: "/events", body: events, status: http.StatusAccepted, repeatable: repeatable}
	return exchange(ctx, c, request, func(r Receipt) bool {
		return r.Accepted+r.Duplicates == len(events) && slices.EqualFunc(events, r.IDs,
			func(e event.Envelope, id string) bool { return e.ID == "" || strings.EqualFold(e.ID, id) })
	})
}

// Identity is whose a key is.
type Identity struct {
	Tenant string `json:"tenant"`
	Engine string `json:"engine"` // Empty for the tenant's own key.
}

// Whoami asks the bus whose the key is.
func (c Client) Whoami(ctx context.Context) (Identity, error) {
	request := call{method: http.MethodGet, path: "/whoami", status: http.StatusOK}
	return exchange(ctx, c, request, func(who Identity) bool { return who.Tenant != "" })
}

type call struct {
	method, path string
	body         any
	status       int  // That of success.
	repeatable   bool // A POST that does no harm if it arrives twice.
}

// exchange makes one call. A proxy can answer anything with any status, so a success counts only if
// its body is plausible too.
func exchange[T any](ctx context.Context, c Client, spec call, plausible func(T) bool) (T, error) {
	var none, answer T
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request, err := c.request(ctx, spec)
	if err != nil {
		return none, err
	}
	response, err := c.transport().RoundTrip(request)
	if err != nil {
		return none, fmt.Errorf("call the bus: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return none, fmt.Errorf("read the bus's answer: %w", err)
	}
	if response.StatusCode == spec.status && json.Unmarshal(body, &answer) == nil && plausible(answer) {
		return answer, nil
	}
	return none, refusal(response, body)
}

func (c Client) request(ctx context.Context, spec call) (*http.Request, error) {
	var body []byte
	if spec.body != nil {
		var err error
		if body, err = wire.Marshal(spec.body); err != nil {
			return nil, fmt.Errorf("encode the request to the bus: %w", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, spec.method, below(c.URL, c.Tenant)+spec.path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the bus's URL: %w", err)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Key != "" {
		request.Header.Set(auth.HeaderEngineKey, c.Key)
	}
	if spec.repeatable {
		// An empty entry is not sent, and lets the transport redial when an idle connection was closed.
		request.Header["Idempotency-Key"] = nil
	}
	carryCaller(request)
	return request, nil
}

// carryCaller fills the request id and the actor from the context, unless they are set.
func carryCaller(request *http.Request) {
	caller := auth.From(request.Context())
	for name, value := range map[string]string{auth.HeaderRequestID: caller.RequestID, auth.HeaderActor: caller.Actor} {
		if value != "" && request.Header.Get(name) == "" {
			request.Header.Set(name, value)
		}
	}
}

// below is the root of a tenant's routes on an engine, or the engine's own root without a tenant.
func below(engineURL, tenant string) string {
	return strings.TrimRight(strings.TrimRight(engineURL, "/")+"/"+url.PathEscape(tenant), "/")
}

func refusal(response *http.Response, body []byte) *Error {
	var refused Error
	if response.StatusCode < http.StatusBadRequest || json.Unmarshal(body, &refused) != nil || refused.Code == "" || refused.Message == "" {
		refused = Error{Message: apierr.Quote(string(body))}
	}
	refused.Status = response.StatusCode
	refused.RetryAfter = sender.RetryAfter(response.Header.Get("Retry-After"))
	return &refused
}

func (c Client) transport() http.RoundTripper { return cmp.Or(c.Transport, defaultTransport) }

// now reads an optional clock.
func now(clock func() time.Time) time.Time {
	if clock == nil {
		return time.Now()
	}
	return clock()
}
