package card

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/members"
)

// The limits of a card's custom fields.
const (
	maxCustomText  = 10_000
	maxCustomBytes = 200_000
	maxCustomKeys  = 200
)

// customFields merges the values that were sent into those that the card has.
func (e *edit) customFields(stored wire.Object, sent wire.Opt[wire.Object], isNew bool) wire.Object {
	if !sent.Sent && !isNew {
		return stored
	}
	had := valuesOf(stored)
	values := maps.Clone(had)
	if sent.Null {
		clear(values)
	}
	changes := valuesOf(sent.Value)
	if len(changes) > maxCustomKeys {
		e.Add(apierr.Path{"fields"}, apierr.TooBig, "must have at most %d keys", maxCustomKeys)
		return stored
	}
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		delete(values, key)
		if changes[key] == "null" {
			continue
		}
		path, field := apierr.Path{"fields", key}, e.kind.Custom(key)
		if field == nil {
			e.Add(path, apierr.UnknownField, "is not a custom field of the kind %s, which has %s", e.kind.Slug, customKeys(e.kind.FieldSchema))
			continue
		}
		value, err := customValue(*field, changes[key], e.zone)
		if err != nil {
			e.Add(path, apierr.InvalidValue, "%s", wire.Complaint(err))
		}
		if value != `""` {
			values[key] = value
		}
	}
	for _, field := range e.kind.FieldSchema {
		if _, filled := values[field.Key]; field.Required && !filled && (isNew || had[field.Key] != "") {
			e.Missing("fields", field.Key)
		}
	}

	// In the order in which Postgres keeps them, so that equal values are equal text.
	var sorted []members.Member
	for _, key := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }) {
		sorted = append(sorted, members.Member{Name: key, JSON: values[key]})
	}
	merged := members.Object(sorted)
	if len(merged) > maxCustomBytes {
		e.Add(apierr.Path{"fields"}, apierr.TooBig, "must be at most %d bytes of JSON in all", maxCustomBytes)
	}
	return merged
}

func valuesOf(object wire.Object) map[string]string {
	values := map[string]string{}
	for name, value := range gjson.ParseBytes(object).ForEach {
		values[name.Str] = value.Raw
	}
	return values
}

func customKeys(fields []db.CustomField) string {
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.Key
	}
	return cmp.Or(strings.Join(keys, ", "), "none")
}

// customValue checks a JSON value against its field, and spells it in the one way in which it is stored. A blank
// text comes back as "".
func customValue(field db.CustomField, raw string, zone *time.Location) (string, error) {
	value := gjson.Parse(raw)
	text := strings.TrimSpace(value.Str)
	switch {
	case value.Type == gjson.String && text == "":
		return `""`, nil
	case field.Type == "number" && value.Type == gjson.String:
		return "", errors.New("must be a number, without quotes")
	case field.Type == "number":
		var number wire.Decimal
		err := number.UnmarshalJSON([]byte(raw))
		return string(number), err
	case field.Type == "bool" && value.IsBool():
		return raw, nil
	case field.Type == "bool":
		return "", errors.New("must be true or false")
	case field.Type == "enum" && !slices.Contains(field.Options, text):
		return "", fmt.Errorf("must be one of %s", strings.Join(field.Options, ", "))
	case field.Type == "date":
		var date wire.Date
		err := date.UnmarshalText([]byte(text))
		return quoted(string(date)), err
	case field.Type == "datetime":
		var instant wire.Instant
		err := instant.UnmarshalText([]byte(text))
		return quoted(instant.In(zone).Format(time.RFC3339Nano)), err
	case value.Type != gjson.String || utf8.RuneCountInString(text) > maxCustomText:
		return "", fmt.Errorf("must be a string of at most %d characters", maxCustomText)
	default:
		return quoted(text), nil
	}
}

func quoted(text string) string {
	raw, _ := jsontext.AppendQuote(nil, text) // Every input has been checked to be UTF-8.
	return string(raw)
}
