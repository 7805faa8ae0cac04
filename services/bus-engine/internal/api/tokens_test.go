package api_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"encoding/base64"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

// granted gives agents a key, and two of the three scopes of ops.
func granted(t *testing.T) (*bustest.Bus, bustest.Tenant) {
	t.Helper()
	b, acme := start(t)
	b.Register("agents")
	b.Register("ops", "roles:read", "roles:write", "roles:delete")
	b.Admin.Put("/admin/tenants/acme/grants/agents/ops", `{"scopes":["roles:read","roles:write"]}`).Expect(http.StatusCreated)
	return b, acme.As("agents")
}

// verify checks a token against a JWKS with a library that the bus does not use.
func verify(b *bustest.Bus, jwks *enginetest.Response, token string) (jwt.MapClaims, error) {
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(token, claims, func(parsed *jwt.Token) (any, error) {
		key := jwks.JSON(`keys.#(kid=="` + parsed.Header["kid"].(string) + `")`)
		x, _ := base64.RawURLEncoding.DecodeString(key.Get("x").Str)
		y, _ := base64.RawURLEncoding.DecodeString(key.Get("y").Str)
		return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, x, y))
	}, jwt.WithValidMethods([]string{"ES256"}), jwt.WithIssuer("bus"), jwt.WithAudience("ops"), jwt.WithExpirationRequired(), jwt.WithTimeFunc(b.Clock.Now))
	return claims, err
}

func jwks(b *bustest.Bus) *enginetest.Response {
	return b.Public.Get("/.well-known/jwks.json").Expect(http.StatusOK)
}

func TestResolve(t *testing.T) {
	b, agents := granted(t)
	keyed := agents.With("Idempotency-Key", "ignored")
	resolved := keyed.Post("/resolve", `{"target":"ops","scopes":["roles:read"]}`).Expect(http.StatusOK)
	assert.Equal(t, "http://ops.invalid", resolved.Text("baseUrl"))
	assert.Equal(t, "no-store", resolved.Header.Get("Cache-Control"))

	claims, err := verify(b, jwks(b), resolved.Text("token"))
	require.NoError(t, err)
	assert.Equal(t, []any{"agents", "ops", "acme", []any{"roles:read"}}, []any{claims["sub"], claims["aud"], claims["tenant"], claims["scopes"]})
	assert.NotEmpty(t, claims["jti"])
	assert.EqualValues(t, resolved.JSON("expiresAt").Time().Unix(), claims["exp"])
	assert.EqualValues(t, 300, claims["exp"].(float64)-claims["iat"].(float64))
	assert.JSONEq(t, `["kty","crv","x","y","kid","alg","use"]`, jwks(b).JSON("keys.0.@keys").Raw)

	assert.Equal(t, []string{"roles:read", "roles:write"}, keyed.Post("/resolve", `{"target":"ops"}`).Texts("scopes"))
	forbidden(agents.Post("/resolve", `{"target":"ops","scopes":["roles:read","roles:delete"]}`), "roles:delete")
	forbidden(agents.Post("/resolve", `{"target":"agents"}`), "no grant")
	forbidden(b.Acme.Post("/resolve", `{"target":"ops"}`), "engine's key")
	forbidden(b.NewTenant("other").As("agents").Post("/resolve", `{"target":"ops"}`), "no grant")
	missing(agents.Post("/resolve", `{"target":"nobody"}`), "nobody")

	b.Admin.Put("/admin/tenants/acme/grants/ops/agents", `{"scopes":[]}`).Expect(http.StatusCreated)
	assert.Equal(t, []string{"ops"}, agents.Get("/grants").Texts("#.target"))
	assert.Len(t, b.Acme.Get("/grants").Rows(), 2)
	b.Admin.Delete("/admin/tenants/acme/grants/agents/ops", nil).Expect(http.StatusNoContent)
	forbidden(agents.Post("/resolve", `{"target":"ops"}`))
	b.AssertHidden(resolved.Text("token"))
}

func TestAKeyIsPublishedBeforeItSignsAndForADayAfter(t *testing.T) {
	b, agents := granted(t)
	token := func() string { return agents.Post("/resolve", `{"target":"ops"}`).Expect(http.StatusOK).Text("token") }
	verifies := func(cached *enginetest.Response, token string) bool {
		_, err := verify(b, cached, token)
		return err == nil
	}
	rotate := func(body any) []string {
		return b.Admin.Post("/admin/signing-keys/rotate", body).Expect(http.StatusOK).Texts("#.status")
	}
	cached, old := jwks(b), token()

	assert.Equal(t, []string{"next", "active", "retired"}, rotate(nil))
	assert.True(t, verifies(cached, token()), "the new signer was in the cached JWKS")
	assert.True(t, verifies(jwks(b), old))

	assert.Equal(t, []string{"next", "next", "active", "retired"}, rotate(nil), "a key that is too new waits")
	assert.True(t, verifies(cached, token()))
	b.Clock.Advance(time.Minute)
	assert.Equal(t, []string{"next", "active", "retired", "retired"}, b.Admin.Get("/admin/signing-keys").Texts("#.status"))
	assert.False(t, verifies(cached, token()))
	assert.True(t, verifies(jwks(b), token()))

	b.Clock.Advance(23 * time.Hour)
	assert.Len(t, jwks(b).Texts("keys"), 4)
	b.Clock.Advance(time.Hour)
	assert.Len(t, jwks(b).Texts("keys"), 2)

	leaked := token()
	assert.Equal(t, []string{"next", "active"}, rotate(`{"revokePrevious":true}`))
	assert.False(t, verifies(jwks(b), leaked))
	assert.True(t, verifies(jwks(b), token()))
}
