package form

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Fold is text as a search compares it: in lower case, without accents or invisible marks, and with single spaces.
func Fold(text string) string {
	bare := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.In(r, unicode.Mn, unicode.Cf) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(text))
	return strings.Join(strings.Fields(bare), " ")
}

// Searchable is the search column of a row with these texts. No search matches across two of them.
func Searchable(texts ...*string) string {
	lines := make([]string, 0, len(texts))
	for _, text := range texts {
		if text != nil {
			lines = append(lines, Fold(*text))
		}
	}
	return strings.Join(lines, "\n")
}
