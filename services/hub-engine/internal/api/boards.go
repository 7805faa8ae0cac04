package api

import (
	"context"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

type (
	byKind struct {
		Slug string `path:"slug"`
	}
	kindTarget struct {
		Slug string `path:"slug"`
		journal.Precondition
	}
	kindPatchInput struct {
		Slug string `path:"slug"`
		journal.Precondition
		Body board.KindPatch
	}
)

func (a *API) kinds(e *engine.Engine) {
	r := resourceOf(e, "kinds")
	list(r.route("listKinds", "GET /kinds", "List the kinds of card, oldest first."), a.Boards.Kinds)
	post(r.route("createKind", "POST /kinds", "Create a kind. It needs a slug, a label or both.").creating(), a.Boards.CreateKind)
	handle(r.route("getKind", "GET /kinds/{slug}", "Get a kind."),
		func(ctx context.Context, in *byKind) (versioned[board.Kind], error) {
			return withETag(a.Boards.Kind(ctx, in.Slug))
		})
	handle(r.route("updateKind", "PATCH /kinds/{slug}", "Change a kind. Each part or list that is sent replaces the old one; removing or retyping what a card uses is 409."),
		func(ctx context.Context, in *kindPatchInput) (versioned[board.Kind], error) {
			return withETag(a.Boards.UpdateKind(ctx, board.Named{Name: in.Slug, Precondition: in.Precondition}, in.Body))
		})
	handle(r.route("deleteKind", "DELETE /kinds/{slug}", "Delete a kind. 409 if it is built in or has pipelines."),
		func(ctx context.Context, in *kindTarget) (engine.None, error) {
			return noContent(a.Boards.DeleteKind(ctx, board.Named{Name: in.Slug, Precondition: in.Precondition}))
		})
}

type (
	byPipeline struct {
		Name string `path:"id" doc:"The pipeline's id or slug."`
	}
	pipelineAndBody[T any] struct {
		Name string `path:"id" doc:"The pipeline's id or slug."`
		Body T
	}
	pipelinePatchInput struct {
		board.Named
		Body board.PipelinePatch
	}
)

func (a *API) pipelines(e *engine.Engine) {
	r := resourceOf(e, "pipelines")
	list(r.route("listPipelines", "GET /pipelines", "List the pipelines with their stages, oldest first."), a.Boards.Pipelines)
	post(r.route("createPipeline", "POST /pipelines", "Create a pipeline, with any stages.").creating(), a.Boards.CreatePipeline)
	list(r.route("listTemplates", "GET /pipelines/templates", "List the templates, by name."), board.Templates)
	post(r.route("createPipelineFromTemplate", "POST /pipelines/from-template", "Create a pipeline with a template's stages.").creating(),
		a.Boards.CreateFromTemplate)
	handle(r.route("getPipeline", "GET /pipelines/{id}", "Get a pipeline by its id or slug."),
		func(ctx context.Context, in *byPipeline) (versioned[board.Pipeline], error) {
			return withETag(a.Boards.Pipeline(ctx, in.Name))
		})
	handle(r.route("updatePipeline", "PATCH /pipelines/{id}", "Rename a pipeline."),
		func(ctx context.Context, in *pipelinePatchInput) (versioned[board.Pipeline], error) {
			return withETag(a.Boards.UpdatePipeline(ctx, in.Named, in.Body))
		})
	handle(r.route("deletePipeline", "DELETE /pipelines/{id}", "Delete a pipeline and its stages. 409 if it has cards."),
		func(ctx context.Context, in *board.Named) (engine.None, error) {
			return noContent(a.Boards.DeletePipeline(ctx, *in))
		})

	list(r.route("listStages", "GET /pipelines/{id}/stages", "List a pipeline's stages by position."), a.Boards.Stages)
	handle(r.route("createStage", "POST /pipelines/{id}/stages", "Add a stage.").creating(),
		func(ctx context.Context, in *pipelineAndBody[board.NewStage]) (board.Stage, error) {
			return a.Boards.CreateStage(ctx, in.Name, in.Body)
		})
	handle(r.tenantOnly().route("orderStages", "PUT /pipelines/{id}/stages/order", "Put a pipeline's stages in this order."),
		func(ctx context.Context, in *pipelineAndBody[board.StageOrder]) ([]board.Stage, error) {
			return a.Boards.OrderStages(ctx, in.Name, in.Body)
		})
	read(r.route("getStage", "GET /stages/{id}", "Get a stage."), a.Boards.Stage)
	update(r.route("updateStage", "PATCH /stages/{id}", "Change a stage's name, phase or position."), a.Boards.UpdateStage)
	remove(r.route("deleteStage", "DELETE /stages/{id}", "Delete a stage. 409 if it has cards; transitions into it stay, with a null stage_id."),
		a.Boards.DeleteStage)
}
