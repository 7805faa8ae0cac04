package tenant

import (
	"context"
	"errors"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

const (
	tenantKeyPrefix = "bus_tenant_"
	engineKeyPrefix = "bus_engine_"
)

// Authenticate finds whose key has the hash.
func (s *Service) Authenticate(ctx context.Context, hash secret.Hash) (auth.Principal, error) {
	return s.Keys.Get(hash, func() (auth.Principal, error) {
		row, err := s.Store.FindKey(ctx, hash.Bytes())
		return auth.Principal{TenantID: row.ID, Tenant: row.Slug, Engine: row.Engine}, pg.OrMissing(err, auth.ErrUnknown)
	})
}

// RotateKey replaces the tenant's own key.
func (s *Service) RotateKey(ctx context.Context, tenant auth.Principal) (string, error) {
	key := secret.New(tenantKeyPrefix)
	return key, s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		pg.AfterCommit(ctx, s.Keys.Clear)
		return errors.Join(
			s.Store.SetTenantKey(ctx, db.SetTenantKeyParams{ID: tenant.TenantID, KeyHash: secret.HashOf(key).Bytes()}),
			audit.Record(ctx, s.Store, audit.Change{Action: "tenant.key-rotated", Tenant: tenant.Tenant, Target: tenant.Tenant}))
	})
}

// IssueEngineKey gives the engine a key in the tenant, in place of any that it had, and reports whether it is its first.
func (s *Service) IssueEngineKey(ctx context.Context, tenant auth.Principal, engine string) (key string, first bool, err error) {
	key = secret.New(engineKeyPrefix)
	err = s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		if _, err := s.Store.HoldEngine(ctx, engine); err != nil {
			return pg.OrMissing(err, subscription.MissingEngine(engine))
		}
		first, err = s.Store.PutEngineKey(ctx, db.PutEngineKeyParams{
			TenantID: tenant.TenantID, Engine: engine, KeyHash: secret.HashOf(key).Bytes(), Now: s.Store.Now(),
		})
		if err != nil {
			return err
		}
		action := "engine-key.created"
		if !first {
			action = "engine-key.rotated"
			pg.AfterCommit(ctx, s.Keys.Clear)
		}
		return audit.Record(ctx, s.Store, audit.Change{Action: action, Tenant: tenant.Tenant, Target: engine})
	})
	return key, first, err
}

// RevokeEngineKey deletes the engine's key. Its subscription and grants stay.
func (s *Service) RevokeEngineKey(ctx context.Context, tenant auth.Principal, engine string) error {
	return s.Store.DB.Tx(ctx, func(ctx context.Context) error {
		if _, err := s.Store.DeleteEngineKey(ctx, db.DeleteEngineKeyParams{TenantID: tenant.TenantID, Engine: engine}); err != nil {
			return pg.OrMissing(err, apierr.NotFound("the key of", engine))
		}
		pg.AfterCommit(ctx, s.Keys.Clear)
		return audit.Record(ctx, s.Store, audit.Change{Action: "engine-key.revoked", Tenant: tenant.Tenant, Target: engine})
	})
}

// EngineKey describes an engine's key without revealing it.
type EngineKey struct {
	Engine         string     `json:"engine"`
	KeyFingerprint string     `json:"keyFingerprint" doc:"The start of the key's SHA-256, in hex."`
	CreatedAt      time.Time  `json:"createdAt"`
	RotatedAt      *time.Time `json:"rotatedAt"`
}

// ListEngineKeys returns the engines that have a key in the tenant.
func (s *Service) ListEngineKeys(ctx context.Context, tenant auth.Principal) ([]EngineKey, error) {
	rows, err := s.Store.ListEngineKeys(ctx, tenant.TenantID)
	keys := make([]EngineKey, len(rows))
	for i, row := range rows {
		keys[i] = EngineKey{Engine: row.Engine, KeyFingerprint: secret.Hash(row.KeyHash).Fingerprint(), CreatedAt: row.CreatedAt, RotatedAt: row.RotatedAt}
	}
	return keys, err
}
