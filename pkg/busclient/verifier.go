package busclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
)

const (
	// keysLifetime is how long a revoked key may still be trusted while the bus answers.
	keysLifetime = time.Minute
	// refetchInterval spaces the fetches, however many unknown keys are presented.
	refetchInterval = time.Second
	// clockSkew is how far the bus's clock may be from ours.
	clockSkew = 5 * time.Second
)

// The two ways in which Verify fails. An engine's Credentials.Token can return either as it is: the
// first becomes a 401 and the second a 503.
var (
	ErrInvalidToken    = fmt.Errorf("invalid bus token: %w", auth.ErrUnknown)
	ErrKeysUnavailable = apierr.New(http.StatusServiceUnavailable, apierr.CodeUnavailable,
		"the bus's signing keys cannot be fetched, so the token cannot be checked; try again")
)

// Claims is what a valid token proves. The engine must still check that Tenant is the one in the
// route and that Scopes cover the operation.
type Claims struct {
	Engine string // The caller.
	Tenant string // The slug.
	Scopes []string
}

// Allows reports whether the token is for that tenant and has the scope.
func (c Claims) Allows(tenant, scope string) bool {
	return c.Tenant == tenant && slices.Contains(c.Scopes, scope)
}

// Verifier checks the tokens with which other engines call this one. It fetches the bus's keys on
// first use, after a minute, and on seeing an unknown one, but at most once a second. While the bus
// is down it goes on with the keys it has. Share one, by pointer.
type Verifier struct {
	URL    string // BUS_URL.
	Engine string // This engine's name on the bus: the audience.

	Transport http.RoundTripper // Optional.
	Now       func() time.Time  // Optional.

	mu       sync.Mutex
	keys     *keySet
	triedAt  time.Time
	failure  error // That of the last fetch.
	fetching *flight[*keySet]
}

// keySet is one reading of the JWKS.
type keySet struct {
	byID      publicKeys
	fetchedAt time.Time
	// verified spares a token's later requests the signature check. It is dropped with the keys, which
	// bounds it and applies a revocation to it.
	verified sync.Map // From a token's text to its grant.
}

// grant is a token whose signature, issuer and audience are right.
type grant struct {
	Claims

	expiresAt time.Time
}

// Verify checks a token's signature, algorithm, issuer, audience and expiry. The error wraps
// ErrInvalidToken if the token is at fault, and ErrKeysUnavailable if that cannot be told.
func (v *Verifier) Verify(ctx context.Context, token string) (Claims, error) {
	keyID, err := keyIDOf(token)
	if err != nil {
		return Claims{}, fmt.Errorf("%w: %w", ErrInvalidToken, err)
	}
	keys, err := v.keysWith(ctx, keyID)
	if err != nil {
		return Claims{}, fmt.Errorf("%w: %w", ErrKeysUnavailable, err)
	}
	cached, _ := keys.verified.Load(token)
	granted, known := cached.(grant)
	if !known {
		if granted, err = keys.byID.verify(token, keyID, v.Engine, now(v.Now)); err != nil {
			return Claims{}, fmt.Errorf("%w: %w", ErrInvalidToken, err)
		}
		keys.verified.Store(token, granted)
	}
	if now(v.Now).After(granted.expiresAt.Add(clockSkew)) {
		return Claims{}, fmt.Errorf("%w: it has expired", ErrInvalidToken)
	}
	granted.Scopes = slices.Clone(granted.Scopes)
	return granted.Claims, nil
}

// keysWith returns the keys by which to judge a token. They lack its key only if the bus recently did.
func (v *Verifier) keysWith(ctx context.Context, keyID string) (*keySet, error) {
	v.mu.Lock()
	at, held, failure := now(v.Now), v.keys, v.failure
	known := held != nil && held.byID[keyID] != nil
	settled := known && at.Sub(held.fetchedAt).Abs() < keysLifetime
	if !settled && v.fetching == nil && at.Sub(v.triedAt).Abs() >= refetchInterval {
		v.triedAt, v.fetching = at, takeOff(ctx, v.fetch)
	}
	fetching := v.fetching
	v.mu.Unlock()

	switch {
	case settled, known && failure != nil: // A bus that is down delays only the first request to notice.
		return held, nil
	case fetching == nil:
		return held, failure
	}
	fresh, err := fetching.wait(ctx)
	if err != nil && known {
		return held, nil
	}
	return fresh, err
}

func (v *Verifier) fetch(ctx context.Context) (*keySet, error) {
	fresh := &keySet{fetchedAt: now(v.Now)}
	request := call{method: http.MethodGet, path: "/.well-known/jwks.json", status: http.StatusOK}
	_, err := exchange(ctx, Client{URL: v.URL, Transport: v.Transport}, request, func(jwks json.RawMessage) bool {
		fresh.byID = parseKeys(jwks)
		return len(fresh.byID) > 0
	})
	v.mu.Lock()
	defer v.mu.Unlock()
	v.fetching, v.failure = nil, err
	if err != nil {
		return nil, err
	}
	v.keys = fresh
	return fresh, nil
}
