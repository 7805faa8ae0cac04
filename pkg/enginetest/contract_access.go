package enginetest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
)

func (c Contract) credentials(t *testing.T) {
	const nextAdminKey = "the-next-admin-key-0123456789"
	f := c.start(t, Env{"ADMIN_API_KEY": nextAdminKey + ", " + AdminKey})
	otherKey := c.NewTenant(f.Service, "other")
	f.add("private")

	assert.Empty(t, f.Tenant("other", otherKey).All(c.Collection))
	f.Tenant("nobody", "wrong").Get(c.Collection).Refused(http.StatusUnauthorized, apierr.CodeUnauthorized)
	f.Tenant("nobody", f.key).Get(c.Collection).Expect(c.MissingTenant)
	f.Public.With(auth.HeaderAdminKey, nextAdminKey).Get("/metrics").Expect(http.StatusOK)
	f.AssertHidden(f.key, otherKey, AdminKey, nextAdminKey, EncryptionKey)
}

// accessMatrix takes its routes from the OpenAPI document, so that a new one cannot escape it.
func (c Contract) accessMatrix(t *testing.T) {
	f := c.start(t, nil)
	otherKey := c.NewTenant(f.Service, "other")
	before := f.Dump()

	for _, operation := range f.Operations() {
		path := operation.FillPath("acme", operation.Example)
		refused := func(status int, client Client) {
			t.Helper()
			client.Do(operation.Method, path, nil).Expect(status)
		}
		switch {
		case strings.HasPrefix(operation.Path, "/{tenant}"):
			refused(http.StatusUnauthorized, f.Public)
			refused(http.StatusUnauthorized, f.Admin)
			refused(http.StatusUnauthorized, f.Public.With(auth.HeaderEngineKey, AdminKey))
			refused(http.StatusUnauthorized, f.Public.With("Authorization", "Bearer "+f.key))
			refused(http.StatusForbidden, f.Public.With(auth.HeaderEngineKey, otherKey))
		case operation.Spec.Get("security.0.adminKey").Exists():
			refused(http.StatusUnauthorized, f.Public)
			refused(http.StatusUnauthorized, f.Public.With(auth.HeaderEngineKey, f.key))
			refused(http.StatusUnauthorized, f.Public.With(auth.HeaderAdminKey, f.key))
			refused(http.StatusUnauthorized, f.Public.With(auth.HeaderAdminKey, AdminKey+"x"))
		default:
			assert.Equal(t, http.MethodGet, operation.Method, "%s is public", operation.Path)
			f.Public.Get(path).Expect(http.StatusOK)
		}
	}
	assert.Equal(t, before, f.Dump(), "a refusal writes nothing")
}

func (c Contract) rateLimits(t *testing.T) {
	unlimited := c.start(t, nil)
	otherKey := c.NewTenant(unlimited.Service, "other")
	limited := unlimited.Replica(Env{
		"RATE_LIMIT_KEY": "5", "RATE_LIMIT_IP": "3", "RATE_LIMIT_ADMIN": "4", "TRUSTED_PROXIES": "10.9.9.0/24",
	})
	// The window slides, so a minute that ends during the test may let one request more through.
	exhaust := func(client Client, path string, limit, status int) {
		t.Helper()
		for range limit {
			client.Get(path).Expect(status)
		}
		client.Get(path)
		refused := client.Get(path).Refused(http.StatusTooManyRequests, apierr.CodeRateLimited)
		assert.NotEmpty(t, refused.Header.Get("Retry-After"))
	}

	exhaust(limited.Tenant("acme", "wrong"), c.Collection, 3, http.StatusUnauthorized)
	limited.Public.With("X-Forwarded-For", "192.0.2.7").Get("/").Refused(http.StatusTooManyRequests, apierr.CodeRateLimited)
	limited.Public.Get("/health").Expect(http.StatusOK)
	exhaust(limited.Tenant("acme", unlimited.key), c.Collection, 5, http.StatusOK)
	exhaust(limited.Tenant("other", otherKey).OverMCP(), c.Collection, 5, http.StatusOK)
	exhaust(limited.Admin, "/metrics", 4, http.StatusOK)

	proxied := unlimited.Replica(Env{"RATE_LIMIT_IP": "3", "TRUSTED_PROXIES": "127.0.0.1"})
	exhaust(proxied.Public.With("X-Forwarded-For", "192.0.2.7"), "/", 3, http.StatusOK)
	proxied.Public.With("X-Forwarded-For", "192.0.2.8").Get("/").Expect(http.StatusOK)
}
