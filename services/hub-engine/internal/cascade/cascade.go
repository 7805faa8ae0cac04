// Package cascade has the writes that reach across the hub: deleting a card, and deleting or merging a contact.
// Every row that they remove or change gets its own history entry and event, in the one transaction.
package cascade

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/services/hub-engine/internal/activity"
	"github.com/nicetry/engines/services/hub-engine/internal/card"
	"github.com/nicetry/engines/services/hub-engine/internal/directory"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// Service runs the cascades. Each starts by locking its row, which holds back any write that would refer to it.
type Service struct {
	Journal   *journal.Journal
	Directory *directory.Service
	Cards     *card.Service
	Activity  *activity.Service
}

// DeleteCard deletes a card with its entries, appointments, links and transitions.
func (s *Service) DeleteCard(ctx context.Context, target journal.Target) error {
	return s.Journal.Do(ctx, func(ctx context.Context, w *journal.Tx) error {
		row, err := s.Cards.Lock(ctx, w, target)
		if err != nil {
			return err
		}
		if err := s.Activity.RemoveOfCard(ctx, w, row.ID); err != nil {
			return err
		}
		return s.Cards.Remove(ctx, w, row)
	})
}

// DeleteContact deletes a contact with its identities and the entries that are only about it.
func (s *Service) DeleteContact(ctx context.Context, target journal.Target) error {
	return s.Journal.Do(ctx, func(ctx context.Context, w *journal.Tx) error {
		contact, err := s.Directory.LockContact(ctx, w, target)
		if err != nil {
			return err
		}
		if err := s.reassign(ctx, w, contact.ID, nil); err != nil {
			return err
		}
		return s.Directory.RemoveContact(ctx, w, contact)
	})
}

// Merge is the body of a merge.
type Merge struct {
	SourceID uuid.UUID `json:"source_id" format:"uuid" doc:"The contact that is deleted."`
}

// MergeContacts folds the source into the contact.
func (s *Service) MergeContacts(ctx context.Context, id uuid.UUID, in Merge) (directory.Contact, error) {
	if in.SourceID == id {
		return directory.Contact{}, apierr.Invalid("source_id", "must be another contact: one cannot be merged with itself")
	}
	return journal.Write(ctx, s.Journal, func(ctx context.Context, w *journal.Tx) (none directory.Contact, _ error) {
		if err := s.Directory.LockMatching(ctx, w); err != nil {
			return none, err
		}
		contact, err := s.Directory.LockContact(ctx, w, journal.Target{ID: id})
		if err != nil {
			return none, err
		}
		source, err := s.Directory.LockContact(ctx, w, journal.Target{ID: in.SourceID})
		if _, missing := errors.AsType[*apierr.Error](err); missing {
			return none, form.NoSuch("source_id", "contact")
		} else if err != nil {
			return none, err
		}
		if err := s.reassign(ctx, w, in.SourceID, &id); err != nil {
			return none, err
		}
		return s.Directory.Absorb(ctx, w, contact, source)
	})
}

func (s *Service) reassign(ctx context.Context, w *journal.Tx, from uuid.UUID, to *uuid.UUID) error {
	if err := s.Cards.Reassign(ctx, w, from, to); err != nil {
		return err
	}
	return s.Activity.ReassignEntries(ctx, w, from, to)
}
