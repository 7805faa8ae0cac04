package directory

import (
	"context"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// The limits of what merges and imports add to.
const (
	maxListed = 100 // Tags, and identities.
	maxNotes  = 100_000
)

// Contact is a person.
type Contact struct {
	TenantID   uuid.UUID  `json:"-"`
	ID         uuid.UUID  `json:"id" format:"uuid"`
	Name       *string    `json:"name"`
	Phone      *string    `json:"phone"`
	Email      *string    `json:"email"`
	CompanyID  *uuid.UUID `json:"company_id" format:"uuid" nullable:"true"`
	Notes      *string    `json:"notes"`
	Tags       []string   `json:"tags"`
	Identities []Identity `json:"identities"`
	PhoneKey   *string    `json:"-"`
	EmailKey   *string    `json:"-"`
	Search     string     `json:"-"`
	CreatedBy  *string    `json:"created_by"`
	UpdatedBy  *string    `json:"updated_by"`
	CreatedAt  time.Time  `json:"created_at"`
	UpdatedAt  time.Time  `json:"updated_at"`
}

// Version implements journal.Row.
func (c Contact) Version() (uuid.UUID, time.Time) { return c.ID, c.UpdatedAt }

// ContactFields is the body of a create or a patch.
type ContactFields struct {
	form.ReadOnly
	Name       wire.Opt[string]        `json:"name,omitzero" maxLength:"500"`
	Phone      wire.Opt[string]        `json:"phone,omitzero" maxLength:"100" doc:"Stored in E.164 if it reads as a number; without + it is tried as Argentine."`
	Email      wire.Opt[string]        `json:"email,omitzero" maxLength:"254"`
	CompanyID  wire.Opt[uuid.UUID]     `json:"company_id,omitzero" format:"uuid"`
	Notes      wire.Opt[string]        `json:"notes,omitzero" maxLength:"100000"`
	Tags       wire.Opt[[]string]      `json:"tags,omitzero" maxItems:"100" maxLength:"100"`
	Identities wire.Opt[[]NewIdentity] `json:"identities,omitzero" maxItems:"100"`
}

// applied is the contact with the fields that were sent.
func (in ContactFields) applied(w *journal.Tx, contact Contact) (Contact, error) {
	var f form.Form
	form.Set(&contact.Name, form.Line(in.Name))
	setPhone(&contact.Phone, in.Phone)
	setEmail(&f, &contact.Email, in.Email)
	form.Set(&contact.CompanyID, in.CompanyID)
	form.Set(&contact.Notes, in.Notes)
	form.Tags(&contact.Tags, in.Tags)
	if in.Identities.Sent {
		contact.Identities = replaceIdentities(w, contact.Identities, in.Identities.Value)
	}
	contact.setKeys()
	return contact, f.Err()
}

func (c *Contact) setKeys() {
	key := func(text *string, keyOf func(string) string) *string {
		if text == nil {
			return nil
		}
		return form.Line(wire.Some(keyOf(*text))).Ptr()
	}
	c.PhoneKey, c.EmailKey = key(c.Phone, phoneKey), key(c.Email, emailKey)
}

func (c *Contact) check() error {
	switch {
	case c.Name == nil && c.Phone == nil && c.Email == nil && len(c.Identities) == 0:
		return apierr.Invalid("name", "is required, unless the contact has a phone, an email or an identity")
	case len(c.Identities) > maxListed:
		return apierr.Invalid("identities", "would be more than %d", maxListed)
	case c.Notes != nil && utf8.RuneCountInString(*c.Notes) > maxNotes:
		return apierr.Invalid("notes", "would be more than %d characters", maxNotes)
	case len(c.Tags) > maxListed:
		return apierr.Invalid("tags", "would be more than %d", maxListed)
	}
	return nil
}

// ContactQuery asks for a page of contacts.
type ContactQuery struct {
	listing.Request
	ContactFilter
}

// ContactFilter selects contacts.
type ContactFilter struct {
	Q         string      `query:"q" maxLength:"200" doc:"Part of the name, email or phone."`
	Phone     string      `query:"phone" nonBlank:"true" maxLength:"100" doc:"In any spelling, with or without the mobile 9."`
	Email     string      `query:"email" nonBlank:"true"`
	CompanyID *uuid.UUID  `query:"company_id" nonBlank:"true" format:"uuid"`
	Tags      []string    `query:"tag" doc:"Has all of them."`
	IDs       []uuid.UUID `query:"ids" nonBlank:"true" comma:"true" format:"uuid"`
}

var newestContacts = listing.ByCreation(func(c Contact) uuid.UUID { return c.ID }).Descending()

// Contacts lists contacts, newest first.
func (s *Service) Contacts(ctx context.Context, in *ContactQuery) (page.Page[Contact], error) {
	query := listing.From(ctx, s.journal.DB, "contacts").Search(in.Q, phoneSearch(in.Q)).
		Equal("company_id", in.CompanyID).Tagged(in.Tags).Among("id", in.IDs)
	if in.Email != "" {
		query = query.Where("email_key = ?", emailKey(in.Email))
	}
	if keys := phoneKeys(in.Phone); len(keys) > 0 {
		query = query.Where("phone_key = ANY (?)", keys)
	} else if in.Phone != "" {
		query = query.Sift("phone = ?", strings.TrimSpace(in.Phone)).Search(in.Phone) // The search lends its index.
	}
	return newestContacts.Page(ctx, query, *in.Paging(), in.ContactFilter)
}

// Contact reads a contact.
func (s *Service) Contact(ctx context.Context, id uuid.UUID) (Contact, error) {
	row, err := s.queries.GetContact(ctx, auth.From(ctx).TenantID, id)
	return Contact(row), journal.Contact.Missing(err, id)
}

// CreateContact adds a contact.
func (s *Service) CreateContact(ctx context.Context, in ContactFields) (Contact, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Contact, error) {
		contact, err := in.applied(w, newContact(w))
		if err != nil {
			return contact, err
		}
		return s.claimAndSave(ctx, w, nil, contact)
	})
}

