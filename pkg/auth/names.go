package auth

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

// UnknownActor is recorded for a write that names no actor.
const UnknownActor = "unknown:"

// The limits of an actor and a request id, in bytes.
const (
	MaxActorLength     = 512
	MaxRequestIDLength = 128
)

var slugSyntax = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)

// reservedSlugs are the root routes of every engine, since one tenant has the same slug in all of them.
var reservedSlugs = []string{
	"admin", "appointments", "cards", "changes", "companies", "console", "contacts", "docs", "entries",
	"health", "kinds", "mcp", "metrics", "pipelines", "reports", "stages", "subscriptions", "users",
}

// Reserved reports whether the name is a root route and so cannot be a tenant.
func Reserved(name string) bool { return slices.Contains(reservedSlugs, name) }

// CheckSlug says why a tenant cannot have the slug. The error's text continues a field's name.
func CheckSlug(slug string) error {
	switch {
	case !slugSyntax.MatchString(slug):
		return errors.New("must be 1 to 63 lower-case letters, digits and hyphens, and not start with a hyphen")
	case uuid.Validate(slug) == nil:
		return errors.New("must not be shaped like a UUID")
	case Reserved(slug):
		return fmt.Errorf("must not be the name of a route: %s", strings.Join(reservedSlugs, ", "))
	}
	return nil
}

// CheckActor says why an actor cannot be recorded at all. The error's text continues a field's name.
func CheckActor(actor string) error {
	if len(actor) > MaxActorLength || !Printable(actor) {
		return fmt.Errorf("must be UTF-8 text of at most %d bytes, without control characters", MaxActorLength)
	}
	return nil
}

// WellFormedActor reports whether the actor is spelled <system>:<id>.
func WellFormedActor(actor string) bool {
	system, id, _ := strings.Cut(actor, ":")
	return system != "" && id != "" && !strings.ContainsFunc(system, unicode.IsSpace)
}

// ValidRequestID reports whether the id is 1 to 128 characters of A-Z, a-z, 0-9 and ._:-
func ValidRequestID(id string) bool {
	return id != "" && len(id) <= MaxRequestIDLength && !strings.ContainsFunc(id, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune("._:-", r)
	})
}

// Printable reports whether the text is valid UTF-8 without control characters.
func Printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}
