package wire

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgtype"
)

// MaxDecimalDigits bounds a Decimal on each side of its point.
const MaxDecimalDigits = 30

var errDecimal = fmt.Errorf("must be a number with at most %d digits on each side of the point", MaxDecimalDigits)

// Decimal is an exact number, and a JSON number on the wire. It is spelled without an exponent or needless zeros,
// so equal numbers are equal strings.
type Decimal string

// UnmarshalJSON reads a number without rounding it.
func (d *Decimal) UnmarshalJSON(text []byte) error {
	if value := jsontext.Value(text); value.Kind() != '0' || !value.IsValid() || !fitsFloat64(string(text)) {
		return errDecimal
	}
	digits, exponentText, _ := strings.Cut(CanonicalNumber(Number(text)), "e")
	exponent, _ := strconv.Atoi(exponentText) // Zero has none.
	digits, negative := strings.CutPrefix(digits, "-")
	whole := len(digits) + exponent
	switch {
	case whole > MaxDecimalDigits || -exponent > MaxDecimalDigits:
		return errDecimal
	case exponent >= 0:
		digits += strings.Repeat("0", exponent)
	case whole > 0:
		digits = digits[:whole] + "." + digits[whole:]
	default:
		digits = "0." + strings.Repeat("0", -whole) + digits
	}
	if negative {
		digits = "-" + digits
	}
	*d = Decimal(digits)
	return nil
}

// MarshalJSON writes the digits.
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d), nil }

// ScanText reads a Postgres numeric.
func (d *Decimal) ScanText(text pgtype.Text) error {
	*d = Decimal(text.String)
	return nil
}

// NumericValue writes a Postgres numeric.
func (d Decimal) NumericValue() (number pgtype.Numeric, err error) {
	err = number.Scan(string(d))
	return number, err
}

// Schema is a plain number's.
func (Decimal) Schema(huma.Registry) *huma.Schema { return &huma.Schema{Type: huma.TypeNumber} }
