package card

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// Standing is the read-only fields that come from a card's stage.
type Standing struct {
	Kind      *string `json:"kind,omitzero" readOnly:"true"`
	StageName *string `json:"stage_name,omitzero" readOnly:"true"`
	Phase     *string `json:"phase,omitzero" readOnly:"true"`
	Outcome   *string `json:"outcome,omitzero" readOnly:"true"`
}

// check refuses what looks like an attempt to choose the stage by one of these fields. Beside a stage_id they are
// only what a read showed, which may be old by now.
func (in Standing) check(ctx context.Context, f *form.Form, place board.Place, stageID *uuid.UUID, advice string) {
	if stageID == nil && !engine.IsTenantless(ctx) {
		form.Fixed(f, "kind", place.Kind.Slug, in.Kind, "it is the pipeline's")
		form.Fixed(f, "stage_name", place.Stage.Name, in.StageName, advice)
		form.Fixed(f, "phase", place.Stage.PhaseName(), in.Phase, advice)
		form.Fixed(f, "outcome", place.Stage.Outcome, in.Outcome, advice)
	}
}

// NewCard is the body of a create.
type NewCard struct {
	PipelineID uuid.UUID  `json:"pipeline_id" format:"uuid"`
	StageID    *uuid.UUID `json:"stage_id,omitzero" format:"uuid" doc:"The first stage unless given."`
	Standing
	Values
}

// CardPatch is the body of a patch.
type CardPatch struct {
	PipelineID *uuid.UUID `json:"pipeline_id,omitzero" readOnly:"true"`
	StageID    *uuid.UUID `json:"stage_id,omitzero" readOnly:"true"`
	Standing
	Values
}

// Create adds a card.
func (s *Service) Create(ctx context.Context, in NewCard) (Card, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Card, error) {
		layout, err := s.boards.At(ctx, w.Settings)
		if err != nil {
			return Card{}, err
		}
		return s.create(ctx, w, layout, in)
	})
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
		if err := s.queries.LockName(ctx, "cards of "+in.ContactID.Value.String(), w.TenantID); err != nil {
			return Card{}, err
		}
		open, err := s.queries.CardsOfContact(ctx, w.TenantID, in.ContactID.Value, layout.StageIDs(func(p board.Place) bool {
			return p.Pipeline.ID == in.PipelineID && p.Stage.Outcome == board.Open
		}))
		if err != nil {
			return Card{}, err
		}
		if created = len(open) == 0; created {
			return s.create(ctx, w, layout, in)
		}
		newest := slices.MaxFunc(open, func(a, b db.Card) int { return bytes.Compare(a.ID[:], b.ID[:]) })
		place, _ := layout.Place(newest.StageID)
		return placed(Row(newest), place), nil
	})
	return card, created, err
}

func (s *Service) create(ctx context.Context, w *journal.Tx, layout *board.Layout, in NewCard) (Card, error) {
	place, err := in.startingPlace(ctx, layout)
	if err != nil {
		return Card{}, err
	}
	if !in.CompanyID.Sent && in.ContactID.Ptr() != nil && place.Kind.Has("company_id") {
		companyID, err := s.queries.CompanyOfContact(ctx, w.TenantID, in.ContactID.Value)
		if err != nil && !pg.NoRows(err) { // A missing contact is the foreign key's to refuse.
			return Card{}, err
		}
		if companyID != nil {
			in.CompanyID = wire.Some(*companyID)
		}
	}
	row, err := in.applied(w, place.Kind, Row{
		TenantID: w.TenantID, ID: w.NewID(), PipelineID: in.PipelineID, StageID: place.Stage.ID, StageEnteredAt: w.Now,
		CreatedBy: w.Actor, UpdatedBy: w.Actor, CreatedAt: w.Now, UpdatedAt: w.Now,
	}, true)
	if err != nil {
		return Card{}, err
	}
	row.Search = form.Searchable(row.Title)
	journal.Saved(w, journal.Card, nil, row)
	if err := s.queries.InsertCard(ctx, db.InsertCardParams(row)); err != nil {
		return Card{}, err
	}
	return placed(row, place), s.enter(ctx, w, row.ID, place, false)
}

func (in *NewCard) startingPlace(ctx context.Context, layout *board.Layout) (board.Place, error) {
	pipeline := layout.PipelineByID(in.PipelineID)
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

// Update changes a card's fields.
func (s *Service) Update(ctx context.Context, target journal.Target, in CardPatch) (Card, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Card, error) {
		before, place, err := s.lockInPlace(ctx, w, target)
		if err != nil {
			return Card{}, err
		}
		const advice = "use POST /cards/{id}/move"
		var f form.Form
		if !engine.IsTenantless(ctx) { // There these are unknown keys like any other.
			form.Fixed(&f, "pipeline_id", before.PipelineID, in.PipelineID, "a card stays in its pipeline")
			form.Fixed(&f, "stage_id", before.StageID, in.StageID, advice)
		}
		if in.check(ctx, &f, place, in.StageID, advice); f.Err() != nil {
			return Card{}, f.Err()
		}
		after, err := in.applied(w, place.Kind, before, false)
		if err != nil {
			return Card{}, err
		}
		after, err = s.save(ctx, w, journal.Updated, before, after)
		return placed(after, place), err
	})
}

// Touch moves a locked card's last_contact_at forward to a time, but never into the future.
func (s *Service) Touch(ctx context.Context, w *journal.Tx, card Row, at time.Time) error {
	if now := w.After(card); at.After(now) {
		at = now
	}
	if card.LastContactAt != nil && !at.After(*card.LastContactAt) {
		return nil
	}
	after := card
	after.LastContactAt = &at
	_, err := s.save(ctx, w, journal.Updated, card, after)
	return err
}

// Reassign gives a locked contact's cards to another, or to nobody if their kinds allow it.
func (s *Service) Reassign(ctx context.Context, w *journal.Tx, from uuid.UUID, to *uuid.UUID) error {
	rows, err := s.queries.LockCardsOfContact(ctx, w.TenantID, &from)
	if err != nil {
		return err
	}
	for _, row := range rows {
		before, after := Row(row), Row(row)
		place, err := s.placeOf(ctx, w, before)
		if err != nil {
			return err
		}
		if to == nil && place.Kind.Requires("contact_id") {
			return apierr.Conflict("the card %s is of the kind %s, which requires a contact; delete it or give it another first", row.ID, place.Kind.Slug)
		}
		w.After(before)
		after.ContactID = to
		if _, err := s.save(ctx, w, journal.Updated, before, after); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes a locked card that has no entries or appointments left, with its links and transitions.
func (s *Service) Remove(ctx context.Context, w *journal.Tx, card Row) error {
	links, err := s.queries.DeleteLinksOfCard(ctx, w.TenantID, card.ID)
	if err != nil {
		return err
	}
	for _, link := range links {
		w.Deleted(journal.CardLink, linkRow(link))
	}
	w.Deleted(journal.Card, card)
	return s.queries.DeleteCard(ctx, w.TenantID, card.ID)
}
