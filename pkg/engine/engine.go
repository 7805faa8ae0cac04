// Package engine turns typed operations into a service that keeps the v1 contract: authentication, request ids,
// actors, limits, idempotency, errors, logs, metrics, OpenAPI, MCP and graceful shutdown.
//
// An engine describes itself in a Spec, calls Open, says how its keys are looked up, registers its routes with
// Handle and its background work with Go, and then serves. Main does the rest of a binary.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/sender"
	"github.com/nicetry/engines/pkg/worker"
)

// Version is set when a binary is built.
var Version = "dev"

// Spec is what one engine is, and where it differs from the others.
type Spec struct {
	Name      string // Such as "bus". It is also the Postgres schema and the prefix of the metrics.
	Summary   string // One sentence, for OpenAPI and --help.
	Manual    string // Markdown for `help` and /llms.txt. A route reference is appended.
	BodyLimit int64

	Migrations []pg.Migrations
	Sealed     []secret.Column
	// SessionSettings are Postgres parameters for all of the engine's connections.
	SessionSettings map[string]string
	// Constraints says what a caller is told when a write violates the constraint of that name.
	Constraints map[string]error

	// BodyActor lets a write's body carry "actor" in place of X-Actor.
	BodyActor bool
	// OldAdminHeader is a deprecated second name of the admin key's header.
	OldAdminHeader string
	// Tenantless also serves MCP at /mcp, where `api` calls the routes that have a Tenantless form.
	Tenantless bool
	// BusTokens documents that routes with a Scope accept the bus's JWT. Credentials.Token checks it.
	BusTokens bool
}

func (s Spec) migrations() []pg.Migrations {
	return slices.Concat([]pg.Migrations{idempotency.Migrations}, s.Migrations)
}

func (s Spec) sealed() []secret.Column {
	return slices.Concat([]secret.Column{idempotency.Sealed}, s.Sealed)
}

// Options is what a program that embeds an engine, or a test, may replace. The zero value is production.
type Options struct {
	Log *slog.Logger
	// Now is the clock of all that the engine stores and schedules.
	Now func() time.Time
	// Poll is how often background work looks for what no signal announced.
	Poll time.Duration
	// AttemptTimeout bounds one delivery attempt.
	AttemptTimeout time.Duration
}

const (
	defaultPoll = 500 * time.Millisecond
	// sweepPolls is how many polls lie between two clean-ups.
	sweepPolls = 120
	// drainTimeout and then one delivery attempt fit in the 30 s that orchestrators allow a stopping process.
	drainTimeout = 15 * time.Second
)

// Engine is a service being assembled, and then running.
type Engine struct {
	Options // With every default filled in.
	DB      *pg.DB
	Keyring *secret.Keyring
	Metrics *prometheus.Registry
	// Idempotency is exposed so that deleting a tenant can forget its records.
	Idempotency *idempotency.Store

	// Credentials must be set before serving.
	Credentials Credentials
	// StrictActor refuses a write whose X-Actor is missing or malformed.
	StrictActor bool

	spec      Spec
	config    Config
	router    *echo.Echo
	api       *huma.OpenAPI
	scopes    []string
	limits    rateLimits
	durations *prometheus.HistogramVec
	workers   []func(context.Context)
}

// Open connects to the database, migrates it, and checks that the keyring opens what is stored.
func Open(ctx context.Context, spec Spec, config Config, options Options) (*Engine, error) {
	db, err := pg.Open(ctx, config.DatabaseURL, spec.Name, spec.SessionSettings)
	if err != nil {
		return nil, err
	}
	if err = db.Migrate(ctx, spec.migrations()...); err == nil {
		err = config.Keyring.Check(ctx, db, spec.sealed())
	}
	if err != nil {
		db.Close()
		return nil, err
	}

	e := &Engine{
		Options: options.orDefaults(config), DB: db, Keyring: &config.Keyring,
		spec: spec, config: config, api: newDocument(spec), limits: newRateLimits(config),
	}
	e.Idempotency = idempotency.New(db, e.Keyring, e.Now)
	e.Go(db.Watch)
	e.Sweep("idempotency records", e.Idempotency.Sweep)
	e.setUpMetrics()
	e.setUpRouter()
	e.addStandardRoutes()
	e.addMCP()
	return e, nil
}

func (o Options) orDefaults(config Config) Options {
	if o.Log == nil {
		o.Log = slog.New(slog.NewJSONHandler(os.Stdout, &slog.HandlerOptions{Level: config.LogLevel}))
	}
	clock := o.Now
	if clock == nil {
		clock = time.Now
	}
	// Postgres keeps microseconds, so a time that is answered equals the one that is read back.
	o.Now = func() time.Time { return clock().UTC().Truncate(time.Microsecond) }
	o.Poll = cmp.Or(o.Poll, defaultPoll)
	o.AttemptTimeout = cmp.Or(o.AttemptTimeout, sender.Timeout)
	return o
}

// Go adds background work. It starts with Serve, and its context ends once no request is left. Serve waits for
// it to return.
func (e *Engine) Go(work func(ctx context.Context)) { e.workers = append(e.workers, work) }

// Sweep adds a clean-up that runs at the start and then once a minute, on every replica.
func (e *Engine) Sweep(name string, step func(ctx context.Context) error) {
	e.Go(func(ctx context.Context) { worker.Loop(ctx, e.Log, name, sweepPolls*e.Poll, nil, step) })
}

// Serve runs the engine until ctx ends. It then stops taking requests, finishes those in flight, lets the
// background work record its results, and closes the database.
func (e *Engine) Serve(ctx context.Context, listener net.Listener) error {
	defer e.DB.Close()

	var workers sync.WaitGroup
	defer workers.Wait()
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	for _, work := range e.workers {
		workers.Go(func() { work(working) })
	}

	server := &http.Server{
		Handler:           e.router,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      15 * time.Minute, // A large replay answers only when it is done.
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(e.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	e.Log.InfoContext(ctx, "serving", "engine", e.spec.Name, "version", Version, "address", listener.Addr().String())

	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(working, drainTimeout)
	defer cancel()
	if server.Shutdown(draining) != nil {
		e.Log.WarnContext(ctx, "closing the connections of requests that did not finish in time")
		return server.Close()
	}
	return nil
}
