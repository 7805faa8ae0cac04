package board

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Kind says what a card is, and so which fields it has.
type Kind struct {
	TenantID     uuid.UUID        `json:"-"`
	ID           uuid.UUID        `json:"id" format:"uuid"`
	Slug         string           `json:"slug"`
	Builtin      bool             `json:"builtin"`
	Label        db.Label         `json:"label"`
	CoreFields   db.CoreFields    `json:"core_fields"`
	FieldSchema  []db.CustomField `json:"field_schema"`
	FieldOptions db.FieldOptions  `json:"field_options"`
	CreatedAt    time.Time        `json:"created_at"`
	UpdatedAt    time.Time        `json:"updated_at"`
}

// Version implements journal.Row.
func (k Kind) Version() (uuid.UUID, time.Time) { return k.ID, k.UpdatedAt }

// Requires reports whether the kind's cards must have the core field.
func (k Kind) Requires(field string) bool { return slices.Contains(k.CoreFields.Required, field) }

// Has reports whether the kind's cards may have the core field.
func (k Kind) Has(field string) bool {
	return k.Requires(field) || slices.Contains(k.CoreFields.Optional, field)
}

// Fields lists the kind's core fields.
func (k Kind) Fields() []string { return slices.Concat(k.CoreFields.Required, k.CoreFields.Optional) }

// Custom finds a custom field, or returns nil.
func (k Kind) Custom(key string) *db.CustomField {
	return find(k.FieldSchema, func(f *db.CustomField) bool { return f.Key == key })
}

// LostReasonCodes lists the values that lost_reason_code may take.
func (k Kind) LostReasonCodes() []string {
	return column(k.FieldOptions.LostReasonCode, func(o db.Option) string { return o.Value })
}

// KindDefinition is the parts of a kind that a caller sets. Each one that is sent replaces the old one whole.
type KindDefinition struct {
	form.ReadOnly
	Builtin      form.Ignored               `json:"builtin,omitzero" readOnly:"true"`
	Label        wire.Opt[db.Label]         `json:"label,omitzero"`
	CoreFields   wire.Opt[db.CoreFields]    `json:"core_fields,omitzero" doc:"Names of a card's own columns. Only a required title, unless given."`
	FieldSchema  wire.Opt[[]db.CustomField] `json:"field_schema,omitzero" maxItems:"200"`
	FieldOptions wire.Opt[db.FieldOptions]  `json:"field_options,omitzero"`
}

// NewKind is the body of a create. It needs a slug, a label or both.
type NewKind struct {
	Slugged
	KindDefinition
}

// KindPatch is the body of a patch.
type KindPatch struct {
	Slug *string `json:"slug,omitzero" readOnly:"true"`
	KindDefinition
}

// Kinds lists the kinds, oldest first.
func (s *Service) Kinds(ctx context.Context, in *listing.Request) (page.Page[Kind], error) {
	layout, err := s.Current(ctx)
	if err != nil {
		return page.Page[Kind]{}, err
	}
	return listing.InMemory(layout.Kinds, in.Request, journal.Kind, func(k Kind) string { return k.ID.String() })
}

// Kind reads a kind.
func (s *Service) Kind(ctx context.Context, slug string) (Kind, error) {
	layout, err := s.Current(ctx)
	if err != nil {
		return Kind{}, err
	}
	return named(layout.Kind(slug), "kind", slug, journal.Precondition{})
}

// CreateKind adds a kind of the tenant's own.
func (s *Service) CreateKind(ctx context.Context, in NewKind) (Kind, error) {
	return configure(ctx, s, func(ctx context.Context, w *journal.Tx, layout *Layout) (Kind, error) {
		if in.Slug == "" && strings.TrimSpace(in.Label.Value.Singular) == "" {
			return Kind{}, apierr.Invalid("slug", "is required, unless label.singular is given")
		}
		if len(layout.Kinds) >= maxKinds {
			return Kind{}, apierr.Conflict("a tenant can have at most %d kinds", maxKinds)
		}
		slug, err := in.chooseSlug("kind", in.Label.Value.Singular, func(slug string) bool { return layout.Kind(slug) != nil })
		if err != nil {
			return Kind{}, err
		}
		kind := Kind{
			ID: w.NewID(), Slug: slug, CreatedAt: w.Now,
			Label: db.Label{Singular: slug}, CoreFields: db.CoreFields{Required: []string{"title"}},
		}
		if err := in.apply(&kind); err != nil {
			return Kind{}, err
		}
		return s.saveKind(ctx, w, nil, kind)
	})
}

