package engine

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/nicetry/engines/pkg/auth"
)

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

// Gauge reports one value to a scrape. Its name is prefixed with the engine's.
type Gauge func(name, help string, value float64, labels prometheus.Labels)

const scrapeTimeout = 5 * time.Second

// Scrape adds gauges that are read from the database at each scrape, and so are the same on every replica. If read
// fails they are left out.
func (e *Engine) Scrape(read func(ctx context.Context, gauge Gauge) error) {
	e.Metrics.MustRegister(scraper(func(out chan<- prometheus.Metric) {
		ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
		defer cancel()
		if err := read(ctx, func(name, help string, value float64, labels prometheus.Labels) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc(e.spec.Name+"_"+name, help, nil, labels), prometheus.GaugeValue, value)
		}); err != nil {
			e.Log.WarnContext(ctx, "reading metrics failed", "error", err)
		}
	}))
}

// scraper describes nothing beforehand, where a prometheus.CollectorFunc would query the database to do so.
type scraper func(chan<- prometheus.Metric)

func (scraper) Describe(chan<- *prometheus.Desc)       {}
func (s scraper) Collect(out chan<- prometheus.Metric) { s(out) }
