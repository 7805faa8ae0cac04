package wire

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Opt is a body field that tells absent from null, as a PATCH needs. Tag it `json:"name,omitzero"`.
type Opt[T any] struct {
	Sent  bool // The field was in the body.
	Null  bool // It was null, and Value is zero.
	Value T
}

// Some is an Opt that was sent with a value.
func Some[T any](value T) Opt[T] { return Opt[T]{Sent: true, Value: value} }

// Ptr is the value, or nil if the field was absent or null.
func (o Opt[T]) Ptr() *T {
	if !o.Sent || o.Null {
		return nil
	}
	return &o.Value
}

// IsZero lets omitzero leave out a field that was not sent.
func (o Opt[T]) IsZero() bool { return !o.Sent }

// UnmarshalJSONFrom records that the field was sent.
func (o *Opt[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*o = Opt[T]{Sent: true, Null: decoder.PeekKind() == 'n'}
	if o.Null {
		return decoder.SkipValue()
	}
	return json.UnmarshalDecode(decoder, &o.Value)
}

// MarshalJSONTo writes the value, or null.
func (o Opt[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, o.Ptr())
}

// Schema is the value's schema, with null allowed.
func (Opt[T]) Schema(registry huma.Registry) *huma.Schema {
	schema := *huma.SchemaFromType(registry, reflect.TypeFor[T]())
	schema.Nullable = schema.Type != ""
	return &schema
}
