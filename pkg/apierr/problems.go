package apierr

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// The codes of a Detail.
const (
	Required      = "required"
	UnknownField  = "unknown_field"
	InvalidType   = "invalid_type"
	InvalidValue  = "invalid_value"
	InvalidFormat = "invalid_format"
	TooSmall      = "too_small"
	TooBig        = "too_big"
)

// MaxDetails bounds a refusal's size, however wrong the input is.
const MaxDetails = 1000

// Detail is one problem in a request's input.
type Detail struct {
	_       struct{} `json:"-" additionalProperties:"true"`
	Path    Path     `json:"path" doc:"The field names and array indexes that lead to the value."`
	Code    string   `json:"code"`
	Message string   `json:"message"`
	Index   *int     `json:"index,omitempty" doc:"In a batch, the item at fault."`
	// Facts are further members, such as the id of the row that a conflict is with.
	Facts map[string]string `json:",embed" hidden:"true"`
}

// Path locates a value in a request: strings are field names and ints are array indexes.
type Path []any

// String spells the path as in JavaScript: items[2].name.
func (p Path) String() string {
	if len(p) == 0 {
		return "the body"
	}
	var text strings.Builder
	for _, step := range p {
		if index, ok := step.(int); ok {
			text.WriteString("[" + strconv.Itoa(index) + "]")
		} else {
			fmt.Fprintf(&text, ".%.80s", step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Problems collects everything that is wrong with one input, so that a caller can mend it in one go.
type Problems []Detail

// Add records a problem. The message continues the path: "must be a ULID" reads "id must be a ULID".
func (p *Problems) Add(path Path, code, format string, args ...any) {
	if len(*p) < MaxDetails {
		*p = append(*p, Detail{Path: path, Code: code, Message: path.String() + " " + fmt.Sprintf(format, args...)})
	}
}

// Nest records the problems of a value that lies at the path.
func (p *Problems) Nest(path Path, within []Detail) {
	for _, detail := range within {
		p.Add(slices.Concat(path, detail.Path), detail.Code, "%s", strings.TrimPrefix(detail.Message, detail.Path.String()+" "))
	}
}

// Err is the 400 that lists the problems, or nil if there are none.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return p.As(CodeValidation)
}

// As is the 400 that lists the problems under the given code. There must be at least one.
func (p Problems) As(code string) *Error {
	headline := p[max(slices.IndexFunc(p, func(detail Detail) bool { return detail.Code == code }), 0)]
	message := headline.Message
	if headline.Index != nil {
		message = fmt.Sprintf("item %d: %s", *headline.Index, message)
	}
	if len(p) > 1 {
		message = fmt.Sprintf("%s (and %d more in details)", message, len(p)-1)
	}
	return &Error{Status: http.StatusBadRequest, Code: code, Message: message, Details: p}
}
