// Package activity is what happens around a card: the entries that record the past, and the appointments that
// promise the future.
package activity

import (
	"context"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/card"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Service reads and changes entries and appointments.
type Service struct {
	journal *journal.Journal
	queries *db.Queries
	cards   *card.Service
}

// New returns the service.
func New(j *journal.Journal, cards *card.Service) *Service {
	return &Service{journal: j, queries: j.Queries, cards: cards}
}

// Entry is something that happened with a card, a contact or both.
type Entry struct {
	TenantID   uuid.UUID  `json:"-"`
	ID         uuid.UUID  `json:"id" format:"uuid"`
	Type       string     `json:"type" enum:"call,meeting,note"`
	CardID     *uuid.UUID `json:"card_id" format:"uuid" nullable:"true"`
	ContactID  *uuid.UUID `json:"contact_id" format:"uuid" nullable:"true"`
	Title      *string    `json:"title"`
	Body       *string    `json:"body"`
	OccurredAt time.Time  `json:"occurred_at"`
	OwnerID    *uuid.UUID `json:"owner_id" format:"uuid" nullable:"true"`
	Tags       []string   `json:"tags"`
	CreatedBy  *string    `json:"created_by"`
	UpdatedBy  *string    `json:"updated_by"`
	CreatedAt  time.Time  `json:"created_at"`
	UpdatedAt  time.Time  `json:"updated_at"`
}

// Version implements journal.Row.
func (e Entry) Version() (uuid.UUID, time.Time) { return e.ID, e.UpdatedAt }

// EntryPatch is the body of a patch.
type EntryPatch struct {
	form.ReadOnly
	Type       wire.Opt[string]       `json:"type,omitzero" enum:"call,meeting,note"`
	CardID     wire.Opt[uuid.UUID]    `json:"card_id,omitzero" format:"uuid"`
	ContactID  wire.Opt[uuid.UUID]    `json:"contact_id,omitzero" format:"uuid"`
	Title      wire.Opt[string]       `json:"title,omitzero" maxLength:"1000"`
	Body       wire.Opt[string]       `json:"body,omitzero" maxLength:"100000"`
	OccurredAt wire.Opt[wire.Instant] `json:"occurred_at,omitzero" doc:"Now, unless given."`
	OwnerID    wire.Opt[uuid.UUID]    `json:"owner_id,omitzero" format:"uuid"`
	Tags       wire.Opt[[]string]     `json:"tags,omitzero" maxItems:"100" maxLength:"100"`
}

// NewEntry is the body of a create.
type NewEntry struct{ EntryPatch }

// TransformSchema implements huma.SchemaTransformer.
func (NewEntry) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return form.Requiring(s, "type")
}

func (in *EntryPatch) applied(w *journal.Tx, entry Entry) (Entry, error) {
	var f form.Form
	form.Need(&f, "type", &entry.Type, in.Type)
	form.Set(&entry.CardID, in.CardID)
	form.Set(&entry.ContactID, in.ContactID)
	form.Set(&entry.Title, form.Line(in.Title))
	form.Set(&entry.Body, in.Body)
	form.Need(&f, "occurred_at", &entry.OccurredAt, form.Time(in.OccurredAt, w.Zone))
	form.Set(&entry.OwnerID, in.OwnerID)
	form.Tags(&entry.Tags, in.Tags)
	if entry.CardID == nil && entry.ContactID == nil {
		f.Refuse("card_id", "or contact_id is required")
	}
	return entry, f.Err()
}

// EntryQuery asks for a page of entries.
type EntryQuery struct {
	listing.Request
	EntryFilter
}

// EntryFilter selects entries. Its window is on occurred_at.
type EntryFilter struct {
	CardID    *uuid.UUID `query:"card_id" nonBlank:"true" format:"uuid"`
	ContactID *uuid.UUID `query:"contact_id" nonBlank:"true" format:"uuid"`
	Type      string     `query:"type" enum:"call,meeting,note"`
	listing.Window
}

var latestEntries = listing.By("occurred_at", func(e Entry) listing.Key {
	return listing.Key{Value: listing.TimeText(&e.OccurredAt), ID: e.ID}
}).Descending()

// Entries lists entries, the latest to occur first.
func (s *Service) Entries(ctx context.Context, in *EntryQuery) (page.Page[Entry], error) {
	zone, err := s.journal.Zone(ctx)
	if err != nil {
		return page.Page[Entry]{}, err
	}
	query := listing.From(ctx, s.journal.DB, "entries").
		Equal("card_id", in.CardID).Equal("contact_id", in.ContactID).Equal("type", in.Type).During("occurred_at", in.Window, zone)
	return latestEntries.Page(ctx, query, *in.Paging(), in.EntryFilter)
}

// Entry reads an entry.
func (s *Service) Entry(ctx context.Context, id uuid.UUID) (Entry, error) {
	row, err := s.queries.GetEntry(ctx, auth.From(ctx).TenantID, id)
	return Entry(row), journal.Entry.Missing(err, id)
}

