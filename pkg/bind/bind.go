// Package bind fills an operation's typed input from a request. The input's struct is the only definition: its
// tags give the OpenAPI schema (see huma's validation tags), and the same schema checks each request.
//
//	type listCardsInput struct {
//		ID      uuid.UUID         `path:"id"`
//		Owner   *uuid.UUID        `query:"owner_id" alias:"owner"` // nil if absent or empty
//		Phone   string            `query:"phone" nonBlank:"true"`  // a lookup, where empty is an error
//		Tags    []string          `query:"tag"`                    // repeatable; comma:"true" splits values too
//		Fields  map[string]string `query:"fields.*"`               // fields.<key>=value
//		IfMatch string            `header:"If-Match"`
//		Body    CardInput                                          // an empty body reads as {}
//	}
//
// Exported embedded structs add their fields.
package bind

import (
	"net/http"
	"net/url"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/nicetry/engines/pkg/apierr"
)

func init() {
	// Decoding is case-sensitive, so a validator that was not would pass fields that are then dropped.
	huma.ValidateStrictCasing = true
	huma.DefaultArrayNullable = false
}

// NewRegistry returns an empty set of schemas. Each is named after its Go type, so those names must be unique.
func NewRegistry() huma.Registry {
	return huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
}

// Request is the raw parts of a request.
type Request struct {
	Path   func(name string) string
	Query  url.Values
	Header http.Header
	Body   []byte
	// Lenient ignores unknown fields and parameters instead of refusing them.
	Lenient bool
}

// Binder fills inputs of one type.
type Binder struct {
	registry huma.Registry
	params   []*param
	body     *body
}

// New prepares the binder of an input struct and registers its schemas. With bodyActor, the body may also carry
// "actor".
func New(input reflect.Type, registry huma.Registry, bodyActor bool) *Binder {
	b := &Binder{registry: registry, body: newBody(input, registry, bodyActor)}
	for _, field := range reflect.VisibleFields(input) {
		if p := newParam(field, registry); p != nil {
			b.params = append(b.params, p)
		}
	}
	return b
}

// Describe adds the input's parameters and body to an OpenAPI operation.
func (b *Binder) Describe(operation *huma.Operation) {
	for _, p := range b.params {
		operation.Parameters = append(operation.Parameters, p.describe())
	}
	operation.RequestBody = b.body.describe()
}

// Bind fills the struct that into points to, and returns the body's actor if it has one. Its error is a 400
// with every problem that it found.
func (b *Binder) Bind(request Request, into any) (bodyActor string, err error) {
	input := reflect.ValueOf(into).Elem()
	var problems apierr.Problems
	if !request.Lenient {
		b.refuseUnknownParams(request.Query, &problems)
	}
	for _, p := range b.params {
		p.bind(b.registry, request, input.FieldByIndex(p.index), &problems)
	}
	if bodyActor, err = b.body.bind(request, input, &problems); err != nil {
		return "", err
	}
	return bodyActor, problems.Err()
}
