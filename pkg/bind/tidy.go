package bind

import (
	"strings"
	"unicode"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/text/unicode/norm"

	"github.com/nicetry/engines/pkg/wire"
)

// parseTidy is wire.Parse and then tidied. It also returns the text of the result.
func parseTidy(registry huma.Registry, schema *huma.Schema, text []byte) (value any, tidyText []byte, err error) {
	if value, err = wire.Parse(text); err != nil {
		return nil, nil, err
	}
	value, changed := tidied(registry, schema, value)
	if changed {
		text, err = wire.Marshal(value)
	}
	return value, text, err
}

// tidied reads a parsed body as its sender meant it, where that is beyond doubt: an enum's value in another case or
// with accents, and a form's empty box in a field that can be null and is not free text. It reports whether it
// changed anything.
func tidied(registry huma.Registry, schema *huma.Schema, value any) (_ any, changed bool) {
	schema = resolve(registry, schema)
	switch value := value.(type) {
	case string:
		return tidiedText(schema, value)
	case map[string]any:
		for name, member := range value {
			if property := schema.Properties[name]; property != nil {
				if member, mended := tidied(registry, property, member); mended {
					value[name], changed = member, true
				}
			}
		}
	case []any:
		for i := 0; i < len(value) && schema.Items != nil; i++ {
			if item, mended := tidied(registry, schema.Items, value[i]); mended {
				value[i], changed = item, true
			}
		}
	}
	return value, changed
}

func tidiedText(schema *huma.Schema, text string) (_ any, changed bool) {
	// A schema has examples where its text has a syntax that no format names, as dates do.
	freeText := schema.Type == huma.TypeString && schema.Format == "" && len(schema.Enum) == 0 && len(schema.Examples) == 0
	scalar := schema.Type != huma.TypeObject && schema.Type != huma.TypeArray
	if schema.Nullable && scalar && !freeText && strings.TrimSpace(text) == "" {
		return nil, true
	}
	spelled := enumSpelling(schema, text)
	return spelled, spelled != text
}

// enumSpelling is the schema's own spelling of a value that differs from it only in case, accents or outer spaces.
func enumSpelling(schema *huma.Schema, text string) string {
	if len(schema.Enum) == 0 {
		return text
	}
	plain := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(strings.TrimSpace(text)))
	for _, allowed := range schema.Enum {
		if name, ok := allowed.(string); ok && strings.EqualFold(name, plain) {
			return name
		}
	}
	return text
}
