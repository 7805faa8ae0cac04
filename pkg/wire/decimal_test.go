package wire_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/wire"
)

func TestDecimalIsExactAndHasOneSpelling(t *testing.T) {
	t.Parallel()
	widest := strings.Repeat("9", wire.MaxDecimalDigits) + "." + strings.Repeat("9", wire.MaxDecimalDigits)
	for sent, spelled := range map[string]wire.Decimal{
		"0": "0", "-0.0": "0", "1.50": "1.5", "15e-1": "1.5", "1E3": "1000", "-5e-3": "-0.005", "0.5": "0.5", widest: wire.Decimal(widest),
	} {
		var number wire.Decimal
		assert.NoError(t, number.UnmarshalJSON([]byte(sent)), sent)
		assert.Equal(t, spelled, number)
	}
	for _, sent := range []string{"9" + widest, widest + "9", "1e999999999999", `"1"`, "1,2", "", "NaN", "1 "} {
		assert.Error(t, new(wire.Decimal).UnmarshalJSON([]byte(sent)), sent)
	}
}

func TestDateIsADayThatExists(t *testing.T) {
	t.Parallel()
	var date wire.Date
	assert.NoError(t, date.UnmarshalText([]byte(" 2028-02-29")))
	assert.EqualValues(t, "2028-02-29", date)
	for _, sent := range []string{"2027-02-29", "0000-01-01", "2027-01-01T00:00:00Z", "1/2/2027"} {
		assert.Error(t, date.UnmarshalText([]byte(sent)), sent)
	}
}
