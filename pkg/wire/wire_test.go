package wire_test

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
)

func TestParseRefusesWhatOthersWouldReadDifferently(t *testing.T) {
	t.Parallel()
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, message := range map[string]string{
		`{"a":[0,"x\u0000"]}`:     "a[1] must not contain the NUL",
		`{"a":1,"a":1}`:           "a appears twice",
		`{"a":1e309}`:             "a must be a number within",
		`{"a":1e-400}`:            "a must be a number within",
		`{"a":0e99999}`:           "a must be a number within",
		`"\ud800"`:                "not valid JSON",
		`{} {}`:                   "more text",
		`{"a":`:                   "not valid JSON",
		nested(wire.MaxDepth + 1): "levels deep",
		"[" + strings.Repeat("0,", wire.MaxValues) + "0]": "values in one body",
	} {
		_, err := wire.Parse([]byte(text))
		assert.ErrorContains(t, err, message, "%.40s", text)
	}
	for _, text := range []string{nested(wire.MaxDepth), `-0.0e-5`, `5e-324`, `9007199254740993`} {
		_, err := wire.Parse([]byte(text))
		assert.NoError(t, err, text)
	}
}

func TestInstantReadsWhatPeopleType(t *testing.T) {
	t.Parallel()
	read := func(text string, zone *time.Location) (string, error) {
		var instant wire.Instant
		err := instant.UnmarshalText([]byte(text))
		return instant.In(zone).Format(time.RFC3339Nano), err
	}
	for _, text := range []string{
		"2026-10-07T14:03:00Z", "2026-10-07t14:03:00z", " 2026-10-07 14:03:00Z ", "2026-10-07T14:03Z", "2026-10-07T11:03:00-03:00",
		"2026-10-07T17:03:00 03:00", "2026-10-07 17:03:00 03:00", "2026-10-07T11:03:00-0300", "2026-10-07 11:03:00-03", "2026-10-07T14:03:00.0000004Z",
	} {
		got, err := read(text, time.UTC)
		assert.NoError(t, err, text)
		assert.Equal(t, "2026-10-07T14:03:00Z", got, text)
	}
	for text, cause := range map[string]string{
		"2026-10-07T14:03:00": "time zone", "2026-10-07 14:03": "time zone", "2026-02-30": "real date", "07/10/2026": "real date", "0000-01-01": "years",
	} {
		_, err := read(text, time.UTC)
		assert.ErrorContains(t, err, cause, text)
	}

	santiago, err := time.LoadLocation("America/Santiago")
	require.NoError(t, err)
	for date, want := range map[string]string{"2026-10-07": "2026-10-07T03:00:00Z", "2026-09-06": "2026-09-06T04:00:00Z"} { // The second has no midnight.
		got, _ := read(date, santiago)
		assert.Equal(t, want, got)
	}
}

func TestOptTellsAbsentFromNull(t *testing.T) {
	t.Parallel()
	var body struct {
		Absent wire.Opt[int] `json:"absent,omitzero"`
		Null   wire.Opt[int] `json:"null,omitzero"`
		Zero   wire.Opt[int] `json:"zero,omitzero"`
	}
	const text = `{"null":null,"zero":0}`
	require.NoError(t, wire.Unmarshal([]byte(text), &body))
	assert.Equal(t, []wire.Opt[int]{{}, {Sent: true, Null: true}, wire.Some(0)}, []wire.Opt[int]{body.Absent, body.Null, body.Zero})
	written, err := wire.Marshal(body)
	require.NoError(t, err)
	assert.JSONEq(t, text, string(written))
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,"b",null,true]}`, `1.50`, `-15E-1`, `1200e+2`, `0.0`, `[`, `"\u0000"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := wire.Parse([]byte(text))
		if err != nil {
			var refusal *apierr.Error
			require.ErrorAs(t, err, &refusal)
			return
		}
		require.True(t, json.Valid([]byte(text)))
		if number, ok := value.(wire.Number); ok {
			canonical := wire.CanonicalNumber(number)
			given, _ := new(big.Rat).SetString(string(number))
			spelled, _ := new(big.Rat).SetString(canonical)
			require.Zero(t, given.Cmp(spelled))
			require.Equal(t, canonical, wire.CanonicalNumber(wire.Number(canonical)))
		}
	})
}

func TestAWholeNumberMayHaveADecimalPoint(t *testing.T) {
	t.Parallel()
	var body struct {
		Plain    int32           `json:"plain"`
		Optional wire.Opt[int32] `json:"optional"`
		At       wire.Instant    `json:"at"`
	}
	require.NoError(t, wire.Unmarshal([]byte(`{"plain":8.0,"optional":1e2}`), &body))
	assert.Equal(t, []int32{8, 100}, []int32{body.Plain, body.Optional.Value})
	for text, message := range map[string]string{
		`{"plain":8.5}`: "plain must be a whole number", `{"plain":3e9}`: "plain must be a whole number", `{"at":1791381791}`: "at must be a string",
	} {
		assert.ErrorContains(t, wire.Unmarshal([]byte(text), &body), message)
	}
}