// UpdateKind changes a kind, unless that would strand a value that some card has.
func (s *Service) UpdateKind(ctx context.Context, target Named, in KindPatch) (Kind, error) {
	return configure(ctx, s, func(ctx context.Context, w *journal.Tx, layout *Layout) (Kind, error) {
		before, err := named(layout.Kind(target.Name), "kind", target.Name, target.Precondition)
		if err != nil {
			return Kind{}, err
		}
		after := before
		if err := in.apply(&after); err != nil {
			return Kind{}, err
		}
		var f form.Form
		form.Fixed(&f, "slug", before.Slug, in.Slug, "a slug is for life")
		if before.Builtin {
			if !sameSet(before.CoreFields.Required, after.CoreFields.Required) || !sameSet(before.Fields(), after.Fields()) {
				f.Refuse("core_fields", "cannot be changed in a built-in kind; create a kind of your own")
			}
			after.CoreFields = before.CoreFields
		}
		if err := f.Err(); err != nil {
			return Kind{}, err
		}
		if err := s.refuseStranding(ctx, layout, before, after); err != nil {
			return Kind{}, err
		}
		return s.saveKind(ctx, w, &before, after)
	})
}

// DeleteKind deletes a kind of the tenant's own that no pipeline has.
func (s *Service) DeleteKind(ctx context.Context, target Named) error {
	return s.reconfigure(ctx, func(ctx context.Context, w *journal.Tx, layout *Layout) error {
		kind, err := named(layout.Kind(target.Name), "kind", target.Name, target.Precondition)
		if err != nil {
			return err
		}
		if kind.Builtin {
			return apierr.Conflict("the kind %s is built in, and cannot be deleted", kind.Slug)
		}
		if pipeline := find(layout.Pipelines, func(p *Pipeline) bool { return p.Kind == kind.Slug }); pipeline != nil {
			return apierr.Conflict("the pipeline %s is of this kind; delete it first", pipeline.Slug)
		}
		w.Deleted(journal.Kind, kind)
		return s.queries.DeleteKind(ctx, w.TenantID, kind.Slug)
	})
}

func (s *Service) saveKind(ctx context.Context, w *journal.Tx, before *Kind, after Kind) (Kind, error) {
	after.TenantID, after.UpdatedAt = w.TenantID, w.After(after)
	if !journal.Saved(w, journal.Kind, before, after) {
		return *before, nil
	}
	return after, s.queries.PutKind(ctx, db.PutKindParams(after))
}

func (in KindDefinition) apply(kind *Kind) error {
	var f form.Form
	form.Need(&f, "label", &kind.Label, in.Label)
	label := &kind.Label
	if label.Singular = strings.TrimSpace(label.Singular); label.Singular == "" {
		f.Missing("label", "singular")
	}
	label.Plural, label.Gender = cmp.Or(strings.TrimSpace(label.Plural), label.Singular), cmp.Or(label.Gender, "m")

	if in.CoreFields.Null {
		f.Missing("core_fields")
	} else if in.CoreFields.Sent {
		kind.CoreFields = in.CoreFields.Value
	}
	kind.CoreFields = checkCoreFields(&f, kind.CoreFields)
	if text, _ := wire.Marshal(in.FieldSchema.Value); len(text) > maxKindBytes { // It has just been read from JSON.
		return apierr.Invalid("field_schema", "must be at most %d bytes of JSON", maxKindBytes)
	}
	if in.FieldSchema.Sent || kind.FieldSchema == nil {
		kind.FieldSchema = checkCustomFields(&f, in.FieldSchema.Value)
	}

	switch reasons := in.FieldOptions.Value.LostReasonCode; {
	case !kind.Has(lostReasonCode):
		if len(reasons) > 0 && !slices.Equal(reasons, kind.FieldOptions.LostReasonCode) {
			f.Refuse("field_options", "can have %s only if core_fields has it", lostReasonCode)
		}
		kind.FieldOptions.LostReasonCode = nil
	case reasons != nil:
		kind.FieldOptions.LostReasonCode = checkOptions(&f, reasons)
	case kind.FieldOptions.LostReasonCode == nil, in.FieldOptions.Null:
		kind.FieldOptions.LostReasonCode = defaultLostReasons
	}
	return f.Err()
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
