package board

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

const lostReasonCode = "lost_reason_code"

// coreFields are the columns of a card that a kind can choose from.
var coreFields = []string{
	"title", "contact_id", "owner_id", "company_id", "tags", "notes", "amount", "currency", "start_date", "due_date",
	"priority", "source", "qualification", "lost_reason", "interest", "assigned_at", "last_contact_at", "temperature",
	"expected_close_date", lostReasonCode,
}

// coreEnums has the values of the core fields that are the same in every tenant.
var coreEnums = map[string][]string{
	"priority":    {"low", "medium", "high", "urgent"},
	"source":      {"whatsapp", "instagram", "web", "manual", "referido"},
	"temperature": {"frio", "tibio", "caliente"},
}

// CardFields is all that a client needs to draw the form of a pipeline's cards.
type CardFields struct {
	Required []string            `json:"required"`
	Optional []string            `json:"optional"`
	Enums    map[string][]string `json:"enums"`
	Options  db.FieldOptions     `json:"options"`
	Custom   []db.CustomField    `json:"custom"`
}

func (k Kind) cardFields() CardFields {
	enums := map[string][]string{}
	for field, values := range coreEnums {
		if k.Has(field) {
			enums[field] = values
		}
	}
	return CardFields{
		Required: k.CoreFields.Required, Optional: k.CoreFields.Optional, Enums: enums, Options: k.FieldOptions, Custom: k.FieldSchema,
	}
}

func checkCoreFields(f *form.Form, sent db.CoreFields) db.CoreFields {
	var seen []string
	check := func(list string, fields []string) []string {
		fields = form.Distinct(fields)
		for i, field := range fields {
			if path := (apierr.Path{"core_fields", list, i}); !slices.Contains(coreFields, field) {
				f.Add(path, apierr.InvalidValue, "must be one of %s", strings.Join(coreFields, ", "))
			} else if slices.Contains(seen, field) {
				f.Add(path, apierr.InvalidValue, "cannot be both required and optional")
			}
			seen = append(seen, field)
		}
		return fields
	}
	return db.CoreFields{Required: check("required", sent.Required), Optional: check("optional", sent.Optional)}
}

func checkCustomFields(f *form.Form, sent []db.CustomField) []db.CustomField {
	fields := []db.CustomField{}
	for i, field := range sent {
		if slices.ContainsFunc(fields, func(other db.CustomField) bool { return other.Key == field.Key }) {
			f.Add(apierr.Path{"field_schema", i, "key"}, apierr.InvalidValue, "is the key of an earlier field")
		}
		field.Label, field.Options = cmp.Or(strings.TrimSpace(field.Label), field.Key), form.Distinct(field.Options)
		if (field.Type == "enum") != (len(field.Options) > 0) {
			f.Add(apierr.Path{"field_schema", i, "options"}, apierr.InvalidValue, "must be given for the type enum, and for no other")
		}
		fields = append(fields, field)
	}
	return fields
}

func checkOptions(f *form.Form, sent []db.Option) []db.Option {
	options := []db.Option{}
	for i, option := range sent {
		option.Value = strings.TrimSpace(option.Value)
		if option.Value == "" || slices.ContainsFunc(options, func(other db.Option) bool { return other.Value == option.Value }) {
			f.Add(apierr.Path{"field_options", lostReasonCode, i, "value"}, apierr.InvalidValue, "must be neither blank nor a repeat")
		}
		option.Label = cmp.Or(strings.TrimSpace(option.Label), option.Value)
		options = append(options, option)
	}
	return options
}

// refuseStranding is a 409 if some card has a value that the kind would no longer allow. The tenant's writes wait
// meanwhile, so however much is removed it reads the cards once.
func (s *Service) refuseStranding(ctx context.Context, layout *Layout, before, after Kind) error {
	var coreCases strings.Builder
	for _, field := range coreFields { // Only these constants reach the SQL.
		if before.Has(field) && !after.Has(field) {
			filled := field + " IS NOT NULL"
			if field == "tags" {
				filled = "tags <> '{}'"
			}
			fmt.Fprintf(&coreCases, "WHEN %s THEN 'the field %s' ", filled, field)
		}
	}
	codes := without(before.LostReasonCodes(), after.LostReasonCodes())
	keys, options := []string{}, map[string][]string{}
	for _, old := range before.FieldSchema {
		if field := after.Custom(old.Key); field == nil || field.Type != old.Type {
			keys = append(keys, old.Key)
		} else if removed := without(old.Options, field.Options); len(removed) > 0 {
			options[old.Key] = removed
		}
	}
	if coreCases.Len()+len(codes)+len(keys)+len(options) == 0 {
		return nil
	}
	cards := listing.From(ctx, s.journal.DB, "cards").
		Among("stage_id", layout.StageIDs(func(p Place) bool { return p.Kind.ID == before.ID }))
	used, err := listing.Select[struct{ What string }](ctx, cards, `
		SELECT what FROM (
			SELECT CASE `+coreCases.String()+`
				WHEN lost_reason_code = ANY (?) THEN 'the lost reason ' || lost_reason_code
				ELSE (
					SELECT format('the field %s, with the value %s', key, left(value::text, 80)) FROM jsonb_each(fields)
					WHERE key = ANY (?) OR (?::jsonb -> key) @> value LIMIT 1
				) END AS what
			`+listing.Rows+` OFFSET 0
		) uses WHERE what IS NOT NULL LIMIT 1`, codes, keys, options)
	if len(used) > 0 {
		return apierr.Conflict("some cards use %s; clear it in them before removing or retyping it", used[0].What)
	}
	return err
}

func without(values, others []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return slices.Contains(others, value) })
}
