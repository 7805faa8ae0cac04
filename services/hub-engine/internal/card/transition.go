package card

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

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

func arrival(w *journal.Tx, cardID uuid.UUID, place board.Place) db.InsertTransitionParams {
	return db.InsertTransitionParams{
		TenantID: w.TenantID, ID: w.NewID(), CardID: cardID, PipelineID: place.Pipeline.ID, StageID: &place.Stage.ID,
		StageName: place.Stage.Name, Phase: place.Stage.Phase, Actor: w.Actor, EnteredAt: w.Now,
	}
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
