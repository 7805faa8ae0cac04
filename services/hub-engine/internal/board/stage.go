package board

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// The outcomes of a stage.
const (
	Open = "open"
	Won  = "won"
	Lost = "lost"
)

// Stage is a column of a board.
type Stage struct {
	TenantID   uuid.UUID `json:"-"`
	ID         uuid.UUID `json:"id" format:"uuid"`
	PipelineID uuid.UUID `json:"pipeline_id" format:"uuid"`
	Slug       string    `json:"slug"`
	Name       string    `json:"name"`
	Position   int32     `json:"position"`
	Phase      *string   `json:"phase"`
	Outcome    string    `json:"outcome" enum:"open,won,lost"`
	CreatedAt  time.Time `json:"created_at"`
	UpdatedAt  time.Time `json:"updated_at"`
}

// Version implements journal.Row.
func (s Stage) Version() (uuid.UUID, time.Time) { return s.ID, s.UpdatedAt }

// PhaseName is the phase, or empty.
func (s Stage) PhaseName() string {
	if s.Phase == nil {
		return ""
	}
	return *s.Phase
}

func (s Stage) outcome() string {
	switch s.PhaseName() {
	case "ganado", "hecho":
		return Won
	case "perdido", "descartado", "frio", "tibio":
		return Lost
	default:
		return Open
	}
}

// StageFields is the parts of a stage that a caller sets.
type StageFields struct {
	form.ReadOnly
	Outcome    *string          `json:"outcome,omitzero" readOnly:"true"`
	PipelineID *uuid.UUID       `json:"pipeline_id,omitzero" readOnly:"true"`
	Name       wire.Opt[string] `json:"name,omitzero" maxLength:"200"`
	Phase      wire.Opt[string] `json:"phase,omitzero" enum:"entrada,contacto,reunion,oportunidad,ganado,perdido,frio,tibio,hecho,descartado"`
	Position   *int32           `json:"position,omitzero" minimum:"0" maximum:"1000000" doc:"If it is taken, the other stages make room. A new stage goes last unless it is given."`
}

// NewStage is the body of a create.
type NewStage struct {
	Slugged
	StageFields
}

// TransformSchema implements huma.SchemaTransformer.
func (NewStage) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return form.Requiring(s, "name")
}

// StagePatch is the body of a patch.
type StagePatch struct {
	StageFields
	Slug *string `json:"slug,omitzero" readOnly:"true"`
}

func (in StageFields) set(f *form.Form, stage *Stage) {
	form.Need(f, "name", &stage.Name, form.Line(in.Name))
	form.Set(&stage.Phase, in.Phase)
	if in.Outcome != nil && *in.Outcome != stage.Outcome {
		form.Fixed(f, "outcome", stage.outcome(), in.Outcome, "it follows from phase")
	}
	if stage.Outcome = stage.outcome(); in.Position != nil {
		stage.Position = *in.Position
	}
}

func (in StagePatch) apply(stage *Stage) error {
	var f form.Form
	in.set(&f, stage)
	form.Fixed(&f, "slug", stage.Slug, in.Slug, "a slug is for life")
	form.Fixed(&f, "pipeline_id", stage.PipelineID, in.PipelineID, "a stage stays in its pipeline")
	return f.Err()
}

// StageQuery asks for a page of a pipeline's stages.
type StageQuery struct {
	Pipeline string `path:"id" doc:"The pipeline's id or slug."`
	listing.Request
}

// Stages lists a pipeline's stages in order.
func (s *Service) Stages(ctx context.Context, in *StageQuery) (page.Page[Stage], error) {
	pipeline, err := s.Pipeline(ctx, in.Pipeline)
	if err != nil {
		return page.Page[Stage]{}, err
	}
	return listing.InMemory(pipeline.Stages, *in.Paging(), pipeline.ID, func(s Stage) string { return fmt.Sprintf("%010d", s.Position) })
}

// Stage reads a stage.
func (s *Service) Stage(ctx context.Context, id uuid.UUID) (Stage, error) {
	layout, err := s.Current(ctx)
	if err != nil {
		return Stage{}, err
	}
	return layout.namedStage(journal.Target{ID: id})
}

func (l *Layout) namedStage(target journal.Target) (Stage, error) {
	return named(l.places[target.ID].Stage, "stage", target.ID, target.Precondition)
}

// CreateStage adds a stage to a pipeline.
func (s *Service) CreateStage(ctx context.Context, pipelineName string, in NewStage) (Stage, error) {
	return configure(ctx, s, func(ctx context.Context, w *journal.Tx, layout *Layout) (Stage, error) {
		pipeline, err := layout.namedPipeline(Named{Name: pipelineName})
		if err != nil {
			return Stage{}, err
		}
		before := pipeline.Stages
		stage, err := pipeline.add(w, in)
		if err != nil {
			return Stage{}, err
		}
		err = s.saveStages(ctx, w, before, pipeline.Stages)
		return *stage, err
	})
}

