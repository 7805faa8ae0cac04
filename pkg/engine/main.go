package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/caarlos0/env/v11"

	"github.com/nicetry/engines/pkg/pg"
)

// Program is an engine as a command.
type Program[S Settings] struct {
	Spec Spec
	Open func(context.Context, S, Options) (*Engine, error)
}

// Main is the whole main function of an engine's binary.
func (p Program[S]) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	go tendMemory(ctx)
	if err := p.Run(ctx, os.Args[1:], env.ToMap(os.Environ()), os.Stdout); err != nil {
		fmt.Fprintf(os.Stderr, "%s-engine: %v\n", p.Spec.Name, err)
		os.Exit(1)
	}
}

const usage = `%[1]s-engine: %[2]s

Usage:
  %[1]s-engine                  migrate the database, then serve
  %[1]s-engine reseal           seal every stored secret again with the first ENCRYPTION_KEY
  %[1]s-engine healthcheck      exit 0 if the engine on HOST and PORT is healthy
  %[1]s-engine force-migration <series> <version>
                              record where an interrupted migration left the schema
  %[1]s-engine --version

Settings, from the environment:
`

// Run is Main with the process's surroundings as arguments.
func (p Program[S]) Run(ctx context.Context, args []string, variables map[string]string, out io.Writer) error {
	command, operands := "serve", []string(nil)
	if len(args) > 0 {
		command, operands = args[0], args[1:]
	}
	switch command {
	case "--help", "-h", "help":
		fmt.Fprintf(out, usage, p.Spec.Name, p.Spec.Summary)
		describeSettings[S](out)
		return nil
	case "--version", "version":
		fmt.Fprintf(out, "%s-engine %s\n", p.Spec.Name, Version)
		return nil
	}

	commands := map[string]struct {
		operands int
		run      func(S) error
	}{
		"serve":           {0, func(s S) error { return p.serve(ctx, s) }},
		"reseal":          {0, func(s S) error { return p.reseal(ctx, s.Common(), out) }},
		"healthcheck":     {0, func(s S) error { return checkHealth(ctx, s.Common()) }},
		"force-migration": {2, func(s S) error { return p.forceMigration(ctx, s.Common(), operands[0], operands[1]) }},
	}
	chosen, ok := commands[command]
	if !ok || len(operands) != chosen.operands {
		return fmt.Errorf("unknown arguments %q; --help lists the commands", args)
	}
	settings, err := ParseConfig[S](variables)
	if err != nil {
		return err
	}
	return chosen.run(settings)
}

func (p Program[S]) serve(ctx context.Context, settings S) error {
	e, err := p.Open(ctx, settings, Options{})
	if err != nil {
		return err
	}
	config := settings.Common()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))))
	if err != nil {
		e.DB.Close()
		return fmt.Errorf("HOST and PORT: %w", err)
	}
	return e.Serve(ctx, listener)
}

func (p Program[S]) reseal(ctx context.Context, config Config, out io.Writer) error {
	db, err := pg.Open(ctx, config.DatabaseURL, p.Spec.Name, nil)
	if err != nil {
		return err
	}
	defer db.Close()
	count, err := config.Keyring.Reseal(ctx, db, p.Spec.sealed())
	fmt.Fprintf(out, "resealed %d values\n", count)
	return err
}

func (p Program[S]) forceMigration(ctx context.Context, config Config, name, versionText string) error {
	series := p.Spec.migrations()
	index := slices.IndexFunc(series, func(m pg.Migrations) bool { return m.Name == name })
	version, err := strconv.Atoi(versionText)
	if index < 0 || err != nil || version < 0 {
		return errors.New("force-migration takes the series and the version that the failed start named")
	}
	db, err := pg.Open(ctx, config.DatabaseURL, p.Spec.Name, nil)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.ForceMigration(series[index], version)
}

// checkHealth lets a container check itself without a shell or curl.
func checkHealth(ctx context.Context, config Config) error {
	ctx, cancel := context.WithTimeout(ctx, 2*healthTimeout)
	defer cancel()
	address := net.JoinHostPort(cmp.Or(config.Host, "127.0.0.1"), strconv.Itoa(int(config.Port)))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+healthPath, nil)
	if err != nil {
		return err
	}
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", healthPath, response.Status)
	}
	return nil
}
