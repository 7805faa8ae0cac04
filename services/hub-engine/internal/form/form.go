// Package form applies what a caller sent to a row. One set of rules serves creates and patches: an absent field
// keeps its value, null clears it, and text is tidied as people would expect.
package form

import (
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
)

// Form collects the problems of one input.
type Form struct{ apierr.Problems }

// Refuse records a problem with a top-level field.
func (f *Form) Refuse(field, format string, args ...any) {
	f.Add(apierr.Path{field}, apierr.InvalidValue, format, args...)
}

// Missing records that a field needs a value.
func (f *Form) Missing(path ...any) { f.Add(path, apierr.Required, "is required") }

// Set applies a field that may be null.
func Set[T any](column **T, sent wire.Opt[T]) {
	if sent.Sent {
		*column = sent.Ptr()
	}
}

// Need applies a field that cannot be null. A new row, whose column is still zero, must be given one.
func Need[T comparable](f *Form, field string, column *T, sent wire.Opt[T]) {
	var zero T
	switch {
	case sent.Null, !sent.Sent && *column == zero:
		f.Missing(field)
	case sent.Sent:
		*column = sent.Value
	}
}

// Fixed refuses a change to a field that only a create may set. Sending it back as it is does no harm.
func Fixed[T comparable](f *Form, field string, column T, sent *T, advice string) {
	if sent != nil && *sent != column {
		f.Refuse(field, "cannot be changed here: %s", advice)
	}
}

// Map converts a field's value, if it has one.
func Map[From, To any](sent wire.Opt[From], convert func(From) To) wire.Opt[To] {
	converted := wire.Opt[To]{Sent: sent.Sent, Null: sent.Null}
	if sent.Ptr() != nil {
		converted.Value = convert(sent.Value)
	}
	return converted
}

// Line trims a short text. A blank one is null, as a form's empty box means.
func Line(sent wire.Opt[string]) wire.Opt[string] {
	sent.Value = strings.TrimSpace(sent.Value)
	sent.Null = sent.Sent && sent.Value == ""
	return sent
}

// Time places a bare date in the zone.
func Time(sent wire.Opt[wire.Instant], zone *time.Location) wire.Opt[time.Time] {
	return Map(sent, func(at wire.Instant) time.Time { return at.In(zone) })
}

// Tags applies a list of tags. The column is never nil afterwards.
func Tags(column *[]string, sent wire.Opt[[]string]) {
	if sent.Sent || *column == nil {
		*column = Distinct(sent.Value)
	}
}

// Distinct is the texts in order, trimmed, without blanks or repeats.
func Distinct(lists ...[]string) []string {
	distinct := []string{}
	for _, text := range slices.Concat(lists...) {
		if text = strings.TrimSpace(text); text != "" && !slices.Contains(distinct, text) {
			distinct = append(distinct, text)
		}
	}
	return distinct
}

// Ignored is a read-only field, which a client may send back with whatever it read.
type Ignored struct{ sent string }

// UnmarshalJSON takes any value.
func (i *Ignored) UnmarshalJSON(text []byte) error {
	i.sent = string(text)
	return nil
}

// Schema allows anything.
func (Ignored) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

// ReadOnly is the fields that the hub itself keeps in a row.
type ReadOnly struct {
	ID        Ignored `json:"id,omitzero" readOnly:"true"`
	CreatedAt Ignored `json:"created_at,omitzero" readOnly:"true"`
	UpdatedAt Ignored `json:"updated_at,omitzero" readOnly:"true"`
	CreatedBy Ignored `json:"created_by,omitzero" readOnly:"true"`
	UpdatedBy Ignored `json:"updated_by,omitzero" readOnly:"true"`
}

// Outdated reports whether the fields come from a read of the row before its last change.
func (r ReadOnly) Outdated(updatedAt time.Time) bool {
	var read time.Time
	return read.UnmarshalJSON([]byte(r.UpdatedAt.sent)) == nil && read.Before(updatedAt)
}

// Requiring marks fields of a schema as required. It lets a create share its fields with the patch.
func Requiring(schema *huma.Schema, fields ...string) *huma.Schema {
	for _, field := range fields {
		schema.Required, schema.Properties[field].Nullable = append(schema.Required, field), false
	}
	return schema
}

// NoSuch is the 400 for an id in a body that names nothing. Another tenant's id gets the same.
func NoSuch(field, entity string) error {
	return apierr.Invalid(field, "must be the id of an existing %s", entity)
}
