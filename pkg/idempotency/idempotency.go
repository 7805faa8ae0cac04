// Package idempotency gives a POST with an Idempotency-Key one effect, however often it is sent. The response is
// recorded in the same transaction as the write, so there is never one without the other.
package idempotency

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/idempotency/internal/db"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/wire"
)

// The headers of a keyed request and of a replayed response.
const (
	Header         = "Idempotency-Key"
	ReplayedHeader = "Idempotent-Replayed"
)

const (
	lifetime     = 24 * time.Hour
	maxKeyLength = 255
	sweepBatch   = 1000
)

//go:embed migrations
var files embed.FS

// Migrations creates the records' table in an engine's schema.
var Migrations = pg.Migrations{Name: "idempotency", Files: files}

// Sealed is where the records keep sealed values.
var Sealed = secret.Column{Table: "idempotency_records", Name: "response"}

// Response is an HTTP response, as it is recorded.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Store keeps the records.
type Store struct {
	db      *pg.DB
	queries *db.Queries
	keyring *secret.Keyring
	now     func() time.Time
}

// New returns the store in the database's schema.
func New(database *pg.DB, keyring *secret.Keyring, now func() time.Time) *Store {
	return &Store{db: database, queries: db.New(database), keyring: keyring, now: now}
}

// Handler runs the request. If it returns an error nothing is recorded, so the key can be used again.
type Handler func(context.Context) (Response, error)

// Once returns the response recorded for the caller's key, or else runs handle in a transaction and records its
// response there.
func (s *Store) Once(ctx context.Context, key string, fingerprint []byte, handle Handler) (Response, error) {
	scope, err := scopeOf(ctx, key)
	if err != nil {
		return Response{}, err
	}
	return pg.Transact(ctx, s.db, func(ctx context.Context) (Response, error) {
		locked, err := s.db.TryLock(ctx, scope)
		if err != nil {
			return Response{}, err
		}
		return s.once(ctx, key, fingerprint, locked, handle)
	})
}

// OnceInSteps is Once for a handler that commits by itself. If it is cut short, the steps it took stay, and a repeat
// of the request runs it again.
func (s *Store) OnceInSteps(ctx context.Context, key string, fingerprint []byte, handle Handler) (response Response, err error) {
	scope, err := scopeOf(ctx, key)
	if err != nil {
		return Response{}, err
	}
	err = s.db.TrySession(ctx, scope, func(ctx context.Context, locked bool) error {
		response, err = s.once(ctx, key, fingerprint, locked, handle)
		return err
	})
	return response, err
}

// scopeOf names the key's lock. Postgres frees it if this process dies, so no key is ever stuck in progress.
func scopeOf(ctx context.Context, key string) (string, error) {
	if key == "" || len(key) > maxKeyLength || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", apierr.Invalid(Header, "must be 1 to %d printable ASCII characters", maxKeyLength)
	}
	caller := auth.From(ctx)
	return fmt.Sprintf("idempotency %s %s %s", caller.TenantID, caller.Engine, key), nil
}

// once reads the record after the lock was tried, in a statement of its own, to see what the last holder committed.
func (s *Store) once(ctx context.Context, key string, fingerprint []byte, locked bool, handle Handler) (Response, error) {
	caller := auth.From(ctx)
	record, err := s.queries.Find(ctx, db.FindParams{TenantID: caller.TenantID, Engine: caller.Engine, Key: key, Now: s.now()})
	switch {
	case err == nil:
		return s.replay(record, fingerprint)
	case !pg.NoRows(err):
		return Response{}, err
	case !locked:
		return Response{}, apierr.New(http.StatusConflict, apierr.CodeIdempotencyInProgress,
			"a request with this %s is still running; try again shortly", Header)
	}

	response, err := handle(ctx)
	if err != nil {
		return Response{}, err
	}
	text, err := wire.Marshal(response)
	if err != nil {
		return Response{}, err
	}
	return response, s.queries.Store(ctx, db.StoreParams{
		TenantID: caller.TenantID, Engine: caller.Engine, Key: key,
		Fingerprint: fingerprint, Response: s.keyring.Seal(text), ExpiresAt: s.now().Add(lifetime),
	})
}

func (s *Store) replay(record db.FindRow, fingerprint []byte) (response Response, err error) {
	if !bytes.Equal(record.Fingerprint, fingerprint) {
		return response, apierr.New(http.StatusConflict, apierr.CodeIdempotencyConflict,
			"this %s was used in the last 24 hours with another path, query or body", Header)
	}
	text, err := s.keyring.Open(record.Response)
	if err != nil {
		return response, fmt.Errorf("opening a recorded response: %w", err)
	}
	if err := wire.Unmarshal(text, &response); err != nil {
		return response, fmt.Errorf("reading a recorded response: %s", err.Error())
	}
	response.Header.Set(ReplayedHeader, "true")
	return response, nil
}

// Sweep deletes the expired records.
func (s *Store) Sweep(ctx context.Context) error {
	for {
		deleted, err := s.queries.DeleteExpired(ctx, db.DeleteExpiredParams{Now: s.now(), BatchSize: sweepBatch})
		if err != nil || deleted < sweepBatch {
			return err
		}
	}
}

// Forget deletes a tenant's records. Call it in the transaction that deletes the tenant.
func (s *Store) Forget(ctx context.Context, tenantID uuid.UUID) error {
	return s.queries.DeleteOfTenant(ctx, tenantID)
}
