package catalog

import (
	"fmt"
	"strings"

	"github.com/xeipuuv/gojsonschema"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
)

const (
	maxSchemaSize = 64 << 10
	// maxChecks bounds the work of validating one event, and with it the memory that its errors can take.
	maxChecks = 200_000
	// maxProblems is how many of an event's faults are reported.
	maxProblems = 10
)

// Schema validates events' data in bounded time, and never reads a file or a URL.
type Schema struct {
	validator *gojsonschema.Schema
	// checks is, for each depth of the data, the most checks that one value there can get.
	checks []int
}

// Compile refuses, with a 400, a schema that could not be enforced whole and safely.
func Compile(text []byte) (*Schema, error) {
	if len(text) > maxSchemaSize {
		return nil, apierr.Invalid("schema", "must be at most %d bytes", maxSchemaSize)
	}
	document, err := wire.Parse(text)
	if err != nil {
		return nil, err
	}
	if _, isObject := document.(map[string]any); !isObject {
		return nil, apierr.Invalid("schema", "must be a JSON object")
	}
	tree, err := readTree(document)
	if err != nil {
		return nil, err
	}
	checks, err := tree.checksByDepth()
	if err != nil {
		return nil, err
	}

	// Whatever draft the schema declares, every keyword that it has is enforced.
	loader := gojsonschema.NewSchemaLoader()
	loader.AutoDetect, loader.Draft = false, gojsonschema.Hybrid
	validator, err := guarded(func() (*gojsonschema.Schema, error) {
		return loader.Compile(gojsonschema.NewRawLoader(tree.document()))
	})
	if err != nil {
		return nil, apierr.Invalid("schema", "is not valid JSON Schema: %.300s", err)
	}
	// A schema that only allows, say, strings would make a type that nobody can publish.
	if kinds := document.(map[string]any)["type"]; kinds != nil && !strings.Contains(fmt.Sprint(kinds), "object") {
		return nil, apierr.Invalid("schema", "must allow the type object, which is what data always is")
	}
	return &Schema{validator: validator, checks: checks}, nil
}

// Check adds the faults of an event's data, as wire.Parse reads it, to problems.
func (s *Schema) Check(data map[string]any, problems *apierr.Problems) {
	whole := apierr.Path{"data"}
	if s.cost(data, 0) > maxChecks {
		problems.Add(whole, apierr.TooBig, "has too many values for its type's schema: it would take over %d checks", maxChecks)
		return
	}
	result, err := guarded(func() (*gojsonschema.Result, error) { return s.validator.Validate(gojsonschema.NewRawLoader(data)) })
	if err != nil {
		problems.Add(whole, apierr.InvalidValue, "could not be checked against its type's schema: %.300s", err)
		return
	}
	faults := result.Errors()
	for _, fault := range faults[:min(len(faults), maxProblems)] {
		const separator = "\x00"
		path := apierr.Path{"data"}
		for _, step := range strings.Split(fault.Context().String(separator), separator)[1:] {
			path = append(path, wire.Step(step))
		}
		switch property, _ := fault.Details()["property"].(string); fault.Type() {
		case "required":
			problems.Add(append(path, property), apierr.Required, "is required")
		case "additional_property_not_allowed":
			problems.Add(append(path, property), apierr.UnknownField, "is not in the type's schema")
		default:
			problems.Add(path, apierr.InvalidValue, "does not fit the type's schema: %.500s", fault.Description())
		}
	}
}

func (s *Schema) cost(value any, depth int) int {
	if depth >= len(s.checks) {
		return 0
	}
	total := s.checks[depth]
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			total += s.cost(member, depth+1)
		}
	case []any:
		for _, item := range value {
			total += s.cost(item, depth+1)
		}
	}
	return total
}

// guarded turns a panic of the library, which asserts types freely, into an error.
func guarded[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return call()
}
