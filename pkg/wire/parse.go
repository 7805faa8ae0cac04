// Package wire reads and writes the JSON of an engine's API. It refuses what Postgres or another parser would
// read differently, keeps numbers' digits, and has the value types that JSON lacks: an optional field, an
// instant, a date, an exact decimal and a raw object.
package wire

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nicetry/engines/pkg/apierr"
)

// The limits of any JSON input.
const (
	MaxDepth        = 64
	MaxValues       = 1 << 19
	MaxNumberLength = 400
)

// Parse reads one JSON value into maps, slices, strings, Numbers, bools and nil. It refuses duplicate names,
// invalid Unicode, NUL, numbers beyond float64's range, and input past the limits.
func Parse(text []byte) (any, error) { return parse(text, false) }

// ParseOpaque is Parse for JSON that is stored as the text it came in, where an escaped NUL does no harm.
func ParseOpaque(text []byte) (any, error) { return parse(text, true) }

type parser struct {
	decoder  jsontext.Decoder
	allowNUL bool
	values   int
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func parse(text []byte, allowNUL bool) (any, error) {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.decoder.Reset(bytes.NewBuffer(text))
	p.allowNUL, p.values = allowNUL, 0

	value, err := p.value()
	if err != nil {
		return nil, Refusal(err)
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, invalidJSON("there is more text after the first value")
	}
	return value, nil
}

func (p *parser) value() (any, error) {
	token, err := p.token()
	if err != nil {
		return nil, err
	}
	if p.values++; p.values > MaxValues {
		return nil, p.refuse(apierr.TooBig, "is past the limit of %d values in one body", MaxValues)
	}
	if p.decoder.StackDepth() > MaxDepth {
		return nil, p.refuse(apierr.TooBig, "is nested more than %d levels deep", MaxDepth)
	}
	switch token.Kind() {
	case '{':
		return p.object()
	case '[':
		return p.array()
	case '"':
		return p.text(token)
	case '0':
		digits := token.String()
		if !fitsFloat64(digits) {
			return nil, p.refuse(apierr.TooBig, "must be a number within float64's range, of at most %d characters", MaxNumberLength)
		}
		return Number(digits), nil
	case 'n':
		return nil, nil // JSON's null
	default:
		return token.Bool(), nil
	}
}

func (p *parser) object() (any, error) {
	members := map[string]any{}
	for p.decoder.PeekKind() != '}' {
		token, err := p.token()
		if err != nil {
			return nil, err
		}
		name, err := p.text(token)
		if err != nil {
			return nil, err
		}
		if members[name], err = p.value(); err != nil {
			return nil, err
		}
	}
	_, err := p.token()
	return members, err
}

func (p *parser) array() (any, error) {
	items := []any{}
	for p.decoder.PeekKind() != ']' {
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := p.token()
	return items, err
}

func (p *parser) token() (jsontext.Token, error) {
	token, err := p.decoder.ReadToken()
	if errors.Is(err, io.EOF) {
		err = invalidJSON("it is empty")
	}
	return token, err
}

func (p *parser) text(token jsontext.Token) (string, error) {
	text := token.String()
	if !p.allowNUL && strings.IndexByte(text, 0) >= 0 {
		return "", p.refuse(apierr.InvalidValue, "must not contain the NUL character")
	}
	return text, nil
}

func (p *parser) refuse(code, format string, args ...any) error {
	var problems apierr.Problems
	problems.Add(pathOf(p.decoder.StackPointer()), code, format, args...)
	return problems.Err()
}

// Marshal writes a value as compact JSON. A nil slice is [], and text that is not UTF-8 is mended.
func Marshal(value any) ([]byte, error) {
	return json.Marshal(value, marshalOptions)
}

var marshalOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

// Unmarshal reads a caller's JSON into a typed value. Its error is a 400 that names the field.
func Unmarshal(text []byte, into any, options ...json.Options) error {
	err := json.Unmarshal(text, into, options...)
	if errors.Is(err, strconv.ErrSyntax) { // Rare, so the usual input does not pay for the slower reading.
		err = json.Unmarshal(text, into, json.JoinOptions(options...), wholeNumbers)
	}
	if err != nil {
		return Refusal(err)
	}
	return nil
}

func invalidJSON(reason string) error {
	return apierr.New(http.StatusBadRequest, apierr.CodeInvalidJSON, "the body is not valid JSON: %.200s", reason)
}
