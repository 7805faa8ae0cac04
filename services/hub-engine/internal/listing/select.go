package listing

import (
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/hub-engine/internal/members"
)

// Request is the parameters that every list takes.
type Request struct {
	page.Request
	Select []string `query:"select" comma:"true"`
}

// Listing gives a route the common parameters of any input that embeds them.
func (r *Request) Listing() *Request { return r }

// Selection is rows of which only some fields are sent.
type Selection[T any] struct {
	Rows   []T
	Fields []string // Nil sends them all. The id always goes.
}

// CheckSelect refuses a field that rows of type T do not have.
func CheckSelect[T any](fields []string) error {
	if len(fields) == 0 {
		return nil
	}
	var known []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			known = append(known, name)
		}
	}
	for _, field := range fields {
		if !slices.Contains(known, field) {
			return apierr.Invalid("select", "has %s, but the fields are %s", apierr.Quote(field), strings.Join(known, ", "))
		}
	}
	return nil
}

// MarshalJSONTo writes the array.
func (s Selection[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if len(s.Fields) == 0 {
		return json.MarshalEncode(encoder, s.Rows)
	}
	trimmed := make([]jsontext.Value, len(s.Rows))
	for i, row := range s.Rows {
		all, err := members.Of(row)
		if err != nil {
			return err
		}
		trimmed[i] = members.Object(slices.DeleteFunc(all, func(m members.Member) bool { return m.Name != "id" && !slices.Contains(s.Fields, m.Name) }))
	}
	return json.MarshalEncode(encoder, trimmed)
}

// Schema is that of the whole rows.
func (Selection[T]) Schema(registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[[]T](), true, "")
}

// Children asks for a page of the rows that belong to the one in the path.
type Children struct {
	ID uuid.UUID `path:"id" format:"uuid"`
	Request
}
