package card

import (
	"context"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// NewCard is the body of a create.
type NewCard struct {
	Pipeline string     `json:"pipeline_id" maxLength:"100" doc:"An id or a slug."`
	StageID  *uuid.UUID `json:"stage_id,omitzero" format:"uuid" doc:"The first stage unless given."`
	Standing
	Values
}

// Create adds a card.
func (s *Service) Create(ctx context.Context, in NewCard) (Card, error) {
	return s.createInGroup(ctx, &in)
}

func (s *Service) createAll(ctx context.Context, w *journal.Tx, calls []*worker.Call[*NewCard, Card]) error {
	layout, err := s.boards.At(ctx, w.Settings)
	if err != nil {
		return err
	}
	bodies := make([]*NewCard, len(calls))
	for i, call := range calls {
		bodies[i] = call.In
	}
	companies, err := s.companiesOf(ctx, w, bodies...)
	if err != nil {
		return err
	}
	for _, call := range calls {
		w.OnBehalfOf(call.Ctx)
		call.Out, call.Err = create(call.Ctx, w, layout, companies, *call.In)
	}
	return nil
}

// companiesOf finds the company of each contact whose new card would inherit it. A contact that does not exist is
// left for the foreign key to refuse.
func (s *Service) companiesOf(ctx context.Context, w *journal.Tx, cards ...*NewCard) (map[uuid.UUID]*uuid.UUID, error) {
	var contactIDs []uuid.UUID
	for _, in := range cards {
		if !in.CompanyID.Sent && in.ContactID.Ptr() != nil {
			contactIDs = append(contactIDs, in.ContactID.Value)
		}
	}
	if len(contactIDs) == 0 {
		return nil, nil
	}
	contacts, err := s.queries.CompaniesOfContacts(ctx, contactIDs, w.TenantID)
	companies := make(map[uuid.UUID]*uuid.UUID, len(contacts))
	for _, contact := range contacts {
		companies[contact.ID] = contact.CompanyID
	}
	return companies, err
}

// FindOrCreate returns the contact's newest open card in the pipeline, or else creates this one.
func (s *Service) FindOrCreate(ctx context.Context, in NewCard) (card Card, created bool, err error) {
	if in.ContactID.Ptr() == nil {
		return card, false, apierr.Invalid("contact_id", "is required: the card is looked for among that contact's")
	}
	card, err = journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Card, error) {
		layout, err := s.boards.At(ctx, w.Settings)
		if err != nil {
			return Card{}, err
		}
		pipeline := layout.Pipeline(in.Pipeline)
		in, err := in.opening(pipeline)
		if err != nil {
			return Card{}, err
		}
		if err := s.queries.LockName(ctx, "cards of "+in.ContactID.Value.String(), w.TenantID); err != nil {
			return Card{}, err
		}
		newest, err := s.queries.NewestCardOfContact(ctx, w.TenantID, in.ContactID.Value, layout.StageIDs(func(p board.Place) bool {
			return p.Pipeline == pipeline && p.Stage.Outcome == board.Open
		}))
		if created = pg.NoRows(err); created {
			companies, err := s.companiesOf(ctx, w, &in)
			if err != nil {
				return Card{}, err
			}
			return create(ctx, w, layout, companies, in)
		}
		if err != nil {
			return Card{}, err
		}
		place, _ := layout.Place(newest.StageID)
		return placed(Row(newest), place), nil
	})
	return card, created, err
}

// opening is the card in the pipeline's first open stage, unless it names another. In a closed one, the next call
// would not find it.
func (in NewCard) opening(pipeline *board.Pipeline) (NewCard, error) {
	if pipeline == nil {
		return in, form.NoSuch("pipeline_id", "pipeline")
	}
	for _, stage := range pipeline.Stages {
		if stage.Outcome == board.Open && (in.StageID == nil || *in.StageID == stage.ID) {
			in.StageID = &stage.ID
			return in, nil
		}
	}
	return in, apierr.Invalid("stage_id", "must be an open stage of the pipeline %s", pipeline.Slug)
}

func create(ctx context.Context, w *journal.Tx, layout *board.Layout, companies map[uuid.UUID]*uuid.UUID, in NewCard) (Card, error) {
	place, err := in.startingPlace(ctx, layout)
	if err != nil {
		return Card{}, err
	}
	if inherited := companies[in.ContactID.Value]; inherited != nil && !in.CompanyID.Sent && place.Kind.Has("company_id") {
		in.CompanyID = wire.Some(*inherited)
	}
	row, err := in.applied(w, place.Kind, Row{
		TenantID: w.TenantID, ID: w.NewID(), PipelineID: place.Pipeline.ID, StageID: place.Stage.ID, StageEnteredAt: w.Now,
		CreatedBy: w.Actor, UpdatedBy: w.Actor, CreatedAt: w.Now, UpdatedAt: w.Now,
	}, true)
	if err != nil {
		return Card{}, err
	}
	row.Search = form.Searchable(row.Title)
	journal.Saved(w, journal.Card, nil, row)
	if err := w.Inserts.InsertCard(ctx, db.InsertCardParams(row)); err != nil {
		return Card{}, err
	}
	return placed(row, place), w.Inserts.InsertTransition(ctx, arrival(w, row.ID, place))
}

func (in *NewCard) startingPlace(ctx context.Context, layout *board.Layout) (board.Place, error) {
	pipeline := layout.Pipeline(in.Pipeline)
	switch {
	case pipeline == nil:
		return vanished, form.NoSuch("pipeline_id", "pipeline")
	case len(pipeline.Stages) == 0:
		return vanished, apierr.Invalid("pipeline_id", "names a pipeline without stages; add one first")
	}
	place, _ := layout.Place(pipeline.Stages[0].ID)
	if in.StageID != nil {
		if place, _ = layout.Place(*in.StageID); place.Pipeline != pipeline {
			return vanished, notAStageOf(pipeline, "stage_id", func(s board.Stage) string { return s.ID.String() })
		}
	}
	var f form.Form
	in.check(ctx, &f, place, in.StageID, "choose the stage with stage_id")
	return place, f.Err()
}
