package busclient_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/busclient"
)

// keyServer serves whatever it was last told to as the JWKS.
type keyServer struct {
	clock    stoppedClock
	verifier *busclient.Verifier
	body     atomic.Value
	fetches  atomic.Int64
}

func newKeyServer(t *testing.T, body string) *keyServer {
	s := &keyServer{}
	s.body.Store(body)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/.well-known/jwks.json", r.URL.Path)
		s.fetches.Add(1)
		_, _ = io.WriteString(w, s.body.Load().(string))
	}))
	t.Cleanup(server.Close)
	s.verifier = &busclient.Verifier{URL: server.URL, Engine: "hub", Now: s.clock.Now}
	return s
}

func (s *keyServer) token(key signingKey) string { return key.sign(usualClaims(s.clock.Now())) }

func (s *keyServer) check(t *testing.T, token string) error {
	_, err := s.verifier.Verify(t.Context(), token)
	return err
}

func TestVerifierRefusesEachFault(t *testing.T) {
	t.Parallel()
	key := newSigningKey()
	s := newKeyServer(t, jwks(key))
	with := func(claim string, value any) string {
		claims := usualClaims(s.clock.Now())
		if claims[claim] = value; value == nil {
			delete(claims, claim)
		}
		return key.sign(claims)
	}
	signedWith := func(method jwt.SigningMethod, secret any) string {
		token := jwt.NewWithClaims(method, usualClaims(s.clock.Now()))
		token.Header["kid"] = key.id
		return must(token.SignedString(secret))
	}
	require.NoError(t, s.check(t, with("aud", []string{"hub"})))

	for name, token := range map[string]string{
		"empty":              "",
		"not a JWT":          "a.b.c",
		"another signer":     s.token(signingKey{key.id, newSigningKey().private}),
		"an unknown key":     s.token(newSigningKey()),
		"no key id":          s.token(signingKey{"", key.private}),
		"no signature":       signedWith(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType),
		"HS256":              signedWith(jwt.SigningMethodHS256, must(key.private.PublicKey.Bytes())),
		"another issuer":     with("iss", "hub"),
		"no issuer":          with("iss", nil),
		"another audience":   with("aud", "ops"),
		"no audience":        with("aud", nil),
		"expired":            with("exp", s.clock.Now().Add(-time.Minute).Unix()),
		"no expiry":          with("exp", nil),
		"an expiry of zero":  with("exp", 0),
		"no tenant":          with("tenant", nil),
		"no caller":          with("sub", nil),
		"scopes as a string": with("scopes", "cards:read"),
	} {
		err := s.check(t, token)
		assert.ErrorIs(t, err, busclient.ErrInvalidToken, name)
		assert.ErrorIs(t, err, auth.ErrUnknown, name)
	}
	assert.EqualValues(t, 1, s.fetches.Load())
}

func TestATokenSeenBeforeStillExpires(t *testing.T) {
	t.Parallel()
	key := newSigningKey()
	s := newKeyServer(t, jwks(key))
	token := s.token(key)
	s.clock.Advance(290 * time.Second)
	claims, err := s.verifier.Verify(t.Context(), token)
	require.NoError(t, err)
	assert.Equal(t, busclient.Claims{Engine: "agents", Tenant: "acme", Scopes: []string{"cards:read"}}, claims)
	s.clock.Advance(20 * time.Second)
	assert.ErrorIs(t, s.check(t, token), busclient.ErrInvalidToken)
}

func TestVerifierFollowsTheKeysWithFewFetches(t *testing.T) {
	t.Parallel()
	first, second := newSigningKey(), newSigningKey()
	s := newKeyServer(t, jwks(first))
	old := s.token(first)
	together(20, func() { assert.NoError(t, s.check(t, old)) })
	assert.EqualValues(t, 1, s.fetches.Load())

	s.body.Store(jwks(first, second))
	s.clock.Advance(time.Second)
	together(20, func() { assert.NoError(t, s.check(t, s.token(second))) })
	together(20, func() { assert.ErrorIs(t, s.check(t, s.token(newSigningKey())), busclient.ErrInvalidToken) })
	assert.EqualValues(t, 2, s.fetches.Load())

	require.NoError(t, s.check(t, old))
	s.body.Store(jwks(second))
	s.clock.Advance(time.Minute)
	assert.ErrorIs(t, s.check(t, old), busclient.ErrInvalidToken, "its key was revoked")
}

func TestUnreachableKeysAreNotAnInvalidToken(t *testing.T) {
	t.Parallel()
	key := newSigningKey()
	s := newKeyServer(t, "<html>Maintenance</html>")
	unavailable := func(token string) {
		t.Helper()
		err := s.check(t, token)
		var refusal *apierr.Error
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, http.StatusServiceUnavailable, refusal.Status)
		assert.NotErrorIs(t, err, auth.ErrUnknown)
	}
	unavailable(s.token(key))
	unavailable(s.token(key))
	assert.EqualValues(t, 1, s.fetches.Load())

	s.body.Store(jwks(key))
	s.clock.Advance(time.Second)
	require.NoError(t, s.check(t, s.token(key)))

	s.body.Store(`{"status":"maintenance"}`)
	s.clock.Advance(2 * time.Minute)
	assert.NoError(t, s.check(t, s.token(key)), "a known key goes on working")
	assert.NoError(t, s.check(t, s.token(key)))
	unavailable(s.token(newSigningKey()))
}
