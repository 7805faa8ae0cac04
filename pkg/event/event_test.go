package event_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/event"
)

// This is the vector in the bus's manual. It was computed with openssl.
func ExampleSign() {
	fmt.Println(event.Sign([]byte(`{"id":"01J9ZK3Q8X5V2M7N4P6R8T0W1Y"}`), time.Unix(1791381791, 0), "bus_sig_example"))
	// Output: t=1791381791,v1=a3d348ff55a4ea153d215bcd080340954fd3b915e3303caf67ca278f2088d110
}

func TestVerify(t *testing.T) {
	t.Parallel()
	body, now := []byte(`{}`), time.Unix(1791381791, 0)
	header := event.Sign(body, now, "new", "old")

	assert.NoError(t, event.Verify(header, body, now.Add(5*time.Minute), "old"))
	assert.NoError(t, event.Verify(header, body, now.Add(-5*time.Minute), "other", "new"))
	assert.ErrorIs(t, event.Verify(header, body, now.Add(301*time.Second), "new"), event.ErrStaleSignature)
	assert.ErrorIs(t, event.Verify(header, body, now.Add(-301*time.Second), "new"), event.ErrStaleSignature)
	assert.ErrorIs(t, event.Verify(header, []byte(`{ }`), now, "new"), event.ErrWrongSignature)
	assert.ErrorIs(t, event.Verify(strings.Replace(header, "791,", "792,", 1), body, now, "new"), event.ErrWrongSignature)
	assert.ErrorIs(t, event.Verify(event.Sign(body, now, ""), body, now, ""), event.ErrWrongSignature)
	assert.ErrorIs(t, event.Verify("t=1791381791", body, now, "new"), event.ErrMalformedSignature)
}

func FuzzVerify(f *testing.F) {
	body, now := []byte(`{}`), time.Unix(1791381791, 0)
	f.Add(event.Sign(body, now, "another secret"))
	f.Add("t=-9223372036854775808,v1=,v1,,=")
	f.Fuzz(func(t *testing.T, header string) {
		require.Error(t, event.Verify(header, body, now, "a secret that the fuzzer never sees signed"))
	})
}

// FuzzPattern compares the matcher with the pattern's meaning as a regular expression.
func FuzzPattern(f *testing.F) {
	for _, pattern := range []string{"*", "hub.*", "hub.card", "*.card.*", "hub.*.moved", "hub.card.moved", "hub.card.moved.*", "car*", "a..b", ""} {
		f.Add(pattern, "hub.card.moved")
		f.Add(pattern, "hub.card-link.moved.again")
	}
	f.Fuzz(func(t *testing.T, text, eventType string) {
		var pattern event.Pattern
		if pattern.UnmarshalText([]byte(text)) != nil || !event.ValidType(eventType) {
			return
		}
		meaning := strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, `[^.]+`)
		if strings.HasSuffix(text, "*") {
			meaning += `(\.[^.]+)*`
		}
		require.Equal(t, regexp.MustCompile("^"+meaning+"$").MatchString(eventType), pattern.Matches(eventType))
	})
}
