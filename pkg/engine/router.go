package engine

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/idempotency"
)

func (e *Engine) setUpRouter() {
	e.router = echo.New()
	trust := []echo.TrustOption{echo.TrustLoopback(false), echo.TrustLinkLocal(false), echo.TrustPrivateNet(false)}
	for _, proxies := range e.config.TrustedProxies {
		trust = append(trust, echo.TrustIPRange(&net.IPNet{
			IP: proxies.Addr().AsSlice(), Mask: net.CIDRMask(proxies.Bits(), proxies.Addr().BitLen()),
		}))
	}
	e.router.IPExtractor = echo.ExtractIPFromXFFHeader(trust...)
	e.router.Pre(dropTrailingSlash)
	e.router.Use(e.observe, e.answerFailures, cleanPathParams)
}

func dropTrailingSlash(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if location := c.Request().URL; len(location.Path) > 1 && strings.HasSuffix(location.EscapedPath(), "/") {
			location.Path, location.RawPath = strings.TrimSuffix(location.Path, "/"), strings.TrimSuffix(location.RawPath, "/")
		}
		return next(c)
	}
}

// answerFailures renders a handler's error or panic. If part of a response has gone out it cuts the connection
// instead, so that the part is not taken for the whole.
func (e *Engine) answerFailures(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := recovering(next, c)
		if err == nil {
			return nil
		}
		response := e.render(c.Request().Context(), e.unrouted(c, err))
		if c.Response().Committed {
			panic(http.ErrAbortHandler)
		}
		write(c, response)
		return nil
	}
}

func recovering(handler echo.HandlerFunc, c echo.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return handler(c)
}

// cleanPathParams mends three habits of the router: a last parameter swallows slashes, an empty one matches, and
// parameters stay escaped if the path had an unusual escape.
func cleanPathParams(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		values := c.ParamValues()
		for i, name := range c.ParamNames() {
			if name == "*" {
				continue
			}
			if values[i] == "" || strings.Contains(values[i], "/") || name == tenantParam && auth.Reserved(values[i]) {
				return echo.ErrNotFound
			}
			if c.Request().URL.RawPath != "" {
				var err error
				if values[i], err = url.PathUnescape(values[i]); err != nil {
					return errors.Join(echo.ErrNotFound, err)
				}
			}
		}
		return next(c)
	}
}

var jsonContent = []string{echo.MIMEApplicationJSON}

// write has nobody to tell of a failure: it means that the caller has gone.
func write(c echo.Context, response idempotency.Response) {
	header := c.Response().Header()
	maps.Copy(header, response.Header)
	if len(response.Body) > 0 {
		header[echo.HeaderContentType] = jsonContent
		header[echo.HeaderContentLength] = []string{strconv.Itoa(len(response.Body))}
	}
	c.Response().WriteHeader(response.Status)
	_, _ = c.Response().Write(response.Body)
}
