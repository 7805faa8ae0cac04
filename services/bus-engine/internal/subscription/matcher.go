package subscription

import (
	"fmt"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

const (
	maxFilterFields = 32
	maxFilterSize   = 8 << 10
)

// Matcher says which events a subscription takes. Publishing and replay both ask it.
type Matcher struct {
	Types  []event.Pattern
	fields map[string]any
}

// MatcherOf reads a stored subscription's matcher.
func MatcherOf(row db.Subscription) (Matcher, error) {
	fields, err := parseFilter(wire.Object(row.Filter))
	if err != nil {
		return Matcher{}, fmt.Errorf("the stored filter of subscription %d: %s", row.ID, err.Error())
	}
	return Matcher{Types: Patterns(row.Types), fields: fields}, nil
}

// Patterns gives stored patterns their type.
func Patterns(stored []string) []event.Pattern {
	patterns := make([]event.Pattern, len(stored))
	for i, pattern := range stored {
		patterns[i] = event.Pattern(pattern)
	}
	return patterns
}

// NeedsData reports whether Matches looks at more than the type.
func (m Matcher) NeedsData() bool { return len(m.fields) > 0 }

// Matches takes the event's data as wire.Parse reads it. A field that is missing equals nothing, not even null.
func (m Matcher) Matches(eventType string, data map[string]any) bool {
	for name, want := range m.fields {
		if got, present := data[name]; !present || normalised(got) != want {
			return false
		}
	}
	return event.MatchesAny(m.Types, eventType)
}

// compound stands for any object or array. No filter holds one.
type compound struct{}

// normalised is the value in a form for ==, under which 1 equals 1.0 and differs from "1".
func normalised(value any) any {
	switch value := value.(type) {
	case wire.Number:
		return wire.Number(wire.CanonicalNumber(value))
	case map[string]any, []any:
		return compound{}
	default:
		return value
	}
}

func parseFilter(filter wire.Object) (map[string]any, error) {
	if len(filter) == 0 {
		return nil, nil
	}
	parsed, err := wire.Parse(filter)
	if err != nil {
		return nil, err
	}
	fields, _ := parsed.(map[string]any)
	var problems apierr.Problems
	if len(fields) > maxFilterFields || len(filter) > maxFilterSize {
		problems.Add(apierr.Path{"filter"}, apierr.TooBig, "must have at most %d fields and %d bytes", maxFilterFields, maxFilterSize)
		return nil, problems.Err()
	}
	for name, value := range fields {
		if fields[name] = normalised(value); fields[name] == (compound{}) {
			problems.Add(apierr.Path{"filter", name}, apierr.InvalidType,
				"must be a string, a number, a boolean or null: a filter only tests top-level fields of data for equality")
		}
	}
	return fields, problems.Err()
}
