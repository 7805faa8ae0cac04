// Package board is what a tenant's cards can be and where they can stand: kinds, pipelines and stages. Together
// they are the tenant's Layout, which is small, cached whole, and changed only while no other write runs.
package board

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// The limits that keep a layout small.
const (
	maxKinds     = 100
	maxPipelines = 200
	maxStages    = 100 // In a pipeline.
	maxKindBytes = 100_000
)

// Service reads and changes layouts.
type Service struct {
	journal *journal.Journal
	queries *db.Queries
	layouts sync.Map // From a tenant's id to its *heldLayout.
}

type heldLayout struct {
	*Layout
	version int64
	used    atomic.Bool
}

// New returns the service.
func New(j *journal.Journal) *Service {
	return &Service{journal: j, queries: j.Queries}
}

// Layout is all of a tenant's kinds, pipelines and stages. It is shared, and never modified.
type Layout struct {
	Kinds     []Kind
	Pipelines []Pipeline
	places    map[uuid.UUID]Place
}

// Place is a stage with all that it implies for a card.
type Place struct {
	Stage    *Stage
	Pipeline *Pipeline
	Kind     *Kind
}

// At returns the layout that goes with the settings, or a later one. journal.Configure's work must not call it,
// since its version is not committed.
func (s *Service) At(ctx context.Context, settings *journal.Settings) (*Layout, error) {
	tenantID := auth.From(ctx).TenantID
	if value, ok := s.layouts.Load(tenantID); ok && value.(*heldLayout).version >= settings.Version {
		held := value.(*heldLayout)
		held.used.Store(true)
		return held.Layout, nil
	}
	layout, err := s.load(ctx)
	if err == nil {
		s.layouts.Store(tenantID, &heldLayout{Layout: layout, version: settings.Version})
	}
	return layout, err
}

// ForgetIdle drops the layouts that nothing has used since its last call.
func (s *Service) ForgetIdle(context.Context) error {
	for tenantID, held := range s.layouts.Range {
		if !held.(*heldLayout).used.Swap(false) {
			s.layouts.Delete(tenantID)
		}
	}
	return nil
}

// Recent returns the layout as it was less than a second ago.
func (s *Service) Recent(ctx context.Context) (*Layout, error) {
	settings, err := s.journal.Settings(ctx)
	if err != nil {
		return nil, err
	}
	return s.At(ctx, settings)
}

// Current returns the layout as it is now.
func (s *Service) Current(ctx context.Context) (*Layout, error) {
	settings, err := s.journal.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	return s.At(ctx, settings)
}

func (s *Service) load(ctx context.Context) (*Layout, error) {
	text, err := s.queries.LoadLayout(ctx, auth.From(ctx).TenantID)
	if err != nil {
		return nil, err
	}
	var stored struct {
		Kinds     []Kind
		Pipelines []Pipeline
		Stages    []Stage
	}
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return nil, fmt.Errorf("reading a layout: %w", err)
	}
	stages := map[uuid.UUID][]Stage{}
	for _, stage := range stored.Stages {
		stages[stage.PipelineID] = append(stages[stage.PipelineID], stage)
	}
	layout := &Layout{Kinds: stored.Kinds, Pipelines: stored.Pipelines, places: map[uuid.UUID]Place{}}
	for i := range layout.Pipelines {
		pipeline := &layout.Pipelines[i]
		kind := layout.Kind(pipeline.Kind)
		pipeline.Stages, pipeline.CardFields, pipeline.CardLabel = stages[pipeline.ID], kind.cardFields(), kind.Label
		for i := range pipeline.Stages {
			layout.places[pipeline.Stages[i].ID] = Place{Stage: &pipeline.Stages[i], Pipeline: pipeline, Kind: kind}
		}
	}
	return layout, nil
}

// configure runs a change of the layout, which work gets as it stands under the tenant's lock.
func configure[T any](ctx context.Context, s *Service, work func(context.Context, *journal.Tx, *Layout) (T, error)) (T, error) {
	return journal.Configure(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (none T, err error) {
		layout, err := s.load(ctx)
		if err != nil {
			return none, err
		}
		return work(ctx, w, layout)
	})
}

func (s *Service) reconfigure(ctx context.Context, work func(context.Context, *journal.Tx, *Layout) error) error {
	_, err := configure(ctx, s, func(ctx context.Context, w *journal.Tx, layout *Layout) (struct{}, error) {
		return struct{}{}, work(ctx, w, layout)
	})
	return err
}

// Kind finds a kind by its slug or id, or returns nil.
func (l *Layout) Kind(name string) *Kind {
	id, _ := uuid.Parse(name)
	return find(l.Kinds, func(k *Kind) bool { return k.Slug == name || k.ID == id })
}

// NoSuchKind is the 400 for a kind that the tenant lacks.
func (l *Layout) NoSuchKind() error {
	return apierr.Invalid("kind", "must be one of %s", strings.Join(column(l.Kinds, func(k Kind) string { return k.Slug }), ", "))
}

// Pipeline finds a pipeline by its id or slug, or returns nil.
func (l *Layout) Pipeline(name string) *Pipeline {
	id, _ := uuid.Parse(name)
	return find(l.Pipelines, func(p *Pipeline) bool { return p.ID == id || p.Slug == name })
}

// Place finds a stage.
func (l *Layout) Place(stageID uuid.UUID) (Place, bool) {
	place, ok := l.places[stageID]
	return place, ok
}

// StageIDs lists the stages at which match is true. It is never nil.
func (l *Layout) StageIDs(match func(Place) bool) []uuid.UUID {
	ids := []uuid.UUID{}
	for id, place := range l.places {
		if match(place) {
			ids = append(ids, id)
		}
	}
	return ids
}

func find[T any](rows []T, match func(*T) bool) *T {
	for i := range rows {
		if match(&rows[i]) {
			return &rows[i]
		}
	}
	return nil
}

// named is the row that a path names, after the write's precondition.
func named[R journal.Row](row *R, what string, name any, precondition journal.Precondition) (none R, err error) {
	if row == nil {
		return none, apierr.NotFound(what, name)
	}
	return *row, precondition.Check(*row)
}

// Named is the pipeline, or the kind, that a patch or a delete is for.
type Named struct {
	Name string `path:"id" doc:"The pipeline's id or slug."`
	journal.Precondition
}

func column[T, V any](rows []T, of func(T) V) []V {
	values := slices.Grow([]V{}, len(rows))
	for _, row := range rows {
		values = append(values, of(row))
	}
	return values
}
