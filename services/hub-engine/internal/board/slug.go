package board

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"github.com/gosimple/slug"

	"github.com/nicetry/engines/pkg/apierr"
)

// Slugged is the optional slug of something new.
type Slugged struct {
	Slug string `json:"slug,omitzero" pattern:"^[a-z0-9][a-z0-9_-]{0,62}$" patternDescription:"up to 63 lower-case letters, digits, hyphens and underscores" doc:"Made from the name unless given. It never changes."`
}

// chooseSlug returns the slug that was asked for, or else makes one from the name that is not taken.
func (s Slugged) chooseSlug(what, name string, taken func(slug string) bool) (string, error) {
	// In a path, a slug shaped like an id would be read as one.
	free := func(slug string) bool { return !taken(slug) && uuid.Validate(slug) != nil }
	switch {
	case uuid.Validate(s.Slug) == nil:
		return "", apierr.Invalid("slug", "must not be shaped like a UUID")
	case s.Slug != "" && !free(s.Slug):
		return "", apierr.Conflict("the %s slug %q is taken", what, s.Slug)
	case s.Slug != "":
		return s.Slug, nil
	}
	stem := cmp.Or(strings.TrimRight(fmt.Sprintf("%.58s", slug.MakeLang(name, "es")), "-_"), what)
	made := stem
	for n := 2; !free(made); n++ {
		made = fmt.Sprintf("%s-%d", stem, n)
	}
	return made, nil
}
