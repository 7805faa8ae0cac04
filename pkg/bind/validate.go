package bind

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
)

// Item returns a function that checks and reads one JSON value as a T. It is for a batch whose items fail alone.
func Item[T any]() func(text []byte) (T, error) {
	registry := NewRegistry()
	schema := registry.Schema(reflect.TypeFor[T](), true, "")
	return func(text []byte) (item T, err error) {
		value, text, err := parseTidy(registry, schema, text)
		if err != nil {
			return item, err
		}
		var problems apierr.Problems
		if validate(registry, schema, value, nil, false, &problems); len(problems) > 0 {
			return item, problems.Err()
		}
		err = wire.Unmarshal(text, &item)
		return item, err
	}
}

// validate checks a value and words the validator's findings as the contract wants them: with a path, a code, and
// a message that says what is allowed.
func validate(registry huma.Registry, schema *huma.Schema, value any, at apierr.Path, lenient bool, problems *apierr.Problems) {
	var result huma.ValidateResult
	huma.Validate(registry, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, value, &result)
	for _, err := range result.Errors {
		finding, _ := errors.AsType[*huma.ErrorDetail](err)
		within := parseLocation(finding.Location)
		path := slices.Concat(at, within)

		if name, ok := strings.CutPrefix(finding.Message, "expected required property "); ok {
			problems.Add(append(path, strings.TrimSuffix(name, " to be present")), apierr.Required, "is required")
		} else if finding.Message != validation.MsgUnexpectedProperty {
			code, message := reword(finding.Message)
			problems.Add(path, code, "%s", message)
		} else if !lenient {
			known := fieldsAt(registry, schema, within[:max(len(within)-1, 0)])
			advice := "here the fields are " + strings.Join(known, ", ")
			if len(known) == 0 {
				advice = "this route takes no body, and filters go in the query"
			}
			problems.Add(path, apierr.UnknownField, "is not a known field; %s", advice)
		}
		if len(*problems) == apierr.MaxDetails {
			return
		}
	}
}

// rewordings map the start of a validator's message to ours. The first match wins.
var rewordings = []struct{ theirs, code, before, after string }{
	{"expected length >= ", apierr.TooSmall, "must have at least ", " character(s)"},
	{"expected length <= ", apierr.TooBig, "must have at most ", " characters"},
	{"expected array length >= ", apierr.TooSmall, "must have at least ", " item(s)"},
	{"expected array length <= ", apierr.TooBig, "must have at most ", " items"},
	{"expected number >", apierr.TooSmall, "must be >", ""},
	{"expected number <", apierr.TooBig, "must be <", ""},
	{"expected object with at least ", apierr.TooSmall, "must have at least ", ""},
	{"expected object with at most ", apierr.TooBig, "must have at most ", ""},
	{"expected value to be ", apierr.InvalidValue, "must be ", ""},
	{"expected string to ", apierr.InvalidFormat, "must ", ""},
	{"expected array items to be ", apierr.InvalidValue, "must have items that are ", ""},
	{"expected value to ", apierr.InvalidValue, "must ", ""},
	{"expected ", apierr.InvalidType, "must be of type ", ""},
}

const mustBeUUID = "must be an id as a read shows it, which is a UUID"

func reword(message string) (code, reworded string) {
	if strings.Contains(message, "RFC 4122") {
		return apierr.InvalidFormat, mustBeUUID
	}
	if values, ok := strings.CutPrefix(message, "expected value to be one of "); ok {
		return apierr.InvalidValue, "must be one of: " + strings.Trim(values, `"`)
	}
	for _, r := range rewordings {
		if rest, ok := strings.CutPrefix(message, r.theirs); ok {
			return r.code, r.before + rest + r.after
		}
	}
	return apierr.InvalidValue, "is not valid: " + message
}

// parseLocation reads the validator's items[2].name.
func parseLocation(location string) apierr.Path {
	path := apierr.Path{}
	for token := range strings.FieldsFuncSeq(location, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		path = append(path, wire.Step(token))
	}
	return path
}

// fieldsAt names the writable fields of the object at the path, or of the last object on the way to it.
func fieldsAt(registry huma.Registry, schema *huma.Schema, path apierr.Path) []string {
	schema = resolve(registry, schema)
	for _, step := range path {
		next := schema.Items
		if name, ok := step.(string); ok {
			next = schema.Properties[name]
		}
		if next == nil {
			break
		}
		schema = resolve(registry, next)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Properties)), func(name string) bool {
		return schema.Properties[name].ReadOnly
	})
}

func resolve(registry huma.Registry, schema *huma.Schema) *huma.Schema {
	if schema.Ref != "" {
		return registry.SchemaFromRef(schema.Ref)
	}
	return schema
}
