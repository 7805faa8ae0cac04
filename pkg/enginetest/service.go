package enginetest

import (
	"cmp"
	"context"
	"encoding/hex"
	"log/slog"
	"maps"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/engine"
)

// The secrets that Start configures.
const (
	AdminKey      = "admin-key-for-tests-only-0123456789"
	EncryptionKey = "dGVzdHMtb25seS10ZXN0cy1vbmx5LXRlc3RzLW9ubHk="
)

// Patience is how long a test waits for something that should happen, before it fails. It measures no speed.
const Patience = 60 * time.Second

// Env is environment variables, which override those that Start sets.
type Env = map[string]string

// Clock runs with real time and can be moved ahead of it.
type Clock struct{ ahead atomic.Int64 }

// Now is the clock's time.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// Advance moves the clock. Background work notices at its next poll.
func (c *Clock) Advance(by time.Duration) { c.ahead.Add(int64(by)) }

// Setup is how a test's engine differs from the usual one.
type Setup struct {
	Env            Env
	Clock          *Clock        // A new one, unless set.
	Poll           time.Duration // 20 ms, unless set.
	AttemptTimeout time.Duration
}

// Service is a running engine.
type Service struct {
	URL    string
	Env    Env
	Clock  *Clock
	Engine *engine.Engine
	// Public sends no credential, and Admin the admin key.
	Public, Admin Client
	// Stop shuts the engine down gracefully. The end of the test does too.
	Stop func()

	t       testing.TB
	log     *logBuffer
	replica func(Env) *Service
}

// Start opens an engine with rate limits off, on a new database unless the setup names one, and serves it on loopback.
func Start[S engine.Settings](t testing.TB, open func(context.Context, S, engine.Options) (*engine.Engine, error), setup Setup) *Service {
	t.Helper()
	s := &Service{t: t, Clock: cmp.Or(setup.Clock, new(Clock)), log: new(logBuffer), Env: Env{
		"ADMIN_API_KEY": AdminKey, "ENCRYPTION_KEY": EncryptionKey,
		"RATE_LIMIT_KEY": "0", "RATE_LIMIT_IP": "0", "RATE_LIMIT_ADMIN": "0",
	}}
	maps.Copy(s.Env, setup.Env)
	if s.Env["DATABASE_URL"] == "" {
		s.Env["DATABASE_URL"] = Database(t)
	}
	s.replica = func(overrides Env) *Service {
		twin := setup
		twin.Env, twin.Clock = maps.Clone(s.Env), s.Clock
		maps.Copy(twin.Env, overrides)
		return Start(t, open, twin)
	}

	settings, err := engine.ParseConfig[S](s.Env)
	require.NoError(t, err)
	s.Engine, err = open(t.Context(), settings, engine.Options{
		Log: slog.New(slog.NewJSONHandler(s.log, nil)), Now: s.Clock.Now,
		Poll: cmp.Or(setup.Poll, 20*time.Millisecond), AttemptTimeout: setup.AttemptTimeout,
	})
	require.NoError(t, err)
	s.serve()
	return s
}

func (s *Service) serve() {
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	s.URL = "http://" + listener.Addr().String()
	s.Public = NewClient(s.t, s.URL)
	s.Admin = s.Public.With(auth.HeaderAdminKey, AdminKey)

	ctx, cancel := context.WithCancel(context.WithoutCancel(s.t.Context()))
	served := make(chan error, 1)
	go func() { served <- s.Engine.Serve(ctx, listener) }()
	s.Stop = sync.OnceFunc(func() {
		s.Public.http.CloseIdleConnections() // The server would wait 5 s for one that was dialled and never used.
		cancel()
		assert.NoError(s.t, <-served)
	})
	s.t.Cleanup(func() {
		s.Stop()
		for line := range strings.Lines(s.Logs()) {
			if s.t.Failed() && strings.Contains(line, `"level":"ERROR"`) {
				s.t.Log(line)
			}
		}
	})
}

// Replica starts another process's worth of the same engine, on the same database and clock.
func (s *Service) Replica(overrides Env) *Service { return s.replica(overrides) }

// Tenant is a client whose paths are under the tenant and which sends the key.
func (s *Service) Tenant(slug, key string) Client {
	return s.Public.Under("/"+slug).With(auth.HeaderEngineKey, key)
}

// Logs is all that the engine has logged.
func (s *Service) Logs() string {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.text.String()
}

// Metric is the value of one series of /metrics, named as it is written there.
func (s *Service) Metric(series string) float64 {
	s.t.Helper()
	_, rest, found := strings.Cut(s.Admin.Get("/metrics").Body, "\n"+series+" ")
	require.True(s.t, found, "there is no metric %s", series)
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(s.t, err)
	return value
}

// AssertHidden checks that none of the secrets is in the database or the log, as it is or in hex.
func (s *Service) AssertHidden(secrets ...string) {
	s.t.Helper()
	readable := s.Dump() + s.Logs()
	for _, secret := range secrets {
		require.NotEmpty(s.t, secret)
		found := strings.Contains(readable, secret) || strings.Contains(readable, hex.EncodeToString([]byte(secret)))
		assert.False(s.t, found, "the secret %s is readable", secret)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

// Eventually waits for background work to make the condition true.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(Patience); !condition(); <-ticker.C {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}
