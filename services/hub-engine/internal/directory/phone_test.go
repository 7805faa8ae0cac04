package directory

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var phones = map[string][]string{
	"+5491123456789": {
		"+54 9 11 2345-6789", "011 15 2345-6789", "5491123456789", "0054 9 11 2345 6789", "+54 9 11 15 2345 6789", "+54 9 011 2345 6789",
		"\u202a+54\u00a09\u00a011\u00a02345\u20116789\u202c", "(+54) 9 11 2345–6789", "＋５４９１１２３４５６７８９",
		"Cel: 011 15 2345-6789", "tel:+5491123456789", "whatsapp:+5491123456789", "5491123456789@s.whatsapp.net",
		"https://wa.me/5491123456789", "'+5491123456789", "5491123456789.0",
	},
	"+5493514567890": {"0351 15 456-7890"},
	"+541123456789":  {"11 2345-6789", "(011) 2345.6789"},
	"+59899123456":   {"59899123456", "+598 99 123 456"},
	"+525512345678":  {"5215512345678", "+52 1 55 1234 5678"},
	"+5531999887766": {"553199887766"},
	"+14155552671":   {"14155552671"},
}

func TestNormalizePhone(t *testing.T) {
	t.Parallel()
	for stored, spellings := range phones {
		for _, typed := range spellings {
			assert.Equal(t, stored, NormalizePhone(typed), typed)
		}
	}
	for _, typed := range []string{"15-2345-6789", "interno 23", "11 4321-5678 int 23", "11 4321-5678 / 79", "+", "00", "+549", "US.13491208655302741918"} {
		assert.Equal(t, typed, NormalizePhone(typed))
	}
}

func TestPhoneKey(t *testing.T) {
	t.Parallel()
	assert.Equal(t, phoneKey("+541123456789"), phoneKey("+5491123456789"))
	assert.Equal(t, "+541123456789", phoneKey("11 2345-6789 (mamá)"))
	for _, placeholder := range []string{"n/a", "-", "0", "0000000000", "15-2345-6789", "5.49112E+12", "11 4321-5678 int 23"} {
		assert.Empty(t, phoneKey(placeholder))
	}
}

// A stored phone is sent back by every client that patches what it read.
func FuzzNormalizePhoneIsStable(f *testing.F) {
	for _, spellings := range phones {
		for _, typed := range spellings {
			f.Add(typed)
		}
	}
	f.Fuzz(func(t *testing.T, typed string) {
		stored := NormalizePhone(typed)
		assert.Equal(t, stored, NormalizePhone(stored))
	})
}
