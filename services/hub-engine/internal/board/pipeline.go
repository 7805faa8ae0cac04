package board

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Pipeline is a board, with its columns and the definition of its cards.
type Pipeline struct {
	PipelineRow
	Stages     []Stage    `json:"stages"`
	CardFields CardFields `json:"card_fields"`
	CardLabel  db.Label   `json:"card_label"`
}

// PipelineRow is what is stored of a pipeline.
type PipelineRow struct {
	TenantID  uuid.UUID `json:"-"`
	ID        uuid.UUID `json:"id" format:"uuid"`
	Slug      string    `json:"slug"`
	Name      string    `json:"name"`
	Kind      string    `json:"kind"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Version implements journal.Row.
func (p PipelineRow) Version() (uuid.UUID, time.Time) { return p.ID, p.UpdatedAt }

// Derived is the fields of a pipeline that come from its kind.
type Derived struct {
	form.ReadOnly
	CardFields form.Ignored `json:"card_fields,omitzero" readOnly:"true"`
	CardLabel  form.Ignored `json:"card_label,omitzero" readOnly:"true"`
}

// NewPipeline is the body of a create.
type NewPipeline struct {
	Derived
	Slugged
	Name   wire.Opt[string] `json:"name" maxLength:"200" nullable:"false"`
	Kind   string           `json:"kind" maxLength:"100" doc:"A kind's slug."`
	Stages []NewStage       `json:"stages,omitzero" maxItems:"100"`
}

// PipelinePatch is the body of a patch.
type PipelinePatch struct {
	Derived
	Name   wire.Opt[string] `json:"name,omitzero" maxLength:"200"`
	Slug   *string          `json:"slug,omitzero" readOnly:"true"`
	Kind   *string          `json:"kind,omitzero" readOnly:"true"`
	Stages []StagePatch     `json:"stages,omitzero" readOnly:"true"`
}

// Pipelines lists the pipelines, oldest first.
func (s *Service) Pipelines(ctx context.Context, in *listing.Request) (page.Page[Pipeline], error) {
	layout, err := s.Current(ctx)
	if err != nil {
		return page.Page[Pipeline]{}, err
	}
	return listing.InMemory(layout.Pipelines, in.Request, journal.Pipeline, func(p Pipeline) string { return p.ID.String() })
}

// Pipeline reads a pipeline by its id or slug.
func (s *Service) Pipeline(ctx context.Context, name string) (Pipeline, error) {
	layout, err := s.Current(ctx)
	if err != nil {
		return Pipeline{}, err
	}
	return layout.namedPipeline(Named{Name: name})
}

func (l *Layout) namedPipeline(target Named) (Pipeline, error) {
	return named(l.Pipeline(target.Name), "pipeline", target.Name, target.Precondition)
}

// CreatePipeline adds a pipeline and its stages.
func (s *Service) CreatePipeline(ctx context.Context, in NewPipeline) (Pipeline, error) {
	return configure(ctx, s, func(ctx context.Context, w *journal.Tx, layout *Layout) (pipeline Pipeline, err error) {
		var f form.Form
		form.Need(&f, "name", &pipeline.Name, form.Line(in.Name))
		kind := layout.Kind(in.Kind)
		if kind == nil {
			return pipeline, layout.NoSuchKind()
		}
		for i, stage := range in.Stages {
			if form.Line(stage.Name).Ptr() == nil {
				f.Missing("stages", i, "name")
			}
		}
		if err := f.Err(); err != nil {
			return pipeline, err
		}
		if len(layout.Pipelines) >= maxPipelines {
			return pipeline, apierr.Conflict("a tenant can have at most %d pipelines", maxPipelines)
		}
		if pipeline.Slug, err = in.chooseSlug("pipeline", pipeline.Name, func(slug string) bool {
			return layout.Pipeline(slug) != nil || slug == "templates" || slug == "from-template" // Those two are routes.
		}); err != nil {
			return pipeline, err
		}
		pipeline.ID, pipeline.Kind, pipeline.CreatedAt = w.NewID(), kind.Slug, w.Now
		pipeline.CardFields, pipeline.CardLabel = kind.cardFields(), kind.Label
		if pipeline.PipelineRow, err = s.savePipeline(ctx, w, nil, pipeline.PipelineRow); err != nil {
			return pipeline, err
		}
		for _, stage := range in.Stages {
			if _, err := pipeline.add(w, stage); err != nil {
				return pipeline, err
			}
		}
		return pipeline, s.saveStages(ctx, w, nil, pipeline.Stages)
	})
}

// UpdatePipeline renames a pipeline.
func (s *Service) UpdatePipeline(ctx context.Context, target Named, in PipelinePatch) (Pipeline, error) {
	return configure(ctx, s, func(ctx context.Context, w *journal.Tx, layout *Layout) (Pipeline, error) {
		pipeline, err := layout.namedPipeline(target)
		if err != nil {
			return pipeline, err
		}
		var f form.Form
		before := pipeline.PipelineRow
		form.Need(&f, "name", &pipeline.Name, form.Line(in.Name))
		form.Fixed(&f, "slug", pipeline.Slug, in.Slug, "a slug is for life")
		form.Fixed(&f, "kind", pipeline.Kind, in.Kind, "create another pipeline")
		if in.Stages != nil && !pipeline.echoedBy(in.Stages) {
			f.Refuse("stages", "cannot be changed here: use /pipelines/{id}/stages and /stages/{id}")
		}
		if err := f.Err(); err != nil {
			return pipeline, err
		}
		pipeline.PipelineRow, err = s.savePipeline(ctx, w, &before, pipeline.PipelineRow)
		return pipeline, err
	})
}

// echoedBy reports whether the stages are just what a read of the pipeline shows.
func (p *Pipeline) echoedBy(stages []StagePatch) bool {
	if len(stages) != len(p.Stages) {
		return false
	}
	for i, stage := range p.Stages {
		echo := stage
		if stages[i].apply(&echo) != nil || echo.Name != stage.Name || echo.Position != stage.Position || echo.PhaseName() != stage.PhaseName() {
			return false
		}
	}
	return true
}

// DeletePipeline deletes a pipeline that has no cards, and its stages.
func (s *Service) DeletePipeline(ctx context.Context, target Named) error {
	return s.reconfigure(ctx, func(ctx context.Context, w *journal.Tx, layout *Layout) error {
		pipeline, err := layout.namedPipeline(target)
		if err != nil {
			return err
		}
		for _, stage := range pipeline.Stages {
			if err := s.deleteStage(ctx, w, stage); err != nil {
				return err
			}
		}
		w.Deleted(journal.Pipeline, pipeline.PipelineRow)
		return s.queries.DeletePipeline(ctx, w.TenantID, pipeline.ID)
	})
}

func (s *Service) savePipeline(ctx context.Context, w *journal.Tx, before *PipelineRow, after PipelineRow) (PipelineRow, error) {
	after.TenantID, after.UpdatedAt = w.TenantID, w.After(after)
	if !journal.Saved(w, journal.Pipeline, before, after) {
		return *before, nil
	}
	return after, s.queries.PutPipeline(ctx, db.PutPipelineParams(after))
}
