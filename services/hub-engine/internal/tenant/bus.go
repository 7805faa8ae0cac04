package tenant

import (
	"context"
	"strings"

	"github.com/nicetry/engines/pkg/outbox"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// BusKey is the body that links a tenant to the bus.
type BusKey struct {
	APIKey string `json:"apiKey" minLength:"1" maxLength:"500" doc:"The key of the engine hub in this tenant of the bus."`
}

// BusLink describes a tenant's link.
func (s *Service) BusLink(ctx context.Context, name string) (outbox.BusLink, error) {
	tenant, err := s.Get(ctx, name)
	if err != nil {
		return outbox.BusLink{}, err
	}
	return s.outbox.State(ctx, tenant.ID)
}

// LinkBus stores a key that the bus confirms. Every write that follows queues its events.
func (s *Service) LinkBus(ctx context.Context, name string, in BusKey) (outbox.BusLink, error) {
	tenant, err := s.Get(ctx, name)
	if err != nil {
		return outbox.BusLink{}, err
	}
	key := strings.TrimSpace(in.APIKey)
	if err := s.outbox.CheckKey(ctx, tenant.Slug, key); err != nil {
		return outbox.BusLink{}, err
	}
	return change(ctx, s, tenant.ID.String(), func(ctx context.Context, _ *journal.Tx, tenant Tenant) (outbox.BusLink, error) {
		if err := s.outbox.Link(ctx, tenant.ID, tenant.Slug, key); err != nil {
			return outbox.BusLink{}, err
		}
		return s.outbox.State(ctx, tenant.ID)
	})
}

// UnlinkBus deletes the key.
func (s *Service) UnlinkBus(ctx context.Context, name string) error {
	_, err := change(ctx, s, name, func(ctx context.Context, _ *journal.Tx, tenant Tenant) (Tenant, error) {
		return tenant, s.outbox.Unlink(ctx, tenant.ID)
	})
	return err
}

// RetryBus requeues the parked events and has the queue tried now.
func (s *Service) RetryBus(ctx context.Context, name string) (outbox.BusLink, error) {
	tenant, err := s.Get(ctx, name)
	if err != nil {
		return outbox.BusLink{}, err
	}
	if err := s.outbox.Retry(ctx, tenant.ID); err != nil {
		return outbox.BusLink{}, err
	}
	return s.outbox.State(ctx, tenant.ID)
}
