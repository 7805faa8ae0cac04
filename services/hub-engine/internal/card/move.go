package card

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Move is the body of a move. It names the stage in exactly one way.
type Move struct {
	StageID         *uuid.UUID `json:"stage_id,omitzero" format:"uuid"`
	StageSlug       string     `json:"stage_slug,omitzero" maxLength:"100"`
	Phase           string     `json:"phase,omitzero" maxLength:"100" doc:"The first stage with this phase, unless the card is in one."`
	ExpectedStageID *uuid.UUID `json:"expected_stage_id,omitzero" format:"uuid" doc:"409 if the card is in another."`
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
			revisit, err := s.queries.EndStay(ctx, after.StageID, w.TenantID, id, w.Now)
			if err != nil {
				return Card{}, err
			}
			if err := enter(ctx, w, id, to, revisit); err != nil {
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
	switch byID, bySlug, byPhase := in.StageID != nil, in.StageSlug != "", in.Phase != ""; {
	case byID && !bySlug && !byPhase:
		field, wanted, nameOf = "stage_id", in.StageID.String(), func(s board.Stage) string { return s.ID.String() }
	case bySlug && !byID && !byPhase:
		field, wanted, nameOf = "stage_slug", in.StageSlug, func(s board.Stage) string { return s.Slug }
	case byPhase && !byID && !bySlug:
		field, wanted, nameOf = "phase", in.Phase, board.Stage.PhaseName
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

// Transition is a card's arrival in a stage, as things were then.
type Transition struct {
	ID         uuid.UUID  `json:"id" format:"uuid"`
	CardID     uuid.UUID  `json:"card_id" format:"uuid"`
	PipelineID uuid.UUID  `json:"pipeline_id" format:"uuid"`
	StageID    *uuid.UUID `json:"stage_id" format:"uuid" nullable:"true" doc:"Null once the stage is deleted."`
	StageName  string     `json:"stage_name"`
	Phase      *string    `json:"phase"`
	Actor      *string    `json:"actor"`
	EnteredAt  time.Time  `json:"entered_at"`
}

func enter(ctx context.Context, w *journal.Tx, cardID uuid.UUID, place board.Place, revisit bool) error {
	return w.Inserts.InsertTransition(ctx, db.InsertTransitionParams{
		TenantID: w.TenantID, ID: w.NewID(), CardID: cardID, PipelineID: place.Pipeline.ID, StageID: &place.Stage.ID,
		StageName: place.Stage.Name, Phase: place.Stage.Phase, Actor: w.Actor, EnteredAt: w.Now, Revisit: revisit,
	})
}

var oldestTransitions = listing.ByCreation(func(t Transition) uuid.UUID { return t.ID })

// StageHistory lists a card's transitions, oldest first.
func (s *Service) StageHistory(ctx context.Context, in *listing.Children) (page.Page[Transition], error) {
	if _, err := s.Get(ctx, in.ID); err != nil {
		return page.Page[Transition]{}, err
	}
	query := listing.From(ctx, s.journal.DB, "card_stage_transitions").Where("card_id = ?", in.ID)
	return oldestTransitions.Page(ctx, query, *in.Paging(), in.ID)
}

// TransitionQuery asks for a page of the tenant's transitions.
type TransitionQuery struct {
	listing.Request
	TransitionFilter
}

// TransitionFilter selects transitions.
type TransitionFilter struct {
	Pipeline string `query:"pipeline_id" doc:"An id or a slug."`
	listing.Window
}

// Transitions lists the tenant's transitions, newest first.
func (s *Service) Transitions(ctx context.Context, in *TransitionQuery) (page.Page[Transition], error) {
	zone, err := s.journal.Zone(ctx)
	if err != nil {
		return page.Page[Transition]{}, err
	}
	query := listing.From(ctx, s.journal.DB, "card_stage_transitions").CreatedDuring("id", in.Window, zone)
	if in.Pipeline != "" {
		layout, err := s.boards.Current(ctx)
		if err != nil {
			return page.Page[Transition]{}, err
		}
		if query, err = (&Query{Pipeline: in.Pipeline}).narrowByPlace(query, layout); err != nil {
			return page.Page[Transition]{}, err
		}
	}
	return oldestTransitions.Descending().Page(ctx, query, *in.Paging(), in.TransitionFilter)
}
