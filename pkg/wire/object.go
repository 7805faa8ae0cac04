package wire

import (
	"errors"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object of unknown shape, kept as text so that its key order and digits survive.
type Object []byte

// MarshalJSON writes the object; an empty one is {}.
func (o Object) MarshalJSON() ([]byte, error) {
	if len(o) == 0 {
		return []byte("{}"), nil
	}
	return o, nil
}

// UnmarshalJSON keeps an object's text. Null leaves it empty.
func (o *Object) UnmarshalJSON(text []byte) error {
	switch jsontext.Value(text).Kind() {
	case '{':
		*o = append(Object(nil), text...)
	case 'n':
		*o = nil
	default:
		return errors.New("must be a JSON object")
	}
	return nil
}

// Schema allows any object.
func (Object) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}
