// Package page is keyset pagination. A cursor holds the sort key of the last row sent, and a digest of the
// filter it was made for, so that it cannot be used on another list.
package page

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
)

// NextCursorHeader carries the next page's cursor. The last page has none.
const NextCursorHeader = "X-Next-Cursor"

// MaxLimit is the largest page.
const MaxLimit = 500

// Request is the paging parameters. A list's input embeds it.
type Request struct {
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"500" doc:"Rows in a page."`
	Cursor string `query:"cursor" maxLength:"4096" doc:"The X-Next-Cursor of the page before, with the same filters."`
}

// Paging gives the engine the paging parameters of any input that embeds them.
func (r *Request) Paging() *Request { return r }

// Page is a list's answer: the rows are the body, and the cursor is a header.
type Page[T any] struct {
	Items []T
	Next  string
}

// Respond implements engine.Responder.
func (p Page[T]) Respond(header http.Header) (status int, body any) {
	if p.Next != "" {
		header.Set(NextCursorHeader, p.Next)
	}
	return 0, p.Items
}

// List fetches one page. The filter is a value of a type of that list's own, and holds all that selects and
// sorts its rows. fetch returns up to limit rows that follow the key, or the first rows if it is nil.
func List[T, Key any](
	request Request, filter any, keyOf func(T) Key, fetch func(after *Key, limit int) ([]T, error),
) (Page[T], error) {
	after, err := decode[Key](request.Cursor, filter)
	if err != nil {
		return Page[T]{}, err
	}
	// One row more tells a full last page from a page that has a successor.
	rows, err := fetch(after, request.Limit+1)
	if err != nil || len(rows) <= request.Limit {
		return Page[T]{Items: rows}, err
	}
	rows = rows[:request.Limit]
	next, err := Cursor(filter, keyOf(rows[len(rows)-1]))
	return Page[T]{Items: rows, Next: next}, err
}

// Map converts a page's rows.
func Map[From, To any](from Page[From], convert func(From) To) Page[To] {
	items := make([]To, len(from.Items))
	for i, item := range from.Items {
		items[i] = convert(item)
	}
	return Page[To]{Items: items, Next: from.Next}
}

// Cursor is the cursor that continues the list with that filter after that key.
func Cursor(filter, key any) (string, error) {
	text, err := wire.Marshal(key)
	if err != nil {
		return "", fmt.Errorf("encoding a cursor: %w", err)
	}
	sum, err := digest(filter, text)
	return base64.RawURLEncoding.EncodeToString(append(sum, text...)), err
}

const digestSize = 9

// digest covers the key too, so a cursor that was cut or mistyped is refused and never skips rows.
func digest(filter any, key []byte) ([]byte, error) {
	text, err := wire.Marshal(filter)
	if err != nil {
		return nil, fmt.Errorf("encoding a list's filter: %w", err)
	}
	sum := sha256.Sum256(fmt.Appendf(text, "%T%s", filter, key))
	return sum[:digestSize], nil
}

func decode[Key any](cursor string, filter any) (*Key, error) {
	if cursor == "" {
		return nil, nil // no key is the first page
	}
	if raw, err := base64.RawURLEncoding.DecodeString(cursor); err == nil && len(raw) > digestSize {
		sum, err := digest(filter, raw[digestSize:])
		if err != nil {
			return nil, err
		}
		if key := new(Key); bytes.Equal(sum, raw[:digestSize]) && wire.Unmarshal(raw[digestSize:], key) == nil {
			return key, nil
		}
	}
	return nil, apierr.Invalid("cursor", "must be the %s of this same list, with the same filters and order", NextCursorHeader)
}
