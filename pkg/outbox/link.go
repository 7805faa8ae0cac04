package outbox

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
)

// BusLink is the state of a tenant's key and queue. It never has the key.
type BusLink struct {
	Configured       bool       `json:"configured"`
	KeyFingerprint   *string    `json:"keyFingerprint"`
	SecretConfigured bool       `json:"secretConfigured" doc:"Always false: this link only publishes."`
	Paused           bool       `json:"paused" doc:"The bus rejected the key. Events are still queued."`
	PausedAt         *time.Time `json:"pausedAt"`
	Pending          int64      `json:"pending"`
	Parked           int64      `json:"parked" doc:"Events that the bus refused."`
	OldestPendingAt  *time.Time `json:"oldestPendingAt"`
	LastError        *string    `json:"lastError" doc:"Why sending fails, or else why the newest parked event was refused."`
}

// CheckKey asks the bus whether the key is this engine's in the tenant. Any failure is a 422 with its cause. Call it
// outside a transaction.
func (o *Outbox) CheckKey(ctx context.Context, slug, key string) error {
	refuse := func(format string, args ...any) error {
		var problems apierr.Problems
		problems.Add(apierr.Path{"apiKey"}, apierr.InvalidValue, format, args...)
		refusal := problems.As(apierr.CodeValidation)
		refusal.Status = http.StatusUnprocessableEntity
		return refusal
	}
	if o.config.BusURL == "" {
		return refuse("cannot be checked, because this engine has no BUS_URL")
	}
	who, err := o.client(slug, key).Whoami(ctx)
	switch {
	case err != nil:
		return refuse("could not be confirmed: %.500s", err)
	case who.Tenant != slug || who.Engine != o.config.Engine:
		return refuse("must be the key of the engine %s in the tenant %s, but it belongs to %s in %s",
			o.config.Engine, slug, cmp.Or(who.Engine, "the tenant itself"), who.Tenant)
	}
	return nil
}

// Link stores a key that CheckKey accepted, and resumes the queue.
func (o *Outbox) Link(ctx context.Context, tenantID uuid.UUID, slug, key string) error {
	if err := o.queries.PutLink(ctx, tenantID, slug, o.engine.Keyring.Seal([]byte(key)), secret.HashOf(key).Fingerprint()); err != nil {
		return err
	}
	o.wakeAfterCommit(ctx, tenantID)
	return nil
}

// Unlink deletes the key. The backlog waits for the next one.
func (o *Outbox) Unlink(ctx context.Context, tenantID uuid.UUID) error {
	return o.queries.DeleteLink(ctx, tenantID)
}

// Forget deletes the key and the backlog. Call it in the transaction that deletes the tenant.
func (o *Outbox) Forget(ctx context.Context, tenantID uuid.UUID) error {
	if err := o.Unlink(ctx, tenantID); err != nil {
		return err
	}
	return o.queries.DeleteEvents(ctx, tenantID)
}

// Retry puts the parked events back in their places and has the queue tried now, even if it is paused.
func (o *Outbox) Retry(ctx context.Context, tenantID uuid.UUID) error {
	return o.engine.DB.Tx(ctx, func(ctx context.Context) error {
		o.wakeAfterCommit(ctx, tenantID)
		if err := o.queries.Resume(ctx, tenantID); err != nil {
			return err
		}
		return o.queries.Unpark(ctx, tenantID)
	})
}

// State describes the tenant's link.
func (o *Outbox) State(ctx context.Context, tenantID uuid.UUID) (BusLink, error) {
	backlog, err := o.queries.GetBacklog(ctx, tenantID)
	if err != nil {
		return BusLink{}, err
	}
	state := BusLink{Pending: backlog.Pending, Parked: backlog.Parked}
	if backlog.Pending > 0 {
		state.OldestPendingAt = &backlog.Oldest
	}
	if backlog.Parked > 0 {
		state.LastError = &backlog.Refusal
	}
	link, err := o.queries.GetLink(ctx, tenantID)
	if err != nil {
		return state, pg.OrMissing(err, nil)
	}
	state.Configured, state.KeyFingerprint = true, &link.Fingerprint
	state.Paused, state.PausedAt = link.PausedAt != nil, link.PausedAt
	state.LastError = cmp.Or(link.LastError, state.LastError)
	return state, nil
}

func (o *Outbox) client(slug, key string) busclient.Client {
	return busclient.Client{URL: o.config.BusURL, Tenant: slug, Key: key}
}
