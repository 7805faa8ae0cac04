package wire

import (
	stdjson "encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
)

// Number is a JSON number with its digits as they were sent.
type Number = stdjson.Number

// CanonicalNumber spells equal numbers alike and different ones differently, with no rounding: 1.50 and 15e-1 are
// both 15e-1. The number must have come from Parse.
func CanonicalNumber(number Number) string {
	mantissa, exponentText, _ := strings.Cut(strings.ToLower(string(number)), "e")
	exponent, _ := strconv.Atoi(exponentText) // 0 if there is none.
	unsigned, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")

	digits := strings.TrimRight(whole+fraction, "0")
	exponent += len(whole) - len(digits)
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return "0"
	}
	if negative {
		digits = "-" + digits
	}
	return digits + "e" + strconv.Itoa(exponent)
}

// fitsFloat64 also bounds the exponent of a zero, which exact arithmetic would otherwise try to expand.
func fitsFloat64(digits string) bool {
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil || len(digits) > MaxNumberLength {
		return false
	}
	if value != 0 {
		return true
	}
	mantissa, exponent, _ := strings.Cut(strings.ToLower(digits), "e")
	return !strings.ContainsAny(mantissa, "123456789") && len(strings.TrimLeft(exponent, "+-0")) <= 3
}

// wholeNumbers reads 8.0 and 1e2 into integer fields, as JSON Schema does, and as languages with one number type send them.
var wholeNumbers = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFunc(readWhole[int]), json.UnmarshalFunc(readWhole[int16]), json.UnmarshalFunc(readWhole[int32]),
))

func readWhole[Int int | int16 | int32](text []byte, into *Int) error {
	if string(text) == "null" {
		return nil
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.Abs(value) > 1<<53 || float64(Int(value)) != value {
		return strconv.ErrRange
	}
	*into = Int(value)
	return nil
}
