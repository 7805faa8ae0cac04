package event

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// MaxTypeLength bounds a type and a pattern, in bytes.
const MaxTypeLength = 200

var (
	typeSyntax    = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*(\.[a-z0-9][a-z0-9_-]*){2,}$`)
	patternSyntax = regexp.MustCompile(`^(\*|[a-z0-9][a-z0-9_-]*)(\.(\*|[a-z0-9][a-z0-9_-]*))*$`)
)

// ValidType reports whether name is spelled <engine>.<entity>.<verb>, with any further segments.
func ValidType(name string) bool {
	return len(name) <= MaxTypeLength && typeSyntax.MatchString(name)
}

// Owner is the engine that may publish a type: its first segment.
func Owner(eventType string) string {
	owner, _, _ := strings.Cut(eventType, ".")
	return owner
}

// Pattern selects event types. A * stands for one segment or, at the end, for one or more.
type Pattern string

// UnmarshalText accepts only a well-formed pattern.
func (p *Pattern) UnmarshalText(text []byte) error {
	if len(text) > MaxTypeLength || !patternSyntax.Match(text) {
		return errors.New("must be lower-case segments joined by dots, where * replaces a whole segment, as in hub.card.*")
	}
	*p = Pattern(text)
	return nil
}

// Matches reports whether the pattern selects the type.
func (p Pattern) Matches(eventType string) bool {
	pattern := string(p)
	for {
		want, patternRest, patternGoesOn := strings.Cut(pattern, ".")
		got, typeRest, typeGoesOn := strings.Cut(eventType, ".")
		switch {
		case want != "*" && want != got:
			return false
		case !patternGoesOn:
			return want == "*" || !typeGoesOn
		case !typeGoesOn:
			return false
		}
		pattern, eventType = patternRest, typeRest
	}
}

// MatchesAny reports whether any of the patterns selects the type.
func MatchesAny(patterns []Pattern, eventType string) bool {
	return slices.ContainsFunc(patterns, func(p Pattern) bool { return p.Matches(eventType) })
}
