package busclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	// refreshAhead is how long before it expires a token is replaced.
	refreshAhead = time.Minute
	// refreshRetry spaces the attempts to replace a token that still works.
	refreshRetry = 5 * time.Second
)

// Resolution is where another engine lives, and a token to call it with.
type Resolution struct {
	BaseURL   string    `json:"baseUrl"`
	Token     string    `json:"token" doc:"An ES256 JWT, to send as Authorization: Bearer."`
	ExpiresAt time.Time `json:"expiresAt"`
	Scopes    []string  `json:"scopes"`
}

// Resolve asks the bus for a token for the target engine. Without scopes it has all those granted.
func (c Client) Resolve(ctx context.Context, target string, scopes ...string) (Resolution, error) {
	body := struct {
		Target string   `json:"target"`
		Scopes []string `json:"scopes,omitempty"`
	}{target, scopes}
	request := call{method: http.MethodPost, path: "/resolve", body: body, status: http.StatusOK, repeatable: true}
	return exchange(ctx, c, request, func(r Resolution) bool { return r.BaseURL != "" && r.Token != "" })
}

// Engine returns a client for another engine's routes in this tenant. Its URLs are paths below the
// tenant, as in Get("/cards?limit=10"). It resolves the engine on first use, replaces the token a
// minute before it expires, and after a 401 resolves and sends once more. Keep it, since the token
// lives in it. It follows no redirect, and waits as long as a request's context allows.
func (c Client) Engine(target string, scopes ...string) *http.Client {
	return &http.Client{
		Transport:     &engineTransport{bus: c, target: target, scopes: scopes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type engineTransport struct {
	bus    Client
	target string
	scopes []string

	mu        sync.Mutex
	current   *Resolution
	refreshAt time.Time
	resolving *flight[*Resolution]
}

func (t *engineTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, used, err := t.send(request, nil)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	again := request.Clone(request.Context())
	if request.Body != nil && request.Body != http.NoBody {
		if request.GetBody == nil { // A stream cannot be sent twice, but the next request gets a new token.
			t.mu.Lock()
			defer t.mu.Unlock()
			t.discard(used)
			return response, nil
		}
		again.Body, err = request.GetBody()
	}
	_ = response.Body.Close() // Nothing in it is needed.
	if err != nil {
		return nil, err
	}
	response, _, err = t.send(again, used)
	return response, err
}

// send makes one attempt, with any token but the refused one.
func (t *engineTransport) send(request *http.Request, refused *Resolution) (*http.Response, *Resolution, error) {
	addressed, used, err := t.address(request, refused)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // A RoundTripper owns the body, also when it fails.
		}
		return nil, nil, err
	}
	response, err := t.bus.transport().RoundTrip(addressed)
	return response, used, err
}

func (t *engineTransport) address(request *http.Request, refused *Resolution) (*http.Request, *Resolution, error) {
	if request.URL.Scheme != "" || request.URL.Host != "" {
		return nil, nil, errors.New("the URL must be a path below the tenant, such as /cards: the bus says where the engine is")
	}
	resolution, err := t.resolution(request.Context(), refused)
	if err != nil {
		return nil, nil, fmt.Errorf("resolve %s: %w", t.target, err)
	}
	addressed := request.Clone(request.Context())
	addressed.URL, err = url.Parse(below(resolution.BaseURL, t.bus.Tenant) + "/" + strings.TrimPrefix(request.URL.RequestURI(), "/"))
	addressed.Header.Set("Authorization", "Bearer "+resolution.Token)
	carryCaller(addressed)
	return addressed, resolution, err
}

// resolution waits for the bus only when there is no token that works, so that a slow or absent bus
// costs nothing until the token expires.
func (t *engineTransport) resolution(ctx context.Context, refused *Resolution) (*Resolution, error) {
	t.mu.Lock()
	t.discard(refused)
	at, held := now(t.bus.Now), t.current
	usable := held != nil && at.Before(held.ExpiresAt)
	if t.resolving == nil && (!usable || !at.Before(t.refreshAt)) {
		t.refreshAt = at.Add(refreshRetry)
		t.resolving = takeOff(ctx, t.refresh)
	}
	resolving := t.resolving
	t.mu.Unlock()
	if usable {
		return held, nil
	}
	return resolving.wait(ctx)
}

func (t *engineTransport) refresh(ctx context.Context) (*Resolution, error) {
	fresh, err := t.bus.Resolve(ctx, t.target, t.scopes...)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resolving = nil
	if err != nil {
		return nil, err
	}
	t.current, t.refreshAt = &fresh, fresh.ExpiresAt.Add(-refreshAhead)
	return &fresh, nil
}

// discard drops a token that got a 401, unless another request has replaced it already.
func (t *engineTransport) discard(refused *Resolution) {
	if t.current == refused {
		t.current = nil
	}
}
