package idempotency

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/nicetry/engines/pkg/wire"
)

// Fingerprint identifies a request. The body counts as a JSON value, so spacing, key order and the spelling of
// strings and numbers make no difference, while every digit does.
func Fingerprint(method, path string, query url.Values, body []byte) []byte {
	text := fmt.Appendf(nil, "%s %q %q ", method, path, query.Encode())
	if value, err := wire.ParseOpaque(body); err == nil {
		text = appendCanonical(text, value)
	} else {
		text = append(append(text, "raw "...), body...)
	}
	sum := sha256.Sum256(text)
	return sum[:]
}

func appendCanonical(text []byte, value any) []byte {
	switch value := value.(type) {
	case map[string]any:
		text = append(text, '{')
		for _, name := range slices.Sorted(maps.Keys(value)) {
			text = appendCanonical(strconv.AppendQuote(text, name), value[name])
		}
		return append(text, '}')
	case []any:
		text = append(text, '[')
		for _, item := range value {
			text = appendCanonical(text, item)
		}
		return append(text, ']')
	case string:
		return strconv.AppendQuote(text, value)
	case wire.Number:
		return append(append(text, wire.CanonicalNumber(value)...), ',')
	default:
		return fmt.Appendf(text, "%v,", value)
	}
}
