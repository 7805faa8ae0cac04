package directory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// The things by which two contacts can be one person, from the surest down.
const (
	byIdentity = "identity"
	byPhone    = "phone"
	byEmail    = "email"
)

// clue is one value that points to a person.
type clue struct {
	by       string
	identity IdentityKey
	key      string
}

func (c *Contact) clues() (clues []clue) {
	for _, identity := range c.Identities {
		clues = append(clues, clue{by: byIdentity, identity: keyOf(identity)})
	}
	if c.PhoneKey != nil {
		clues = append(clues, clue{by: byPhone, key: *c.PhoneKey})
	}
	if c.EmailKey != nil {
		clues = append(clues, clue{by: byEmail, key: *c.EmailKey})
	}
	return clues
}

// LockMatching makes the writes that match or merge contacts take turns, so that none creates a person whom another
// is just creating or moving. It comes before any contact's lock.
func (s *Service) LockMatching(ctx context.Context, w *journal.Tx) error {
	return s.queries.LockName(ctx, "matching contacts", w.TenantID)
}

// lockMatches locks the contacts that share a clue with any of the drafts.
func (s *Service) lockMatches(ctx context.Context, w *journal.Tx, drafts ...Contact) ([]db.Contact, error) {
	wanted := db.LockMatchingContactsParams{TenantID: w.TenantID}
	for _, draft := range drafts {
		for _, clue := range draft.clues() {
			switch clue.by {
			case byIdentity:
				wanted.Channels = append(wanted.Channels, clue.identity.Channel)
				wanted.AccountIds = append(wanted.AccountIds, clue.identity.AccountID)
				wanted.ExternalIds = append(wanted.ExternalIds, clue.identity.ExternalID)
			case byPhone:
				wanted.PhoneKeys = append(wanted.PhoneKeys, clue.key)
			default:
				wanted.EmailKeys = append(wanted.EmailKeys, clue.key)
			}
		}
	}
	if err := s.LockMatching(ctx, w); err != nil {
		return nil, err
	}
	return s.queries.LockMatchingContacts(ctx, wanted)
}

// ContactSought is the body of a find-or-create.
type ContactSought struct {
	Identity   NewIdentity   `json:"identity"`
	Defaults   ContactFields `json:"defaults,omitzero" doc:"Used only if the contact is created."`
	MatchPhone bool          `json:"match_phone,omitzero" doc:"Give the identity to the contact with defaults.phone, if exactly one has it."`
}

// FindOrCreateContact returns the contact with an identity, creating it if need be.
func (s *Service) FindOrCreateContact(ctx context.Context, in ContactSought) (contact Contact, created bool, err error) {
	key := in.Identity.tidy()
	if contact, found, err := s.findByIdentity(ctx, key); err != nil || found {
		return contact, false, err
	}
	in.Defaults.Identities.Sent = true
	in.Defaults.Identities.Value = slices.Insert(in.Defaults.Identities.Value, 0, in.Identity)

	contact, err = journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Contact, error) {
		created = false
		draft, err := in.Defaults.applied(w, newContact(w))
		if err != nil {
			return draft, err
		}
		matches, err := s.lockMatches(ctx, w, draft)
		if err != nil {
			return draft, err
		}
		var samePhone []Contact
		for _, match := range matches {
			if key.in(match.Identities) >= 0 {
				return Contact(match), nil
			}
			if draft.PhoneKey != nil && match.PhoneKey != nil && *match.PhoneKey == *draft.PhoneKey {
				samePhone = append(samePhone, Contact(match))
			}
		}
		if in.MatchPhone && len(samePhone) == 1 {
			return s.claimAndSave(ctx, w, &samePhone[0], united(samePhone[0], Contact{Identities: draft.Identities[:1]}))
		}
		created = true
		return s.claimAndSave(ctx, w, nil, draft)
	})
	if _, refused := errors.AsType[*apierr.Error](err); refused { // A plain create may have just taken the identity.
		if owner, found, failure := s.findByIdentity(ctx, key); failure != nil || found {
			return owner, false, failure
		}
	}
	return contact, created, err
}

// united is a contact with its blanks filled from another, and with the tags and identities of both.
func united(contact, other Contact) Contact {
	fill := func(own, others *string) *string {
		if own != nil && strings.TrimSpace(*own) != "" {
			return own
		}
		return cmp.Or(others, own)
	}
	contact.Name, contact.Notes = fill(contact.Name, other.Name), fill(contact.Notes, other.Notes)
	contact.Email = fill(contact.Email, other.Email)
	// A real number beats a placeholder, and the same number is better with its mobile 9.
	if contact.Phone == nil || other.PhoneKey != nil &&
		(contact.PhoneKey == nil || *contact.PhoneKey == *other.PhoneKey && strings.HasPrefix(*other.Phone, argentineMobile)) {
		contact.Phone = other.Phone
	}
	contact.CompanyID = cmp.Or(contact.CompanyID, other.CompanyID)
	contact.Tags = form.Distinct(contact.Tags, other.Tags)
	contact.Identities = slices.Clone(contact.Identities)
	for _, identity := range other.Identities {
		if keyOf(identity).in(contact.Identities) < 0 {
			contact.Identities = append(contact.Identities, identity)
		}
	}
	contact.setKeys()
	return contact
}

// Absorb deletes a locked contact that nothing refers to any more, and gives what it knew to another.
func (s *Service) Absorb(ctx context.Context, w *journal.Tx, contact, source Contact) (Contact, error) {
	if err := s.RemoveContact(ctx, w, source); err != nil {
		return contact, err
	}
	merged := united(contact, source)
	if source.Notes != nil && !strings.Contains(*merged.Notes, *source.Notes) {
		merged.Notes = new(*merged.Notes + "\n\n" + *source.Notes)
	}
	return s.saveContact(ctx, w, &contact, merged)
}
