package card

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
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
	if stageID == nil && !auth.From(ctx).Tenantless {
		form.Fixed(f, "kind", place.Kind.Slug, in.Kind, "it is the pipeline's")
		form.Fixed(f, "stage_name", place.Stage.Name, in.StageName, advice)
		form.Fixed(f, "phase", place.Stage.PhaseName(), in.Phase, advice)
		form.Fixed(f, "outcome", place.Stage.Outcome, in.Outcome, advice)
	}
}

// CardPatch is the body of a patch.
type CardPatch struct {
	PipelineID *uuid.UUID `json:"pipeline_id,omitzero" readOnly:"true"`
	StageID    *uuid.UUID `json:"stage_id,omitzero" readOnly:"true"`
	Standing
	Values
}

// Update changes a card's fields.
func (s *Service) Update(ctx context.Context, target journal.Target, in CardPatch) (Card, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Card, error) {
		if err := s.HoldContact(ctx, w, in.ContactID.Ptr()); err != nil {
			return Card{}, err
		}
		before, place, err := s.lockInPlace(ctx, w, target)
		if err != nil {
			return Card{}, err
		}
		const advice = "use POST /cards/{id}/move"
		var f form.Form
		if !auth.From(ctx).Tenantless { // There these are unknown keys like any other.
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

// HoldContact keeps a contact, if there is one, from being deleted or merged. A write that will refer to a contact
// calls it before it locks a card.
func (s *Service) HoldContact(ctx context.Context, w *journal.Tx, id *uuid.UUID) error {
	if id == nil {
		return nil
	}
	return s.queries.HoldContact(ctx, w.TenantID, *id)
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
	ids, err := s.queries.LockCardsOfContact(ctx, w.TenantID, &from)
	if err != nil {
		return err
	}
	return journal.Each(ctx, w, ids, s.queries.GetCards, func(row db.Card) error {
		before, after := Row(row), Row(row)
		place, err := s.placeOf(ctx, w, before)
		if err != nil {
			return err
		}
		if to == nil && place.Kind.Requires("contact_id") {
			return apierr.Conflict("the card %s is of the kind %s, which requires a contact; delete it or give it another first", row.ID, place.Kind.Slug)
		}
		after.ContactID = to
		_, err = s.save(ctx, w, journal.Updated, before, after)
		return err
	})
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
