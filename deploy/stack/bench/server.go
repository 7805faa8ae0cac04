package bench

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nicetry/engines/deploy/stack/launch"
	"github.com/nicetry/engines/deploy/stack/rest"
)

const tenantSlug = "acme"

// server is a process under measurement, with a database of its own.
type server struct {
	*launch.Engine

	database    string
	databaseURL string
	keep        bool        // Leaves the database for later runs to copy.
	tenant      rest.Client // Set once the tenant exists.
}

// setup is what a server starts from.
type setup struct {
	command, env []string
	template     string // A database to copy, instead of an empty one.
}

// withServer runs a server on a new database for as long as use takes.
func (s *session) withServer(ctx context.Context, how setup, use func(*server) error) error {
	s.databases++
	database := fmt.Sprint("run", s.databases)
	// A copy of the files leaves no pages and no log to be written during the run.
	create := "CREATE DATABASE " + database + " STRATEGY file_copy TEMPLATE " + cmp.Or(how.template, "template1")
	if err := s.postgres.Exec(ctx, create); err != nil {
		return err
	}
	spec := launch.Spec{
		Command:     how.command,
		DatabaseURL: s.postgres.URL(database),
		LogPath:     filepath.Join(s.logs, database+".log"),
		Env:         slices.Concat(how.env, s.Env),
	}
	engine, err := launch.Start(ctx, spec)
	if err != nil {
		return err
	}
	running := &server{Engine: engine, database: database, databaseURL: spec.DatabaseURL}
	err = use(running)
	if s.Hold != nil {
		s.hold(ctx, running, spec.LogPath)
	}
	if err := errors.Join(err, engine.Close(), os.Remove(spec.LogPath)); err != nil || running.keep {
		return err
	}
	return s.dropDatabase(ctx, database)
}

func (s *session) dropDatabase(ctx context.Context, name string) error {
	return s.postgres.Exec(ctx, "DROP DATABASE "+name+" WITH (FORCE)")
}

func (s *session) hold(ctx context.Context, running *server, logPath string) {
	s.printf("pid %d, log %s\npsql '%s'\ncurl -H '%s: %s' %s\nadmin key %s\nEnter goes on.\n", running.PID(), logPath,
		running.databaseURL, running.tenant.Header, running.tenant.Key, running.tenant.URL, running.Admin.Key)
	entered := make(chan bool, 1)
	go func() { entered <- bufio.NewScanner(s.Hold).Scan() }()
	select {
	case <-entered:
	case <-ctx.Done():
	}
}

func (s *session) binary(name string) []string { return []string{filepath.Join(s.Bin, name)} }