// add puts a new stage in the pipeline, in memory.
func (p *Pipeline) add(w *journal.Tx, in NewStage) (_ *Stage, err error) {
	if len(p.Stages) >= maxStages {
		return nil, apierr.Conflict("a pipeline can have at most %d stages", maxStages)
	}
	stage := Stage{ID: w.NewID(), PipelineID: p.ID, CreatedAt: w.Now}
	if len(p.Stages) > 0 {
		stage.Position = p.Stages[len(p.Stages)-1].Position + 1
	}
	last := stage.Position
	var f form.Form
	if in.set(&f, &stage); f.Err() != nil {
		return nil, f.Err()
	}
	if stage.Slug, err = in.chooseSlug("stage", stage.Name, func(slug string) bool {
		return slices.ContainsFunc(p.Stages, func(other Stage) bool { return other.Slug == slug })
	}); err != nil {
		return nil, err
	}
	return p.place(stage, last), nil
}

// place puts a stage at its position, in memory. If that is taken, the stages from there to the position it came
// from shift by one.
func (p *Pipeline) place(stage Stage, from int32) *Stage {
	others := slices.DeleteFunc(slices.Clone(p.Stages), func(other Stage) bool { return other.ID == stage.ID })
	if slices.ContainsFunc(others, func(other Stage) bool { return other.Position == stage.Position }) {
		for i, other := range others {
			switch {
			case stage.Position <= other.Position && other.Position < from:
				others[i].Position++
			case from < other.Position && other.Position <= stage.Position:
				others[i].Position--
			}
		}
	}
	at, _ := slices.BinarySearchFunc(others, stage, func(a, b Stage) int { return int(a.Position - b.Position) })
	p.Stages = slices.Insert(others, at, stage)
	return &p.Stages[at]
}

// UpdateStage changes a stage.
func (s *Service) UpdateStage(ctx context.Context, target journal.Target, in StagePatch) (Stage, error) {
	return configure(ctx, s, func(ctx context.Context, w *journal.Tx, layout *Layout) (Stage, error) {
		stage, err := layout.namedStage(target)
		if err != nil {
			return stage, err
		}
		pipeline, from := *layout.places[stage.ID].Pipeline, stage.Position
		if err := in.apply(&stage); err != nil {
			return stage, err
		}
		before := pipeline.Stages
		placed := pipeline.place(stage, from)
		err = s.saveStages(ctx, w, before, pipeline.Stages)
		return *placed, err
	})
}

// StageOrder is the body of a reordering.
type StageOrder struct {
	StageIDs []uuid.UUID `json:"stage_ids" format:"uuid" maxItems:"100" doc:"Every stage of the pipeline, once."`
}

// OrderStages renumbers a pipeline's stages from 0.
func (s *Service) OrderStages(ctx context.Context, pipelineName string, in StageOrder) ([]Stage, error) {
	return configure(ctx, s, func(ctx context.Context, w *journal.Tx, layout *Layout) ([]Stage, error) {
		pipeline, err := layout.namedPipeline(Named{Name: pipelineName})
		if err != nil {
			return nil, err
		}
		ordered := make([]Stage, len(pipeline.Stages))
		for _, stage := range pipeline.Stages {
			at := slices.Index(in.StageIDs, stage.ID)
			if at < 0 || len(in.StageIDs) != len(ordered) {
				return nil, apierr.Invalid("stage_ids", "must have each of the pipeline's %d stages once, and nothing else", len(ordered))
			}
			stage.Position = int32(at)
			ordered[at] = stage
		}
		return ordered, s.saveStages(ctx, w, pipeline.Stages, ordered)
	})
}

// saveStages stores the stages that are new or have changed, and stamps them in place.
func (s *Service) saveStages(ctx context.Context, w *journal.Tx, before, after []Stage) error {
	for i, stage := range after {
		stage.TenantID, stage.UpdatedAt = w.TenantID, w.After(stage)
		if journal.Saved(w, journal.Stage, find(before, func(old *Stage) bool { return old.ID == stage.ID }), stage) {
			after[i] = stage
			if err := s.queries.PutStage(ctx, db.PutStageParams(stage)); err != nil {
				return err
			}
		}
	}
	return nil
}

// DeleteStage deletes a stage that has no cards. The transitions into it stay, with its name.
func (s *Service) DeleteStage(ctx context.Context, target journal.Target) error {
	return s.reconfigure(ctx, func(ctx context.Context, w *journal.Tx, layout *Layout) error {
		stage, err := layout.namedStage(target)
		if err != nil {
			return err
		}
		return s.deleteStage(ctx, w, stage)
	})
}

func (s *Service) deleteStage(ctx context.Context, w *journal.Tx, stage Stage) error {
	if used, err := s.queries.StageHasCards(ctx, w.TenantID, stage.ID); err != nil {
		return err
	} else if used {
		return apierr.Conflict("the stage %s has cards; move or delete them first", stage.Slug)
	}
	w.Deleted(journal.Stage, stage)
	return s.queries.DeleteStage(ctx, w.TenantID, stage.PipelineID, stage.ID)
}
