package form

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Alphanumerics are the characters that make up words in folded text.
const Alphanumerics = "abcdefghijklmnopqrstuvwxyz0123456789"

// Fold is text as a search compares it: in lower case, without accents or invisible marks, and with a single space
// between a word and whatever follows it.
func Fold(text string) string {
	var folded strings.Builder
	inWord := false
	for _, r := range norm.NFKD.String(text) {
		if r > unicode.MaxASCII && unicode.In(r, unicode.Mn, unicode.Cf) {
			continue
		}
		r = unicode.ToLower(r)
		wasInWord := inWord
		if inWord = strings.ContainsRune(Alphanumerics, r); wasInWord && !inWord {
			folded.WriteByte(' ')
		}
		folded.WriteRune(r)
	}
	return strings.Join(strings.Fields(folded.String()), " ")
}

// Searchable is the search column of a row with these texts. Every word in it is followed by a space.
func Searchable(texts ...*string) string {
	var search strings.Builder
	for _, text := range texts {
		if text != nil {
			search.WriteString(Fold(*text) + " \n")
		}
	}
	return search.String()
}
