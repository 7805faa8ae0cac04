// Package token issues the short JWTs with which one engine calls another, and keeps the keys that sign them.
package token

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nicetry/engines/pkg/cache"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

const (
	// noticePeriod is how long a key is in the JWKS before it may sign. A verifier that lacks a key fetches the JWKS
	// again, but commonly not within 30 s of its last fetch.
	noticePeriod = time.Minute
	// retirement is how long a replaced key stays in the JWKS.
	retirement = 24 * time.Hour
)

// Service keeps the signing keys. There is always one that signs, and a next one that is already published.
type Service struct {
	store *db.Store
	keys  *cache.Cache[struct{}, keyset]
}

// New creates the first keys if there are none.
func New(ctx context.Context, store *db.Store) (*Service, error) {
	s := &Service{store: store, keys: cache.New[struct{}, keyset](store.Now)}
	return s, store.DB.Tx(ctx, func(ctx context.Context) error {
		keys, err := s.lockAndLoad(ctx)
		if err != nil || len(keys) > 0 {
			return err
		}
		// Neither needs notice, as no JWKS has ever been served without them.
		now := store.Now()
		return errors.Join(s.create(ctx, now, &now), s.create(ctx, now, nil))
	})
}

type signingKey struct {
	db.SigningKey
	private *ecdsa.PrivateKey
}

// keyset is the keys in the JWKS, oldest first.
type keyset []*signingKey

func (k keyset) signer(now time.Time) *signingKey {
	for _, key := range slices.Backward(k) {
		if key.SignsFrom != nil && !key.SignsFrom.After(now) {
			return key
		}
	}
	return k[0] // A replica with a faster clock has just revoked the keys before it.
}

func (s *Service) current(ctx context.Context) (keyset, error) {
	return s.keys.Get(struct{}{}, func() (keyset, error) { return s.load(ctx) })
}

func (s *Service) lockAndLoad(ctx context.Context) (keyset, error) {
	if err := s.store.LockSigningKeys(ctx); err != nil {
		return nil, err
	}
	return s.load(ctx)
}

func (s *Service) load(ctx context.Context) (keyset, error) {
	rows, err := s.store.ListSigningKeys(ctx, s.store.Now())
	keys := make(keyset, len(rows))
	for i, row := range rows {
		keys[i] = &signingKey{SigningKey: row}
		raw, err := s.store.Keyring.Open(row.PrivateKey)
		if err == nil {
			keys[i].private, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
		}
		if err != nil {
			return nil, fmt.Errorf("opening the signing key %s: %w", row.Kid, err)
		}
	}
	return keys, err
}

func (s *Service) create(ctx context.Context, knownAt time.Time, signsFrom *time.Time) error {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	raw, err := private.Bytes()
	if err != nil {
		return err
	}
	return s.store.CreateSigningKey(ctx, db.CreateSigningKeyParams{
		Kid: rand.Text(), PrivateKey: s.store.Keyring.Seal(raw), Now: s.store.Now(), KnownAt: knownAt, SignsFrom: signsFrom,
	})
}

// Rotation is the body of a rotation.
type Rotation struct {
	RevokePrevious bool `json:"revokePrevious,omitzero" doc:"For a leak: the earlier keys leave the JWKS now, and the next one signs at once."`
}

// Rotate has the next key take over, as soon as it has been published for long enough, and returns the new keyset.
func (s *Service) Rotate(ctx context.Context, rotation Rotation) ([]SigningKey, error) {
	return pg.Transact(ctx, s.store.DB, func(ctx context.Context) ([]SigningKey, error) {
		keys, err := s.lockAndLoad(ctx)
		if err != nil {
			return nil, err
		}
		now, next := s.store.Now(), keys[len(keys)-1]
		takeover := now
		if !rotation.RevokePrevious && next.KnownAt.After(now) {
			takeover = next.KnownAt
		}
		pg.AfterCommit(ctx, s.keys.Clear)
		if err := errors.Join(
			s.store.DeleteSigningKeys(ctx, db.DeleteSigningKeysParams{Now: now, Revoke: rotation.RevokePrevious}),
			s.store.RetireSigningKeys(ctx, takeover.Add(retirement)),
			s.store.PromoteSigningKey(ctx, takeover),
			s.create(ctx, now.Add(noticePeriod), nil),
			audit.Record(ctx, s.store, audit.Change{Action: "signing-key.rotated", Target: next.Kid, Detail: rotation}),
		); err != nil {
			return nil, err
		}
		return s.List(ctx)
	})
}

// SigningKey describes a key without revealing it.
type SigningKey struct {
	KeyID     string     `json:"kid"`
	Status    string     `json:"status" enum:"next,active,retired"`
	CreatedAt time.Time  `json:"createdAt"`
	SignsFrom *time.Time `json:"signsFrom" doc:"Null until a rotation chooses it."`
	ExpiresAt *time.Time `json:"expiresAt" doc:"When it leaves the JWKS."`
}

// List returns the keys in the JWKS, newest first.
func (s *Service) List(ctx context.Context) ([]SigningKey, error) {
	keys, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	var listed []SigningKey
	signer := keys.signer(s.store.Now())
	for _, key := range slices.Backward(keys) {
		status := "active"
		if key.Serial > signer.Serial {
			status = "next"
		} else if key.Serial < signer.Serial {
			status = "retired"
		}
		listed = append(listed, SigningKey{KeyID: key.Kid, Status: status, CreatedAt: key.CreatedAt, SignsFrom: key.SignsFrom, ExpiresAt: key.ExpiresAt})
	}
	return listed, nil
}

// JWKS is the public keys.
type JWKS struct {
	Keys []JWK `json:"keys"`
}

// Published returns the JWKS.
func (s *Service) Published(ctx context.Context) (set JWKS, err error) {
	keys, err := s.current(ctx)
	for _, key := range keys {
		public, err := publicJWK(key.Kid, &key.private.PublicKey)
		if err != nil {
			return set, err
		}
		set.Keys = append(set.Keys, public)
	}
	return set, err
}
