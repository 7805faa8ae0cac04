package directory

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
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

// User is a person or an agent who can own work.
type User struct {
	TenantID     uuid.UUID        `json:"-"`
	ID           uuid.UUID        `json:"id" format:"uuid"`
	Name         string           `json:"name"`
	Email        *string          `json:"email"`
	Active       bool             `json:"active"`
	ExternalRefs []db.ExternalRef `json:"external_refs"`
	CreatedAt    time.Time        `json:"created_at"`
	UpdatedAt    time.Time        `json:"updated_at"`
}

// Version implements journal.Row.
func (u User) Version() (uuid.UUID, time.Time) { return u.ID, u.UpdatedAt }

// UserPatch is the body of a patch.
type UserPatch struct {
	form.ReadOnly
	Name         wire.Opt[string]           `json:"name,omitzero" maxLength:"500"`
	Email        wire.Opt[string]           `json:"email,omitzero" maxLength:"254"`
	Active       wire.Opt[bool]             `json:"active,omitzero"`
	ExternalRefs wire.Opt[[]db.ExternalRef] `json:"external_refs,omitzero" maxItems:"50" doc:"One for each system."`
}

// NewUser is the body of a create.
type NewUser struct{ UserPatch }

// TransformSchema implements huma.SchemaTransformer.
func (NewUser) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return form.Requiring(s, "name")
}

// UserQuery asks for a page of users.
type UserQuery struct {
	listing.Request
	UserFilter
}

// UserFilter selects users.
type UserFilter struct {
	System     string `query:"external_system"`
	ExternalID string `query:"external_id" nonBlank:"true"`
	Active     *bool  `query:"active"`
}

var oldestUsers = listing.ByCreation(func(u User) uuid.UUID { return u.ID })

// Users lists users, oldest first.
func (s *Service) Users(ctx context.Context, in *UserQuery) (page.Page[User], error) {
	query := listing.From(ctx, s.journal.DB, "users").Equal("active", in.Active)
	if in.System != "" || in.ExternalID != "" {
		query = query.Where("id IN (SELECT user_id FROM user_refs r WHERE r.tenant_id = users.tenant_id AND ? IN ('', system) AND ? IN ('', external_id))",
			in.System, in.ExternalID)
	}
	return oldestUsers.Page(ctx, query, *in.Paging(), in.UserFilter)
}

// User reads a user.
func (s *Service) User(ctx context.Context, id uuid.UUID) (User, error) {
	row, err := s.queries.GetUser(ctx, auth.From(ctx).TenantID, id)
	return User(row), journal.User.Missing(err, id)
}

// CreateUser adds a user.
func (s *Service) CreateUser(ctx context.Context, in NewUser) (User, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (User, error) {
		user := User{TenantID: w.TenantID, ID: w.NewID(), Active: true, ExternalRefs: []db.ExternalRef{}, CreatedAt: w.Now}
		return s.saveUser(ctx, w, nil, user, in.UserPatch)
	})
}

// UpdateUser changes a user.
func (s *Service) UpdateUser(ctx context.Context, target journal.Target, in UserPatch) (User, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (User, error) {
		user, err := s.lockUser(ctx, w, target)
		if err != nil {
			return user, err
		}
		return s.saveUser(ctx, w, &user, user, in)
	})
}

// DeleteUser deletes a user who owns nothing.
func (s *Service) DeleteUser(ctx context.Context, target journal.Target) error {
	return s.journal.Do(ctx, func(ctx context.Context, w *journal.Tx) error {
		user, err := s.lockUser(ctx, w, target)
		if err != nil {
			return err
		}
		if used, err := s.queries.UserInUse(ctx, w.TenantID, user.ID); err != nil {
			return err
		} else if used {
			return apierr.Conflict("the user owns cards, entries or appointments; reassign them, or set active to false")
		}
		w.Deleted(journal.User, user)
		return s.queries.DeleteUser(ctx, w.TenantID, user.ID)
	})
}

func (s *Service) lockUser(ctx context.Context, w *journal.Tx, target journal.Target) (User, error) {
	row, err := s.queries.LockUser(ctx, w.TenantID, target.ID)
	return User(row), target.Admit(journal.User, User(row), err)
}

func (s *Service) saveUser(ctx context.Context, w *journal.Tx, before *User, user User, in UserPatch) (User, error) {
	var f form.Form
	form.Need(&f, "name", &user.Name, form.Line(in.Name))
	setEmail(&f, &user.Email, in.Email)
	if in.Active.Sent {
		form.Need(&f, "active", &user.Active, in.Active)
	}
	if in.ExternalRefs.Sent {
		user.ExternalRefs = []db.ExternalRef{}
	}
	for i, ref := range in.ExternalRefs.Value {
		if slices.ContainsFunc(user.ExternalRefs, func(other db.ExternalRef) bool { return other.System == ref.System }) {
			f.Add(apierr.Path{"external_refs", i, "system"}, apierr.InvalidValue, "is repeated: a user has one reference for each system")
		}
		user.ExternalRefs = append(user.ExternalRefs, ref)
	}
	if err := f.Err(); err != nil {
		return user, err
	}
	user.UpdatedAt = w.After(user)
	if !journal.Saved(w, journal.User, before, user) {
		return *before, nil
	}
	err := errors.Join(s.queries.PutUser(ctx, db.PutUserParams(user)), s.queries.DeleteUserRefs(ctx, w.TenantID, user.ID))
	for _, ref := range user.ExternalRefs {
		err = errors.Join(err, s.queries.InsertUserRef(ctx, w.TenantID, ref.System, ref.ExternalID, user.ID))
	}
	return user, err
}
