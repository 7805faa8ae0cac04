package card

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// Move is the body of a move. It names the stage in exactly one way.
type Move struct {
	StageID         *uuid.UUID       `json:"stage_id,omitzero" format:"uuid"`
	StageSlug       string           `json:"stage_slug,omitzero" maxLength:"100"`
	Phase           wire.Opt[string] `json:"phase,omitzero" enum:"entrada,contacto,reunion,oportunidad,ganado,perdido,frio,tibio,hecho,descartado" doc:"The first stage with this phase, unless the card is in one."`
	ExpectedStageID *uuid.UUID       `json:"expected_stage_id,omitzero" format:"uuid" doc:"409 if the card is in another."`
	Loss
}

// Move takes a card to another stage of its pipeline.
func (s *Service) Move(ctx context.Context, id uuid.UUID, in Move) (Card, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Card, error) {
		before, from, err := s.lockInPlace(ctx, w, journal.Target{ID: id})
		if err != nil {
			return Card{}, err
		}
		to := from
		if to.Stage, err = in.destination(from); err != nil {
			return Card{}, err
		}
		if in.ExpectedStageID != nil && *in.ExpectedStageID != before.StageID {
			return Card{}, apierr.Conflict("the card is not in the expected stage: it is in %s (%s)", from.Stage.Slug, before.StageID)
		}
		after, deed, e, loss := before, journal.Updated, edit{kind: from.Kind}, in.Loss
		if from.Stage.Outcome == board.Lost && to.Stage.Outcome != board.Lost {
			loss = loss.undone(from.Kind)
		}
		if loss.applyLoss(&e, &after); e.Err() != nil {
			return Card{}, e.Err()
		}
		if to.Stage.ID != before.StageID {
			after.StageID, after.StageEnteredAt = to.Stage.ID, w.Now
			deed = journal.Deed{Action: "move", Verb: "moved", Move: &journal.Move{
				FromStageID: before.StageID, ToStageID: after.StageID, PipelineID: after.PipelineID,
			}}
			if err := s.queries.InsertNextTransition(ctx, db.InsertNextTransitionParams(arrival(w, id, to))); err != nil {
				return Card{}, err
			}
		}
		after, err = s.save(ctx, w, deed, before, after)
		return placed(after, to), err
	})
}

func (in *Move) destination(from board.Place) (*board.Stage, error) {
	var field, wanted string
	var nameOf func(board.Stage) string
	switch byID, bySlug, byPhase := in.StageID != nil, in.StageSlug != "", in.Phase.Value != ""; {
	case byID && !bySlug && !byPhase:
		field, wanted, nameOf = "stage_id", in.StageID.String(), func(s board.Stage) string { return s.ID.String() }
	case bySlug && !byID && !byPhase:
		field, wanted, nameOf = "stage_slug", in.StageSlug, func(s board.Stage) string { return s.Slug }
	case byPhase && !byID && !bySlug:
		field, wanted, nameOf = "phase", in.Phase.Value, board.Stage.PhaseName
	default:
		return nil, apierr.Invalid("stage_id", "or stage_slug or phase is required, and only one of them")
	}
	if nameOf(*from.Stage) == wanted {
		return from.Stage, nil
	}
	at := slices.IndexFunc(from.Pipeline.Stages, func(s board.Stage) bool { return nameOf(s) == wanted })
	if at < 0 {
		return nil, notAStageOf(from.Pipeline, field, nameOf)
	}
	return &from.Pipeline.Stages[at], nil
}

func notAStageOf(pipeline *board.Pipeline, field string, nameOf func(board.Stage) string) error {
	var names []string
	for _, stage := range pipeline.Stages {
		names = append(names, nameOf(stage))
	}
	return apierr.Invalid(field, "must be that of a stage of the pipeline %s: %s",
		pipeline.Slug, cmp.Or(strings.Join(form.Distinct(names), ", "), "none has one"))
}
