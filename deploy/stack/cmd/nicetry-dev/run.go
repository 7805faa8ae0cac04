package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/nicetry/engines/deploy/stack/postgres"
	"github.com/nicetry/engines/deploy/stack/process"
	"github.com/nicetry/engines/pkg/engine"
	bus "github.com/nicetry/engines/services/bus-engine"
	hub "github.com/nicetry/engines/services/hub-engine"
)

// stack is the parts that are running.
type stack struct {
	dir     string
	secrets *secrets
	stops   []func() error // In the order of starting.
	quit    context.CancelFunc

	busURL, hubURL, consumerURL string
}

// run starts everything, and stops it in the reverse order when ctx ends or a part fails.
func run(ctx context.Context, opts options, out io.Writer) (err error) {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	s := &stack{dir: opts.dir, quit: quit}
	defer func() {
		for _, stop := range slices.Backward(s.stops) {
			err = errors.Join(err, stop())
		}
	}()
	if err := s.start(ctx, opts, out); err != nil && ctx.Err() == nil {
		return err
	}
	<-ctx.Done()
	fmt.Fprintln(out, "\nStopping.")
	return nil
}

func (s *stack) start(ctx context.Context, opts options, out io.Writer) (err error) {
	// The ports come first: one that is taken is the likeliest failure, and it should be quick.
	busListener, err := s.listen("bus", opts.busPort, &s.busURL)
	if err != nil {
		return err
	}
	hubListener, err := s.listen("hub", opts.hubPort, &s.hubURL)
	if err != nil {
		return err
	}
	consumerListener, err := s.listen("consumer", opts.consumerPort, &s.consumerURL)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return err
	}
	if s.secrets, err = loadSecrets(s.dir); err != nil {
		return err
	}
	database, err := postgres.Start(ctx, postgres.Options{Dir: filepath.Join(s.dir, "postgres")})
	if err != nil {
		return err
	}
	s.stops = append(s.stops, database.Close)
	env := map[string]string{
		"DATABASE_URL":   database.URL("postgres"),
		"ADMIN_API_KEY":  s.secrets.AdminKey,
		"ENCRYPTION_KEY": s.secrets.EncryptionKey,
		"BUS_URL":        s.busURL,
	}

	// The consumer is ready before the bus and outlasts it, so that no delivery fails for want of it.
	ready := make(chan struct{})
	s.serve(ctx, func(ctx context.Context) error { return s.consume(ctx, consumerListener, ready, out) })
	if err := startEngine(ctx, s, "bus", bus.Open, env, busListener); err != nil {
		return err
	}
	if err := startEngine(ctx, s, "hub", hub.Open, env, hubListener); err != nil {
		return err
	}
	if err := s.provisionBus(ctx); err != nil {
		return err
	}
	board, err := s.provisionHub(ctx)
	if err != nil {
		return err
	}
	defer close(ready)
	return s.greet(out, env["DATABASE_URL"], board)
}

func (s *stack) listen(part string, port int, url *string) (net.Listener, error) {
	listener, err := net.Listen("tcp", process.Loopback(port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port with -%s-port, as in: make dev ARGS='-%[2]s-port 9000'", err, part)
	}
	*url = "http://" + listener.Addr().String()
	s.stops = append(s.stops, func() error {
		_ = listener.Close() // Its server has closed it already, if it got one.
		return nil
	})
	return listener, nil
}

// serve runs a part until its turn to stop comes. If it ends sooner, the others are stopped too.
func (s *stack) serve(ctx context.Context, part func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	go func() {
		ended <- part(ctx)
		s.quit()
	}()
	s.stops = append(s.stops, func() error {
		cancel()
		return <-ended
	})
}

type opener[S engine.Settings] func(context.Context, S, engine.Options) (*engine.Engine, error)

// startEngine serves an engine in this process, with its log in the folder.
func startEngine[S engine.Settings](ctx context.Context, s *stack, name string, open opener[S], env map[string]string, listener net.Listener) error {
	settings, err := engine.ParseConfig[S](env)
	if err != nil {
		return fmt.Errorf("%s: %w", s.secrets.path, err)
	}
	log, err := os.OpenFile(filepath.Join(s.dir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	s.stops = append(s.stops, log.Close)
	opened, err := open(ctx, settings, engine.Options{Log: slog.New(slog.NewJSONHandler(log, nil))})
	if err != nil {
		return fmt.Errorf("start the %s: %w (deleting %s starts afresh)", name, err, s.dir)
	}
	s.serve(ctx, func(ctx context.Context) error { return opened.Serve(ctx, listener) })
	return nil
}
