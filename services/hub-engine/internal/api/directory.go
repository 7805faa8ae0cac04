package api

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/services/hub-engine/internal/cascade"
	"github.com/nicetry/engines/services/hub-engine/internal/directory"
)

type identityPatchInput struct {
	directory.IdentityTarget
	Body directory.IdentityPatch
}

func (a *API) contacts(e *engine.Engine) {
	r, d := resourceOf(e, "contacts"), a.Directory
	list(r.route("listContacts", "GET /contacts", "List contacts, newest first."), d.Contacts)
	post(r.route("createContact", "POST /contacts", "Create a contact. It needs a name, a phone, an email or an identity.").creating(), d.CreateContact)
	handle(r.route("getContactByIdentity", "GET /contacts/by-identity", "Get the contact with an identity. 404 means that it has yet to be created."),
		func(ctx context.Context, in *directory.IdentityKey) (versioned[directory.Contact], error) {
			return withETag(d.ContactByIdentity(ctx, *in))
		})
	read(r.route("getContact", "GET /contacts/{id}", "Get a contact."), d.Contact)
	update(r.route("updateContact", "PATCH /contacts/{id}", "Change a contact."), d.UpdateContact)
	remove(r.route("deleteContact", "DELETE /contacts/{id}",
		"Delete a contact. Its cards stay without it, or it is 409 if their kind requires one; its entries without a card go too."), a.Cascades.DeleteContact)

	list(r.route("listIdentities", "GET /contacts/{id}/identities", "List a contact's identities."), d.Identities)
	act(r.route("addIdentity", "POST /contacts/{id}/identities", "Add an identity. If it is taken, the 409's details have the contact_id.").creating(),
		d.AddIdentity)
	handle(r.route("updateIdentity", "PATCH /contacts/{id}/identities/{identityId}", "Change an identity."),
		func(ctx context.Context, in *identityPatchInput) (directory.Identity, error) {
			return d.UpdateIdentity(ctx, in.IdentityTarget, in.Body)
		})
	handle(r.route("deleteIdentity", "DELETE /contacts/{id}/identities/{identityId}", "Delete an identity."),
		func(ctx context.Context, in *directory.IdentityTarget) (engine.None, error) {
			return noContent(d.DeleteIdentity(ctx, *in))
		})

	r = r.tenantOnly()
	findOrCreate(r.route("findOrCreateContact", "POST /contacts/find-or-create",
		"Get the contact with an identity (200), or create it (201). It is atomic."), d.FindOrCreateContact)
	post(r.route("importContacts", "POST /contacts/bulk", "Import up to 500 contacts. A bad row fails alone, and running it again adds nothing."),
		d.ImportContacts)
	list(r.route("listDuplicateContacts", "GET /contacts/duplicates", "List groups of contacts that share a phone or an email."), d.Duplicates)
	act(r.route("mergeContacts", "POST /contacts/{id}/merge",
		"Merge another contact into this one. It gets the source's identities, cards, entries, notes and tags, and its blanks are filled."), a.mergeContacts)
}

// mergeContacts deletes a contact, so a token needs that scope too.
func (a *API) mergeContacts(ctx context.Context, id uuid.UUID, in cascade.Merge) (directory.Contact, error) {
	if caller := auth.From(ctx); caller.Scoped && !slices.Contains(caller.Scopes, "contacts:delete") {
		return directory.Contact{}, apierr.Forbidden("the token lacks the scope contacts:delete, which a merge needs too")
	}
	return a.Cascades.MergeContacts(ctx, id, in)
}

func (a *API) companies(e *engine.Engine) {
	r, d := resourceOf(e, "companies"), a.Directory
	list(r.route("listCompanies", "GET /companies", "List companies, newest first."), d.Companies)
	post(r.route("createCompany", "POST /companies", "Create a company.").creating(), d.CreateCompany)
	read(r.route("getCompany", "GET /companies/{id}", "Get a company."), d.Company)
	update(r.route("updateCompany", "PATCH /companies/{id}", "Change a company."), d.UpdateCompany)
	remove(r.route("deleteCompany", "DELETE /companies/{id}", "Delete a company. 409 if it has contacts or cards."), d.DeleteCompany)
}

func (a *API) users(e *engine.Engine) {
	r, d := resourceOf(e, "users"), a.Directory
	list(r.route("listUsers", "GET /users", "List the users who can own work, oldest first."), d.Users)
	post(r.route("createUser", "POST /users", "Create a user: a person or an agent.").creating(), d.CreateUser)
	read(r.route("getUser", "GET /users/{id}", "Get a user."), d.User)
	update(r.route("updateUser", "PATCH /users/{id}", "Change a user."), d.UpdateUser)
	remove(r.route("deleteUser", "DELETE /users/{id}", "Delete a user. 409 if it owns anything."), d.DeleteUser)
}
