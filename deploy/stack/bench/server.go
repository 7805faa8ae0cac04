package bench

import (
	"bufio"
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

	databaseURL string
	tenant      rest.Client // Set once the tenant exists.
}

// withServer runs a command on a new database for as long as use takes.
func (s *session) withServer(ctx context.Context, command, env []string, use func(*server) error) error {
	s.databases++
	database := fmt.Sprint("run", s.databases)
	if err := s.postgres.Exec(ctx, "CREATE DATABASE "+database); err != nil {
		return err
	}
	spec := launch.Spec{
		Command:     command,
		DatabaseURL: s.postgres.URL(database),
		LogPath:     filepath.Join(s.logs, database+".log"),
		Env:         slices.Concat(env, s.Env),
	}
	engine, err := launch.Start(ctx, spec)
	if err != nil {
		return err
	}
	running := &server{Engine: engine, databaseURL: spec.DatabaseURL}
	err = use(running)
	if s.Hold != nil {
		s.hold(ctx, running, spec.LogPath)
	}
	if err := errors.Join(err, engine.Close()); err != nil {
		return err
	}
	// Dropping also forces a checkpoint, so the next run inherits no unwritten pages.
	return errors.Join(s.postgres.Exec(ctx, "DROP DATABASE "+database+" WITH (FORCE)"), os.Remove(spec.LogPath))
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
