package directory

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Identity is who a contact is on a channel.
type Identity = db.Identity

// IdentityKey is what makes an identity unique in a tenant.
type IdentityKey struct {
	Channel    string `json:"channel" query:"channel" required:"true" maxLength:"64" pattern:"\\S" patternDescription:"more than blanks" doc:"Such as whatsapp."`
	AccountID  string `json:"account_id,omitzero" query:"account_id" maxLength:"255" doc:"Our side, such as the WhatsApp number's id."`
	ExternalID string `json:"external_id" query:"external_id" required:"true" maxLength:"255" pattern:"\\S" patternDescription:"more than blanks" doc:"Their side, such as the waId. Compared exactly."`
}

func (k IdentityKey) tidy() IdentityKey {
	k.Channel = strings.ToLower(strings.TrimSpace(k.Channel))
	return k
}

func keyOf(identity Identity) IdentityKey {
	return IdentityKey{Channel: identity.Channel, AccountID: identity.AccountID, ExternalID: identity.ExternalID}
}

func (k IdentityKey) in(identities []Identity) int {
	return slices.IndexFunc(identities, func(identity Identity) bool { return keyOf(identity) == k })
}

func (k IdentityKey) taken(owner uuid.UUID) error {
	refusal := apierr.Conflict("the %s identity %s already belongs to the contact %s", apierr.Quote(k.Channel), apierr.Quote(k.ExternalID), owner)
	refusal.Details = []apierr.Detail{{
		Path: apierr.Path{"identities"}, Code: apierr.CodeConflict, Message: refusal.Message,
		Facts: map[string]string{"contact_id": owner.String()},
	}}
	return refusal
}

