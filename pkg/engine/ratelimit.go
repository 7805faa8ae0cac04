package engine

import (
	"net/http"
	"strconv"
	"time"

	"github.com/go-chi/httprate"
	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
)

// rateLimits count in this process alone. A nil one is off.
type rateLimits struct{ key, anonymous, admin *httprate.RateLimiter }

func newRateLimits(config Config) rateLimits {
	perMinute := func(limit uint32) *httprate.RateLimiter {
		if limit == 0 {
			return nil
		}
		return httprate.NewRateLimiter(int(limit), time.Minute)
	}
	return rateLimits{key: perMinute(config.RateLimitKey), anonymous: perMinute(config.RateLimitIP), admin: perMinute(config.RateLimitAdmin)}
}

func (e *Engine) limitPrincipal(c echo.Context, principal auth.Principal) error {
	return limit(c, e.limits.key, principal.Tenant+" "+principal.Engine, "this key")
}

// limitAnonymous counts only requests without a valid credential, so they cannot lock out a valid one beside them.
func (e *Engine) limitAnonymous(c echo.Context) error {
	if _, dispatched := dispatchedFor(c.Request().Context()); dispatched {
		return nil
	}
	return limit(c, e.limits.anonymous, addressOf(c), "an address without a valid key")
}

// limitAdmin counts wrong keys apart from right ones, for the same reason.
func (e *Engine) limitAdmin(c echo.Context, validKey bool) error {
	return limit(c, e.limits.admin, addressOf(c)+" "+strconv.FormatBool(validKey), "the admin routes")
}

func addressOf(c echo.Context) string { return httprate.CanonicalizeIP(c.RealIP()) }

// limit also sets Retry-After and the X-RateLimit headers.
func limit(c echo.Context, limiter *httprate.RateLimiter, key, whom string) error {
	if limiter == nil || !limiter.OnLimit(c.Response(), c.Request(), key) {
		return nil
	}
	return apierr.New(http.StatusTooManyRequests, apierr.CodeRateLimited,
		"past the limit of %s requests a minute for %s; wait as Retry-After says", c.Response().Header().Get("X-RateLimit-Limit"), whom)
}
