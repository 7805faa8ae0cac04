package listing

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nicetry/engines/services/hub-engine/internal/form"
)

// Tagged keeps the rows that have all the tags.
func (q Query) Tagged(tags []string) Query {
	if tags = form.Distinct(tags); len(tags) == 0 {
		return q
	}
	return q.Sift("tags <> '{}' AND tags @> ?", tags)
}

var likeSpecials = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// indexedPairs keeps a search of many short words within the expressions that Postgres keeps compiled.
const indexedPairs = 4

// Search keeps the rows whose search column contains every word of any one of the texts that are not blank.
func (q Query) Search(texts ...string) Query {
	var alternatives []string
	var patterns []any
	for _, text := range texts {
		words := strings.Fields(text)
		for i := range words {
			words[i] = form.Fold(words[i])
		}
		slices.SortStableFunc(words, func(a, b string) int { return len(b) - len(a) })
		var conditions []string
		var characters strings.Builder
		for i, word := range words {
			switch {
			case utf8.RuneCountInString(word) > 2 && strings.ContainsFunc(word, isWordCharacter):
				conditions, patterns = append(conditions, "search LIKE ?"), append(patterns, "%"+likeSpecials.Replace(word)+"%")
			case len(word) == 2 && i < indexedPairs && strings.Trim(word, form.Alphanumerics) == "":
				// An index of trigrams finds two characters by trying all that can follow them.
				conditions, patterns = append(conditions, "search ~ ?"), append(patterns, word+"[a-z0-9 ]")
			case word != "": // It has no trigram, so LIKE would only tempt the planner to read the whole index.
				conditions, patterns = append(conditions, "strpos(search, ?) > 0"), append(patterns, word)
				characters.WriteString(word)
			}
		}
		if characters.Len() > 0 { // One condition lends the index to all those words, since each would split the row's text again.
			conditions = append(conditions, "string_to_array(search, NULL) @> string_to_array(?, NULL)")
			patterns = append(patterns, characters.String())
		}
		if len(conditions) > 0 {
			alternatives = append(alternatives, strings.Join(conditions, " AND "))
		}
	}
	if len(alternatives) == 0 {
		return q
	}
	return q.Sift("("+strings.Join(alternatives, " OR ")+")", patterns...)
}

func isWordCharacter(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
