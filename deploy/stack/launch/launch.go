// Package launch runs an engine's binary, or anything configured like one, as a separate process on
// loopback with secrets of its own, for the benchmarks, the chaos run and the end-to-end tests.
package launch

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"os/exec"
	"slices"
	"strconv"
	"syscall"

	"github.com/nicetry/engines/deploy/stack/process"
	"github.com/nicetry/engines/deploy/stack/rest"
)

// Spec says what to run. The process sees none of the caller's environment.
type Spec struct {
	Command     []string
	DatabaseURL string
	LogPath     string
	Env         []string // Further variables, as NAME=value.
}

// Engine is a running server that answers /health. Its rate limits are off.
type Engine struct {
	*process.Process

	URL   string
	Admin rest.Client
	spec  Spec
}

// Start runs the command and returns once it is healthy.
func Start(ctx context.Context, spec Spec) (*Engine, error) {
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	url := "http://" + process.Loopback(port)
	e := &Engine{URL: url, Admin: rest.Admin(url, rand.Text()), spec: spec}
	e.spec.Env = slices.Concat([]string{
		"HOST=127.0.0.1",
		"PORT=" + strconv.Itoa(port),
		"DATABASE_URL=" + spec.DatabaseURL,
		"ADMIN_API_KEY=" + e.Admin.Key,
		"ENCRYPTION_KEY=" + NewEncryptionKey(),
		"RATE_LIMIT_KEY=0", "RATE_LIMIT_IP=0", "RATE_LIMIT_ADMIN=0",
	}, spec.Env)
	if err := e.Restart(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

// Restart runs the command again, at the same URL and with the same secrets, after it has ended.
func (e *Engine) Restart(ctx context.Context) error {
	cmd := exec.Command(e.spec.Command[0], e.spec.Command[1:]...)
	cmd.Env = e.spec.Env
	started, err := process.Start(ctx, cmd, e.spec.LogPath, func(ctx context.Context) error {
		return rest.Client{URL: e.URL}.Get(ctx, "/health", nil)
	})
	if err == nil {
		e.Process = started
	}
	return err
}

// Close sends SIGTERM and waits. It fails unless the process exits with status 0.
func (e *Engine) Close() error { return e.Stop(syscall.SIGTERM) }

// NewEncryptionKey returns a random value for ENCRYPTION_KEY.
func NewEncryptionKey() string {
	var key [32]byte
	_, _ = rand.Read(key[:]) // It cannot fail.
	return base64.StdEncoding.EncodeToString(key[:])
}
