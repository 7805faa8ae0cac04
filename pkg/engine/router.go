package engine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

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

func (e *Engine) setUpMetrics() {
	e.Metrics = prometheus.NewRegistry()
	e.durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: e.spec.Name, Name: "http_request_duration_seconds",
		Help: "Time to answer a request, by route and status.", Buckets: LatencyBuckets,
	}, []string{"route", "status"})
	e.Metrics.MustRegister(e.durations, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

// LatencyBuckets suit anything from a cached read to an attempt that times out.
var LatencyBuckets = []float64{0.001, 0.005, 0.025, 0.1, 0.5, 2, 10}

func dropTrailingSlash(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if location := c.Request().URL; len(location.Path) > 1 && strings.HasSuffix(location.EscapedPath(), "/") {
			location.Path, location.RawPath = strings.TrimSuffix(location.Path, "/"), strings.TrimSuffix(location.RawPath, "/")
		}
		return next(c)
	}
}

// observe gives the request its id and its caller, and afterwards logs and measures it.
func (e *Engine) observe(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		started, request := time.Now(), c.Request()
		caller := &auth.Caller{RequestID: request.Header.Get(auth.HeaderRequestID)}
		if !auth.ValidRequestID(caller.RequestID) {
			caller.RequestID = rand.Text()
		}
		c.Response().Header()[auth.HeaderRequestID] = []string{caller.RequestID}
		ctx := auth.With(request.Context(), caller)
		c.SetRequest(request.WithContext(ctx))

		err := next(c)

		took, status, route := time.Since(started), c.Response().Status, "unknown"
		// Only a route's own pattern is a label, or callers could make up series without end.
		if c.Path() != "" && status != http.StatusMethodNotAllowed && standardMethod(request.Method) {
			route = request.Method + " " + c.Path()
		}
		e.durations.WithLabelValues(route, strconv.Itoa(status)).Observe(took.Seconds())
		level := slog.LevelInfo
		if c.Path() == healthPath && status == http.StatusOK {
			level = slog.LevelDebug
		}
		// The query is left out, since people search by phone and email.
		e.Log.LogAttrs(ctx, level, "request",
			slog.String("requestId", caller.RequestID), slog.String("method", request.Method), slog.String("path", request.URL.Path),
			slog.Int("status", status), slog.Int64("micros", took.Microseconds()), slog.String("actor", caller.Actor))
		return err
	}
}

func standardMethod(method string) bool {
	switch method {
	case http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return true
	}
	return false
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