// CreateEntry adds an entry.
func (s *Service) CreateEntry(ctx context.Context, in NewEntry) (Entry, error) {
	if in.OccurredAt.Null {
		in.OccurredAt = wire.Opt[wire.Instant]{}
	}
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Entry, error) {
		entry, err := in.applied(w, newEntry(w))
		if err != nil {
			return entry, err
		}
		card, err := s.lockParents(ctx, w, entry.ContactID, entry.CardID)
		if err != nil {
			return entry, err
		}
		return s.saveEntry(ctx, w, nil, entry, card)
	})
}

func newEntry(w *journal.Tx) Entry {
	return Entry{TenantID: w.TenantID, ID: w.NewID(), OccurredAt: w.Now, Tags: []string{}, CreatedBy: w.Actor, CreatedAt: w.Now}
}

// UpdateEntry changes an entry.
func (s *Service) UpdateEntry(ctx context.Context, target journal.Target, in EntryPatch) (Entry, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Entry, error) {
		seen, err := s.Entry(ctx, target.ID)
		if err != nil {
			return seen, err
		}
		form.Set(&seen.CardID, in.CardID)
		card, err := s.lockParents(ctx, w, in.ContactID.Ptr(), seen.CardID)
		if err != nil {
			return seen, err
		}
		before, err := s.lockEntry(ctx, w, target)
		if err != nil {
			return before, err
		}
		after, err := in.applied(w, before)
		if err != nil {
			return after, err
		}
		if reflect.DeepEqual(before.CardID, after.CardID) && before.OccurredAt.Equal(after.OccurredAt) {
			card = nil
		}
		return s.saveEntry(ctx, w, &before, after, card)
	})
}

// DeleteEntry deletes an entry. Its card's last_contact_at stays.
func (s *Service) DeleteEntry(ctx context.Context, target journal.Target) error {
	return s.journal.Do(ctx, func(ctx context.Context, w *journal.Tx) error {
		entry, err := s.lockEntry(ctx, w, target)
		if err != nil {
			return err
		}
		return s.removeEntry(ctx, w, entry)
	})
}

func (s *Service) removeEntry(ctx context.Context, w *journal.Tx, entry Entry) error {
	w.Deleted(journal.Entry, entry)
	return s.queries.DeleteEntry(ctx, w.TenantID, entry.ID)
}

func (s *Service) lockEntry(ctx context.Context, w *journal.Tx, target journal.Target) (Entry, error) {
	row, err := s.queries.LockEntry(ctx, w.TenantID, target.ID)
	return Entry(row), target.Admit(journal.Entry, Entry(row), err)
}

// lockParents takes the locks that come before an entry's own. It returns the card, if there is one.
func (s *Service) lockParents(ctx context.Context, w *journal.Tx, contactID, cardID *uuid.UUID) (*card.Row, error) {
	if err := s.cards.HoldContact(ctx, w, contactID); err != nil || cardID == nil {
		return nil, err
	}
	row, err := s.queries.LockCard(ctx, w.TenantID, *cardID)
	return new(card.Row(row)), pg.OrMissing(err, form.NoSuch("card_id", "card"))
}

// saveEntry also moves the last_contact_at of the locked card, if it is given and is the entry's.
func (s *Service) saveEntry(ctx context.Context, w *journal.Tx, before *Entry, after Entry, card *card.Row) (Entry, error) {
	after.UpdatedAt, after.UpdatedBy = w.After(after), w.Actor
	if !journal.Saved(w, journal.Entry, before, after) {
		return *before, nil
	}
	if card != nil && after.CardID != nil && *after.CardID == card.ID {
		if err := s.cards.Touch(ctx, w, *card, after.OccurredAt); err != nil {
			return after, err
		}
	}
	return after, s.queries.PutEntry(ctx, db.PutEntryParams(after))
}

// ReassignEntries gives a locked contact's entries to another. Given to nobody, those without a card are deleted.
func (s *Service) ReassignEntries(ctx context.Context, w *journal.Tx, from uuid.UUID, to *uuid.UUID) error {
	ids, err := s.queries.LockEntriesOfContact(ctx, w.TenantID, from)
	if err != nil {
		return err
	}
	return journal.Each(ctx, w, ids, s.queries.GetEntries, func(row db.Entry) error {
		before, after := Entry(row), Entry(row)
		if after.ContactID = to; to == nil && after.CardID == nil {
			return s.removeEntry(ctx, w, before)
		}
		_, err := s.saveEntry(ctx, w, &before, after, nil)
		return err
	})
}

// RemoveOfCard deletes a locked card's entries and appointments.
func (s *Service) RemoveOfCard(ctx context.Context, w *journal.Tx, cardID uuid.UUID) error {
	ids, err := s.queries.LockEntriesOfCard(ctx, w.TenantID, cardID)
	if err == nil {
		err = journal.Each(ctx, w, ids, s.queries.GetEntries, func(row db.Entry) error { return s.removeEntry(ctx, w, Entry(row)) })
	}
	if err == nil {
		ids, err = s.queries.LockAppointmentsOfCard(ctx, w.TenantID, cardID)
	}
	if err != nil {
		return err
	}
	return journal.Each(ctx, w, ids, s.queries.GetAppointments, func(row db.Appointment) error { return s.removeAppointment(ctx, w, Appointment(row)) })
}