// keysOnlyIn lists the identities of one contact that the other lacks. Either may be nil.
func keysOnlyIn(contact, other *Contact) (keys []IdentityKey) {
	if contact == nil {
		return nil
	}
	for _, identity := range contact.Identities {
		if key := keyOf(identity); other == nil || key.in(other.Identities) < 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

// NewIdentity is an identity as a caller sends it.
type NewIdentity struct {
	form.ReadOnly
	IdentityKey
	Verified *bool `json:"verified,omitzero"`
}

// replaceIdentities is the list that was sent, in which an identity that the contact already had keeps its id.
func replaceIdentities(w *journal.Tx, had []Identity, sent []NewIdentity) []Identity {
	identities := []Identity{}
	for _, in := range sent {
		key := in.tidy()
		if key.in(identities) >= 0 {
			continue
		}
		identity := Identity{Channel: key.Channel, AccountID: key.AccountID, ExternalID: key.ExternalID}
		if at := key.in(had); at >= 0 {
			identity = had[at]
		} else {
			identity.ID, identity.CreatedAt, identity.UpdatedAt = w.NewID(), w.Now, w.Now
		}
		if in.Verified != nil && *in.Verified != identity.Verified {
			identity.Verified, identity.UpdatedAt = *in.Verified, w.Now
		}
		identities = append(identities, identity)
	}
	return identities
}

// ContactByIdentity finds the contact that has an identity.
func (s *Service) ContactByIdentity(ctx context.Context, key IdentityKey) (Contact, error) {
	contact, found, err := s.findByIdentity(ctx, key.tidy())
	if err == nil && !found {
		err = apierr.New(http.StatusNotFound, apierr.CodeNotFound, "no contact has this identity")
	}
	return contact, err
}

func (s *Service) findByIdentity(ctx context.Context, key IdentityKey) (_ Contact, found bool, _ error) {
	row, err := s.queries.FindContactByIdentity(ctx, auth.From(ctx).TenantID, key.Channel, key.AccountID, key.ExternalID)
	return Contact(row), err == nil, pg.OrMissing(err, nil)
}

// Identities lists a contact's identities, newest first.
func (s *Service) Identities(ctx context.Context, in *listing.Children) (page.Page[Identity], error) {
	contact, err := s.Contact(ctx, in.ID)
	if err != nil {
		return page.Page[Identity]{}, err
	}
	newestFirst := func(identity Identity) string {
		for i := range identity.ID {
			identity.ID[i] ^= 0xff
		}
		return identity.ID.String()
	}
	slices.SortFunc(contact.Identities, func(a, b Identity) int { return strings.Compare(newestFirst(a), newestFirst(b)) })
	return listing.InMemory(contact.Identities, *in.Paging(), in.ID, newestFirst)
}

// AddIdentity gives a contact one more identity.
func (s *Service) AddIdentity(ctx context.Context, contactID uuid.UUID, in NewIdentity) (added Identity, err error) {
	_, err = s.editContact(ctx, journal.Target{ID: contactID}, func(w *journal.Tx, contact Contact) (Contact, error) {
		if key := in.tidy(); key.in(contact.Identities) >= 0 {
			return contact, key.taken(contact.ID)
		}
		added = replaceIdentities(w, nil, []NewIdentity{in})[0]
		contact.Identities = append(slices.Clone(contact.Identities), added)
		return contact, nil
	})
	return added, err
}

// IdentityTarget is an identity in a path. Its precondition is on the contact.
type IdentityTarget struct {
	journal.Target
	IdentityID uuid.UUID `path:"identityId" format:"uuid"`
}

// IdentityPatch is the body of a patch.
type IdentityPatch struct {
	form.ReadOnly
	Channel    wire.Opt[string] `json:"channel,omitzero" maxLength:"64"`
	AccountID  wire.Opt[string] `json:"account_id,omitzero" maxLength:"255"`
	ExternalID wire.Opt[string] `json:"external_id,omitzero" maxLength:"255" pattern:"\\S" patternDescription:"more than blanks"`
	Verified   wire.Opt[bool]   `json:"verified,omitzero"`
}

// UpdateIdentity changes an identity.
func (s *Service) UpdateIdentity(ctx context.Context, target IdentityTarget, in IdentityPatch) (identity Identity, err error) {
	err = s.editIdentities(ctx, target, func(w *journal.Tx, identities []Identity, at int) ([]Identity, error) {
		var f form.Form
		identity = identities[at]
		form.Need(&f, "channel", &identity.Channel, form.Map(form.Line(in.Channel), strings.ToLower))
		form.Need(&f, "external_id", &identity.ExternalID, in.ExternalID)
		if in.AccountID.Sent {
			identity.AccountID = in.AccountID.Value
		}
		if in.Verified.Sent {
			identity.Verified = in.Verified.Value
		}
		if twin := keyOf(identity).in(identities); twin >= 0 && twin != at {
			return nil, keyOf(identity).taken(target.ID)
		}
		if identity != identities[at] {
			identity.UpdatedAt = w.Now
		}
		identities[at] = identity
		return identities, f.Err()
	})
	return identity, err
}

// DeleteIdentity takes an identity from its contact.
func (s *Service) DeleteIdentity(ctx context.Context, target IdentityTarget) error {
	return s.editIdentities(ctx, target, func(_ *journal.Tx, identities []Identity, at int) ([]Identity, error) {
		return slices.Delete(identities, at, at+1), nil
	})
}

func (s *Service) editIdentities(
	ctx context.Context, target IdentityTarget, edit func(w *journal.Tx, identities []Identity, at int) ([]Identity, error),
) error {
	_, err := s.editContact(ctx, target.Target, func(w *journal.Tx, contact Contact) (_ Contact, err error) {
		at := slices.IndexFunc(contact.Identities, func(identity Identity) bool { return identity.ID == target.IdentityID })
		if at < 0 {
			return contact, apierr.NotFound("identity", target.IdentityID)
		}
		contact.Identities, err = edit(w, slices.Clone(contact.Identities), at)
		return contact, err
	})
	return err
}
