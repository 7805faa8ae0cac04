// Package catalog keeps the event types: who may publish each, and the JSON Schema of its data.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/cache"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Service manages the catalog.
type Service struct {
	store   *db.Store
	current *cache.Cache[struct{}, *Snapshot]
	last    atomic.Pointer[Snapshot]
}

// New returns the catalog in the store.
func New(store *db.Store) *Service {
	s := &Service{store: store, current: cache.New[struct{}, *Snapshot](store.Now)}
	s.last.Store(&Snapshot{})
	return s
}

// EventType is one version of a type.
type EventType struct {
	Type        string      `json:"type"`
	Owner       string      `json:"owner" doc:"The only engine that may publish it."`
	Version     int32       `json:"version"`
	Content     bool        `json:"content" doc:"Whether data carries content, and not only ids."`
	Subject     string      `json:"subject" doc:"The shape of its subjects, for people to read."`
	Description string      `json:"description"`
	Schema      wire.Object `json:"schema" doc:"The JSON Schema of data."`
	UpdatedAt   time.Time   `json:"updatedAt"`
}

func view(row db.EventType) EventType {
	return EventType{
		Type: row.Type, Owner: event.Owner(row.Type), Version: row.Version, Content: row.Content, Subject: row.Subject,
		Description: row.Description, Schema: wire.Object(row.Schema), UpdatedAt: row.UpdatedAt,
	}
}

// Definition is what the admin says of one version of a type.
type Definition struct {
	Owner       string      `json:"owner,omitempty" doc:"It must be the type's first segment."`
	Version     int32       `json:"version,omitempty" minimum:"1" doc:"1 unless given."`
	Content     bool        `json:"content,omitempty"`
	Subject     string      `json:"subject,omitempty" maxLength:"512"`
	Description string      `json:"description,omitempty" maxLength:"4000"`
	Schema      wire.Object `json:"schema" doc:"JSON Schema, drafts 4 to 7, that refers to nothing outside itself."`
}

// Put adds or replaces one version of a type, and reports whether it is new.
func (s *Service) Put(ctx context.Context, name string, definition Definition) (saved EventType, created bool, err error) {
	if !event.ValidType(name) {
		return saved, false, apierr.Invalid("type", "must be <engine>.<entity>.<verb>, in lower case and at most %d bytes", event.MaxTypeLength)
	}
	if owner := event.Owner(name); cmp.Or(definition.Owner, owner) != owner {
		return saved, false, apierr.Invalid("owner", "must be %s, the type's first segment", owner)
	}
	schema, err := wire.Marshal(definition.Schema)
	if err == nil {
		_, err = Compile(schema)
	}
	if err != nil {
		return saved, false, err
	}
	err = s.store.DB.Tx(ctx, func(ctx context.Context) error {
		row, err := s.store.PutEventType(ctx, db.PutEventTypeParams{
			Type: name, Version: cmp.Or(definition.Version, 1), Content: definition.Content, Subject: definition.Subject,
			Description: definition.Description, Schema: string(schema), Now: s.store.Now(),
		})
		if err != nil {
			return err
		}
		saved, created = view(row.EventType), row.Created
		pg.AfterCommit(ctx, s.current.Clear)
		return audit.Record(ctx, s.store, audit.Change{Action: "event-type.saved", Target: name, Detail: saved})
	})
	return saved, created, err
}

// Delete removes one version of a type or, for version 0, all. Its stored events are still delivered.
func (s *Service) Delete(ctx context.Context, name string, version int32) error {
	return s.store.DB.Tx(ctx, func(ctx context.Context) error {
		versions, err := s.store.DeleteEventType(ctx, db.DeleteEventTypeParams{Type: name, Version: version})
		if err != nil {
			return err
		}
		if len(versions) == 0 && version != 0 {
			return apierr.NotFound(fmt.Sprintf("version %d of the event type", version), name)
		}
		if len(versions) == 0 {
			return apierr.NotFound("the event type", name)
		}
		pg.AfterCommit(ctx, s.current.Clear)
		return audit.Record(ctx, s.store, audit.Change{Action: "event-type.deleted", Target: name, Detail: map[string][]int32{"versions": versions}})
	})
}

// List returns the owner's types or, for an empty owner, all.
func (s *Service) List(ctx context.Context, owner string) ([]EventType, error) {
	rows, err := s.store.ListEventTypes(ctx)
	var types []EventType
	for _, row := range rows {
		if owner == "" || event.Owner(row.Type) == owner {
			types = append(types, view(row))
		}
	}
	return types, err
}

// Snapshot is the catalog at one moment, compiled.
type Snapshot struct {
	stamp    db.CatalogStampRow
	versions map[string]map[int32]*Schema
	bySource map[string]*Schema
}

// Versions is a type's schemas. It is empty for a type that is not in the catalog.
func (s *Snapshot) Versions(eventType string) map[int32]*Schema { return s.versions[eventType] }

// HasMatch reports whether the pattern selects any type.
func (s *Snapshot) HasMatch(pattern event.Pattern) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.versions)), pattern.Matches)
}

// Current is the catalog as it was less than a second ago.
func (s *Service) Current(ctx context.Context) (*Snapshot, error) {
	return s.current.Get(struct{}{}, func() (*Snapshot, error) { return s.Latest(ctx) })
}

// Latest is the catalog as it is now. Only schemas that are new are compiled.
func (s *Service) Latest(ctx context.Context) (*Snapshot, error) {
	last := s.last.Load()
	stamp, err := s.store.CatalogStamp(ctx)
	if err != nil || stamp == last.stamp {
		return last, err
	}
	rows, err := s.store.ListEventTypes(ctx)
	if err != nil {
		return nil, err
	}
	next := &Snapshot{stamp: stamp, versions: map[string]map[int32]*Schema{}, bySource: map[string]*Schema{}}
	for _, row := range rows {
		schema := cmp.Or(next.bySource[row.Schema], last.bySource[row.Schema])
		if schema == nil {
			if schema, err = Compile([]byte(row.Schema)); err != nil {
				return nil, fmt.Errorf("the stored schema of %s: %s", row.Type, err.Error())
			}
		}
		if next.versions[row.Type] == nil {
			next.versions[row.Type] = map[int32]*Schema{}
		}
		next.bySource[row.Schema], next.versions[row.Type][row.Version] = schema, schema
	}
	s.last.Store(next)
	return next, nil
}