func newContact(w *journal.Tx) Contact {
	return Contact{TenantID: w.TenantID, ID: w.NewID(), Identities: []Identity{}, CreatedBy: w.Actor, CreatedAt: w.Now}
}

// UpdateContact changes a contact.
func (s *Service) UpdateContact(ctx context.Context, target journal.Target, in ContactFields) (Contact, error) {
	return s.editContact(ctx, target, in.applied)
}

func (s *Service) editContact(ctx context.Context, target journal.Target, edit func(*journal.Tx, Contact) (Contact, error)) (Contact, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Contact, error) {
		row, err := s.queries.LockContactForEdit(ctx, w.TenantID, target.ID)
		before := Contact(row)
		if err := target.Admit(journal.Contact, before, err); err != nil {
			return before, err
		}
		w.After(before)
		after, err := edit(w, before)
		if err != nil {
			return after, err
		}
		return s.claimAndSave(ctx, w, &before, after)
	})
}

// LockContact reads a contact, and keeps others from changing it or referring to it until the write ends.
func (s *Service) LockContact(ctx context.Context, w *journal.Tx, target journal.Target) (Contact, error) {
	row, err := s.queries.LockContact(ctx, w.TenantID, target.ID)
	return Contact(row), target.Admit(journal.Contact, Contact(row), err)
}

// RemoveContact deletes a locked contact that nothing refers to any more.
func (s *Service) RemoveContact(ctx context.Context, w *journal.Tx, contact Contact) error {
	w.Deleted(journal.Contact, contact)
	return s.queries.DeleteContact(ctx, w.TenantID, contact.ID)
}

// claimAndSave is saveContact for a contact whose new identities may be someone else's.
func (s *Service) claimAndSave(ctx context.Context, w *journal.Tx, before *Contact, after Contact) (Contact, error) {
	for _, key := range keysOnlyIn(&after, before) {
		if owner, found, err := s.findByIdentity(ctx, key); err != nil {
			return after, err
		} else if found {
			return after, key.taken(owner.ID)
		}
	}
	return s.saveContact(ctx, w, before, after)
}

func (s *Service) saveContact(ctx context.Context, w *journal.Tx, before *Contact, after Contact) (Contact, error) {
	if err := after.check(); err != nil {
		return after, err
	}
	after.Search = form.Searchable(after.Name, after.Email, after.Phone, phoneSearchable(after.Phone))
	after.UpdatedAt, after.UpdatedBy = w.After(after), w.Actor
	if !journal.Saved(w, journal.Contact, before, after) {
		return *before, nil
	}
	err := s.queries.PutContact(ctx, db.PutContactParams(after))
	for _, key := range keysOnlyIn(before, &after) {
		err = errors.Join(err, s.queries.DeleteIdentityOwner(ctx, w.TenantID, key.Channel, key.AccountID, key.ExternalID))
	}
	for _, key := range keysOnlyIn(&after, before) {
		err = errors.Join(err, s.queries.InsertIdentityOwner(ctx, w.TenantID, key.Channel, key.AccountID, key.ExternalID, after.ID))
	}
	return after, err
}
