package page_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/page"
)

type filter struct{ Tag string }

// A cursor that was wrapped over lines is still that cursor.
var unwrapped = strings.NewReplacer("\r", "", "\n", "")

// FuzzCursor checks that a cursor is either refused or read as the key it was made from, for its own filter.
func FuzzCursor(f *testing.F) {
	type otherList filter
	for _, madeFor := range []any{filter{"a"}, filter{"b"}, otherList{"a"}} {
		cursor, err := page.Cursor(madeFor, 42)
		require.NoError(f, err)
		f.Add(cursor)
		f.Add(cursor[:8] + "\n" + cursor[8:])
		f.Add(cursor[:len(cursor)-1])
	}
	own, err := page.Cursor(filter{"a"}, 42)
	require.NoError(f, err)

	f.Fuzz(func(t *testing.T, cursor string) {
		var after *int
		_, err := page.List(page.Request{Limit: 1, Cursor: cursor}, filter{"a"}, func(n int) int { return n },
			func(key *int, _ int) ([]int, error) { after = key; return nil, nil })
		switch {
		case err != nil:
			var refusal *apierr.Error
			require.ErrorAs(t, err, &refusal)
			require.NotEqual(t, own, cursor)
		case cursor != "":
			require.Equal(t, 42, *after)
			require.Equal(t, own[:12], unwrapped.Replace(cursor)[:12])
		}
	})
}
