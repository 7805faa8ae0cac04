package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/swaggest/swgui/v5emb"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/mcp"
)

const (
	healthPath  = "/health"
	metricsPath = "/metrics"
	docsPath    = "/docs"
	openAPIPath = "/openapi.json"
	manualPath  = "/llms.txt"

	standardTag   = "Engine"
	healthTimeout = 1500 * time.Millisecond
)

// Health is the answer of /health.
type Health struct {
	Status  string `json:"status" enum:"ok,unavailable"`
	Engine  string `json:"engine"`
	Version string `json:"version"`
	DB      string `json:"db" enum:"ok,unavailable"`
}

// EntryPoints is the answer of /.
type EntryPoints struct {
	Engine   string   `json:"engine"`
	Version  string   `json:"version"`
	Contract string   `json:"contract"`
	Health   string   `json:"health"`
	OpenAPI  string   `json:"openapi"`
	Docs     string   `json:"docs"`
	Manual   string   `json:"llms"`
	MCP      string   `json:"mcp"`
	Scopes   []string `json:"scopes" doc:"What the engine can be registered with in the bus."`
}

func (e *Engine) addStandardRoutes() {
	Handle(e, Route{
		ID: "getEntryPoints", Method: http.MethodGet, Path: "/", Tag: standardTag,
		Doc: "Show the engine's entry points and scopes.",
	}, e.entryPoints)
	Handle(e, Route{
		ID: "getHealth", Method: http.MethodGet, Path: healthPath, Tag: standardTag,
		AltStatus: http.StatusServiceUnavailable, Unlimited: true,
		Doc: "Check the engine and its database. It is 503 while the database does not answer.",
	}, e.health)

	// Both texts are made on first use, when every route is registered.
	document, manual := sync.OnceValues(func() ([]byte, error) { return json.Marshal(e.api) }), sync.OnceValue(e.manual)
	text := &huma.Schema{Type: huma.TypeString}

	e.documentUntyped(Route{
		ID: "getOpenAPI", Method: http.MethodGet, Path: openAPIPath, Tag: standardTag, Doc: "Get this OpenAPI document.",
	}, echo.MIMEApplicationJSON, &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true})
	e.router.GET(openAPIPath, gated(e.limitAnonymous, func(c echo.Context) error {
		body, err := document()
		if err != nil {
			return err
		}
		return c.JSONBlob(http.StatusOK, body)
	}))

	e.documentUntyped(Route{
		ID: "getManual", Method: http.MethodGet, Path: manualPath, Tag: standardTag,
		Doc: "Get the manual and a reference of every route.",
	}, echo.MIMETextPlain, text)
	e.router.GET(manualPath, gated(e.limitAnonymous, func(c echo.Context) error { return c.String(http.StatusOK, manual()) }))

	docs := gated(e.limitAnonymous, echo.WrapHandler(v5emb.New(e.api.Info.Title, openAPIPath, docsPath)))
	e.router.GET(docsPath, docs)
	e.router.GET(docsPath+"/*", docs)

	e.documentUntyped(Route{
		ID: "getMetrics", Method: http.MethodGet, Path: metricsPath, Tag: standardTag,
		Doc: "Get the Prometheus metrics. The admin key may also be sent as a Bearer token.",
	}, echo.MIMETextPlain, text)
	// A scrape during a database outage still gets the metrics that live in the process.
	e.router.GET(metricsPath, gated(e.admitScraper, echo.WrapHandler(promhttp.HandlerFor(e.Metrics, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(e.Log.Handler(), slog.LevelWarn),
	}))))
}

func gated(admit gate, handler echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := admit(c); err != nil {
			return err
		}
		return handler(c)
	}
}

func (e *Engine) admitScraper(c echo.Context) error {
	return e.admitAdminKey(c, cmp.Or(c.Request().Header.Get(auth.HeaderAdminKey), bearerToken(c.Request())))
}

func (e *Engine) manual() string { return e.spec.Manual + "\n" + mcp.Reference(e.api) }

func (e *Engine) entryPoints(context.Context, *None) (EntryPoints, error) {
	return EntryPoints{
		Engine: e.spec.Name, Version: Version, Contract: "v1",
		Health: healthPath, OpenAPI: openAPIPath, Docs: docsPath, Manual: manualPath, MCP: mcpPath,
		Scopes: slices.Sorted(slices.Values(e.scopes)),
	}, nil
}

func (e *Engine) health(ctx context.Context, _ *None) (Reply[Health], error) {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	status, state := http.StatusOK, "ok"
	if e.DB.Ping(ctx) != nil {
		status, state = http.StatusServiceUnavailable, "unavailable"
	}
	return Reply[Health]{Status: status, Body: Health{Status: state, Engine: e.spec.Name, Version: Version, DB: state}}, nil
}
