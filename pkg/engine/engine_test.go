package engine_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/pkg/internal/notes"
)

func run(t *testing.T, env enginetest.Env, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	err := notes.Program.Run(t.Context(), args, env, &out)
	return out.String(), err
}

func TestABadSettingStopsTheStartAndIsNamed(t *testing.T) {
	t.Parallel()
	good := enginetest.Env{"DATABASE_URL": "postgres://unused", "ADMIN_API_KEY": enginetest.AdminKey, "ENCRYPTION_KEY": enginetest.EncryptionKey}
	for _, bad := range [][2]string{
		{"DATABASE_URL", " "},
		{"DATABASE_URL", "postgres://me:hunter2@[bad"},
		{"ADMIN_API_KEY", ""},
		{"ADMIN_API_KEY", enginetest.AdminKey + ",hunter2"},
		{"ENCRYPTION_KEY", "hunter2="},
		{"PORT", "70000"},
		{"RATE_LIMIT_KEY", "-1"},
		{"TRUSTED_PROXIES", "10.0.0.0/33"},
		{"RETRY_SCHEDULE", "10,20"},
		{"LOG_LEVEL", "loud"},
	} {
		env := maps.Clone(good)
		env[bad[0]] = bad[1]
		_, err := run(t, env)
		require.ErrorContains(t, err, bad[0])
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheCommands(t *testing.T) {
	t.Parallel()
	help, err := run(t, nil, "--help")
	require.NoError(t, err)
	for _, line := range []string{"DATABASE_URL (required)", "PORT (default 8082)", "RATE_LIMIT_IP (default 120)", "notes-engine reseal"} {
		assert.Contains(t, help, line)
	}
	version, _ := run(t, nil, "--version")
	assert.Equal(t, "notes-engine dev\n", version)
	_, err = run(t, nil, "reseal", "everything")
	assert.ErrorContains(t, err, "--help")

	service := start(t, nil)
	address, _ := url.Parse(service.URL)
	service.Env["PORT"] = address.Port()
	_, err = run(t, service.Env, "healthcheck")
	assert.NoError(t, err)
	service.Stop()
	_, err = run(t, service.Env, "healthcheck")
	assert.Error(t, err)
}

func TestAFaultIsLoggedAndNeitherShownNorRecorded(t *testing.T) {
	t.Parallel()
	open := func(ctx context.Context, config notes.Config, options engine.Options) (*engine.Engine, error) {
		e, err := notes.Open(ctx, config, options)
		type input struct {
			How string `path:"how"`
		}
		engine.Handle(e, engine.Route{ID: "fail", Method: http.MethodPost, Path: "/{tenant}/fail/{how}"}, func(ctx context.Context, in *input) (engine.None, error) {
			_, err := e.DB.Exec(ctx, "DELETE FROM notes")
			if in.How == "panic" {
				panic("the secret cause")
			}
			return engine.None{}, errors.Join(err, errors.New("the secret cause"))
		})
		return e, err
	}
	service := enginetest.Start(t, open, enginetest.Setup{})
	acme := service.Tenant("acme", newTenant(service, "acme"))
	acme.Post("/notes", `{"text":"kept"}`).Expect(http.StatusCreated)

	keyed := acme.With("Idempotency-Key", "k")
	for _, client := range []enginetest.Client{keyed, keyed.OverMCP()} {
		for _, how := range []string{"error", "panic"} {
			assert.NotContains(t, client.Post("/fail/"+how, nil).Refused(http.StatusInternalServerError, apierr.CodeInternal).Body, "secret")
		}
	}
	assert.Equal(t, 4, strings.Count(service.Logs(), "the secret cause"))
	keyed.Post("/notes", `{"text":"the key is still free"}`).Expect(http.StatusCreated)
	assert.Len(t, acme.Get("/notes").Rows(), 2)
}

func TestAKeyInProgressAndAShutdownBothWaitForTheFirstRequest(t *testing.T) {
	t.Parallel()
	service := start(t, nil)
	keyed := service.Tenant("acme", newTenant(service, "acme")).With("Idempotency-Key", "k")
	replica := service.Replica(nil)
	release := replica.HoldLock("LOCK notes")

	var first sync.WaitGroup
	first.Go(func() { assert.Equal(t, http.StatusCreated, keyed.Post("/notes", `{"text":"a"}`).Status) })
	replica.AwaitLockWaiters(1)
	keyed.On(replica).Post("/notes", `{"text":"a"}`).Refused(http.StatusConflict, apierr.CodeIdempotencyInProgress)
	first.Go(service.Stop)
	release()
	first.Wait()
	assert.Equal(t, "true", keyed.On(replica).Post("/notes", `{"text":"a"}`).Expect(http.StatusCreated).Header.Get("Idempotent-Replayed"))
}

func TestOneTenantsWaitingWritesLeaveConnectionsForTheOthers(t *testing.T) {
	t.Parallel()
	service := start(t, enginetest.Env{"DATABASE_URL": enginetest.WithParameter(t, enginetest.Database(t), "pool_max_conns", "4")})
	acme, other := service.Tenant("acme", newTenant(service, "acme")), service.Tenant("other", newTenant(service, "other"))
	release := service.HoldLock("SELECT FROM tenants WHERE slug = 'acme' FOR UPDATE")

	var writes sync.WaitGroup
	for key := range strings.FieldsSeq("a b c d e f g h") {
		writes.Go(func() {
			assert.Equal(t, http.StatusCreated, acme.With("Idempotency-Key", key).Post("/notes", `{"text":"a"}`).Status)
		})
	}
	service.AwaitLockWaiters(3)
	other.With("Idempotency-Key", "a").Post("/notes", `{"text":"a"}`).Expect(http.StatusCreated)
	release()
	writes.Wait()
}

func TestAConstraintHasItsMeaningWithOrWithoutAKey(t *testing.T) {
	t.Parallel()
	service := start(t, nil)
	newTenant(service, "acme")
	for _, key := range []string{"", "k", "k"} {
		service.Admin.With("Idempotency-Key", key).Post("/admin/tenants", `{"slug":"acme"}`).Refused(http.StatusConflict, apierr.CodeConflict, "slug")
	}
}

func TestTheRoutesWithoutATenant(t *testing.T) {
	t.Parallel()
	service := start(t, nil)
	old := service.Public.With("X-Engine-Key", newTenant(service, "acme"))
	created := old.Post("/notes?unknown=1", `{"text":"a","unknown":1}`).Expect(http.StatusCreated)
	assert.Equal(t, "true", created.Header.Get("Deprecation"))
	assert.Equal(t, `</acme/notes>; rel="successor-version"`, created.Header.Get("Link"))

	service.Exec("INSERT INTO notes (tenant_id, text, author) SELECT id, 'b', 'c' FROM tenants, generate_series(1, 1100)")
	assert.Len(t, old.Get("/notes").Rows(), 1101)
	overMCP := old.OverMCP().Get("/notes")
	assert.Len(t, overMCP.Rows(), 1101)
	assert.Equal(t, "true", overMCP.Header.Get("Deprecation"))
	assert.Len(t, old.All("/notes?limit=1000"), 1101)
	old.Get("/notes?limit=1001").Refused(http.StatusBadRequest, apierr.CodeValidation, "1000")

	newTenant(service, "other")
	old.OverMCP().Get("/other/notes").Expect(http.StatusForbidden)
	old.OverMCP().With("X-Admin-Api-Key", enginetest.AdminKey).Get("/metrics").Expect(http.StatusForbidden)
	service.Public.Get("/notes").Expect(http.StatusUnauthorized)
}

func TestADatabaseThatGoesSilentIsA503(t *testing.T) {
	t.Parallel()
	proxy := enginetest.NewProxy(t, enginetest.WithParameter(t, enginetest.Database(t), "connect_timeout", "3"))
	service := start(t, enginetest.Env{"DATABASE_URL": proxy.URL})
	acme := service.Tenant("acme", newTenant(service, "acme"))
	acme.Get("/notes").Expect(http.StatusOK)

	thaw := proxy.Freeze()
	defer thaw()
	for range 3 {
		acme.Get("/notes").Refused(http.StatusServiceUnavailable, apierr.CodeUnavailable)
	}
	thaw()
	enginetest.Eventually(t, "it answers again", func() bool { return acme.Get("/notes").Status == http.StatusOK })
}

func TestAClientThatNeverFinishesItsRequestIsCutOff(t *testing.T) {
	t.Parallel()
	conn, err := net.Dial("tcp", strings.TrimPrefix(start(t, nil).URL, "http://"))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(enginetest.Patience)))
	_, err = io.WriteString(conn, "POST /acme/notes HTTP/1.1\r\nHost: bus\r\n")
	require.NoError(t, err)
	_, err = io.ReadAll(conn)
	assert.NoError(t, err, "the server closes the connection")
}
