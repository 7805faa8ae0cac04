package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/pg"
)

// Settings is what any write needs of its tenant's configuration. It is shared, and never modified.
type Settings struct {
	Version int64
	Zone    *time.Location

	busLinked bool
	webhooks  []webhook
}

type webhook struct {
	ID    uuid.UUID
	Types []event.Pattern
}

// ErrTenantGone refuses a request whose tenant was deleted after its key was checked.
var ErrTenantGone = apierr.Unauthorized("the tenant has been deleted")

// Settings returns the caller's tenant's settings, as they were less than a second ago.
func (j *Journal) Settings(ctx context.Context) (*Settings, error) {
	return j.settings.Get(auth.From(ctx).TenantID, func() (*Settings, error) { return j.loadSettings(ctx) })
}

// FreshSettings returns them as they are now.
func (j *Journal) FreshSettings(ctx context.Context) (*Settings, error) {
	version, err := j.Queries.ConfigVersion(ctx, auth.From(ctx).TenantID)
	if err != nil {
		return nil, pg.OrMissing(err, ErrTenantGone)
	}
	if settings, err := j.Settings(ctx); err != nil || settings.Version >= version {
		return settings, err
	}
	j.settings.Forget(auth.From(ctx).TenantID)
	return j.Settings(ctx)
}

// Zone is the caller's tenant's time zone.
func (j *Journal) Zone(ctx context.Context) (*time.Location, error) {
	settings, err := j.Settings(ctx)
	if err != nil {
		return nil, err
	}
	return settings.Zone, nil
}

func (j *Journal) loadSettings(ctx context.Context) (*Settings, error) {
	row, err := j.Queries.LoadSettings(ctx, auth.From(ctx).TenantID)
	if err != nil {
		return nil, pg.OrMissing(err, ErrTenantGone)
	}
	settings := &Settings{Version: row.ConfigVersion, busLinked: row.BusLinked}
	if settings.Zone, err = zoneNamed(row.Timezone); err != nil {
		return nil, fmt.Errorf("the tenant's time zone: %w", err)
	}
	return settings, json.Unmarshal([]byte(row.Webhooks), &settings.webhooks)
}

// zones spares each load the parsing of a zone's file.
var zones sync.Map

func zoneNamed(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		zones.Store(name, zone)
	}
	return zone, err
}

// Webhooks is how many subscriptions the tenant has.
func (s *Settings) Webhooks() int { return len(s.webhooks) }
