// Package postgres runs a private Postgres for development, tests and benchmarks. The server speaks
// UTF-8, listens on loopback only, asks for a generated password, and can be stopped, crashed and
// started again at the same URL. It comes from the installed binaries, or else from a download, and
// works for root too.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/deploy/stack/process"
)

const superuser = "postgres"

// Options says where a server keeps its data and how it is tuned.
type Options struct {
	// Dir keeps the data and the password between runs. Without it the server is a throwaway: it
	// lives in a temporary directory that Close removes.
	Dir string
	// Settings are Postgres parameters, such as "max_connections=500".
	Settings []string
}

// Server is a private Postgres. Its methods must not be called concurrently.
type Server struct {
	dir       string
	throwaway bool
	settings  []string
	binaries  string
	owner     *syscall.Credential // Whom the server runs as, or nil for the current user.
	password  string
	port      int
	process   *process.Process
}

// Start creates the cluster if it does not exist, and returns once it accepts connections.
func Start(ctx context.Context, opts Options) (*Server, error) {
	return start(ctx, opts, defaultSource())
}

func start(ctx context.Context, opts Options, from source) (_ *Server, err error) {
	s := &Server{throwaway: opts.Dir == "", settings: opts.Settings}
	if s.throwaway {
		s.dir, err = os.MkdirTemp("", "nicetry-postgres-")
	} else {
		s.dir, err = filepath.Abs(opts.Dir)
	}
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx, from); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare Postgres: %w", err), s.Close())
	}
	if err := s.Restart(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) prepare(ctx context.Context, from source) (err error) {
	if s.owner, err = unprivilegedOwner(); err != nil {
		return err
	}
	if s.port, err = process.FreePort(); err != nil {
		return err
	}
	version, err := os.ReadFile(s.path("data", "PG_VERSION"))
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	}
	if s.binaries, err = from.binaries(ctx, strings.TrimSpace(string(version))); err != nil {
		return err
	}
	if isNew {
		return s.createCluster(ctx)
	}
	password, err := os.ReadFile(s.path("password"))
	s.password = string(password)
	return err
}

// createCluster builds the data directory under another name and renames it, so that an
// interrupted first run is not mistaken for a cluster.
func (s *Server) createCluster(ctx context.Context) error {
	s.password = rand.Text()
	passwordFile, draft := s.path("password"), s.path("data.new")
	if err := errors.Join(os.MkdirAll(s.dir, 0o700), os.RemoveAll(draft)); err != nil {
		return err
	}
	if err := os.WriteFile(passwordFile, []byte(s.password), 0o600); err != nil {
		return err
	}
	if s.owner != nil {
		uid, gid := int(s.owner.Uid), int(s.owner.Gid)
		if err := errors.Join(os.Chown(s.dir, uid, gid), os.Chown(passwordFile, uid, gid)); err != nil {
			return err
		}
	}
	locale := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		locale = "en_US.UTF-8"
	}
	args := []string{
		"--pgdata", draft, "--username", superuser, "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", locale,
	}
	if s.throwaway {
		args = append(args, "--no-sync")
	}
	// initdb runs to its end even when ctx does not: killed, it would leave a backend writing.
	if output, err := s.command("initdb", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", errors.Join(err, ctx.Err()), output)
	}
	return os.Rename(draft, s.path("data"))
}

// Restart brings the server up at the same URL, stopping it first if it runs.
func (s *Server) Restart(ctx context.Context) (err error) {
	if err := s.Stop(); err != nil {
		return err
	}
	args := []string{"-D", s.path("data"), "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", ""}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	s.process, err = process.Start(ctx, s.command("postgres", args...), s.path("postgres.log"),
		func(ctx context.Context) error { return s.Exec(ctx, "SELECT 1") })
	return err
}

// Stop disconnects the clients and shuts the server down cleanly.
func (s *Server) Stop() error { return s.end(syscall.SIGINT) }

// Crash ends every process of the server at once, with nothing flushed. The next Restart recovers
// from the write-ahead log.
func (s *Server) Crash() error { return s.end(syscall.SIGQUIT) }

func (s *Server) end(signal syscall.Signal) error {
	running := s.process
	if running == nil {
		return nil
	}
	s.process = nil
	return running.Stop(signal)
}

// Close stops the server, and removes the data of a throwaway.
func (s *Server) Close() error {
	if s.throwaway {
		return errors.Join(s.Crash(), os.RemoveAll(s.dir))
	}
	return s.Stop()
}

// URL connects to a database as the superuser. The database "postgres" always exists.
func (s *Server) URL(database string) string {
	u := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, s.password),
		Host:     process.Loopback(s.port),
		Path:     database,
		RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Exec runs one statement in the database "postgres".
func (s *Server) Exec(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

// PID is the process id of the running server, the parent of its backends.
func (s *Server) PID() int { return s.process.PID() }

func (s *Server) path(parts ...string) string {
	return filepath.Join(s.dir, filepath.Join(parts...))
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.binaries, program), args...)
	cmd.Dir = "/"
	// The caller's PG* variables describe some other server. On macOS, Postgres needs LC_ALL to start.
	cmd.Env = []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	if s.owner != nil && hiddenFromOthers(s.dir) {
		allowPassage(cmd.SysProcAttr)
	}
	return cmd
}
