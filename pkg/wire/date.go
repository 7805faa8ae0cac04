package wire

import (
	"errors"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/jackc/pgx/v5/pgtype"
)

// Date is a day of the calendar, such as 2026-10-07. It has no zone, so it never shifts.
type Date string

// UnmarshalText accepts only a day that exists.
func (d *Date) UnmarshalText(text []byte) error {
	day, err := time.Parse(time.DateOnly, strings.TrimSpace(string(text)))
	if err != nil || day.Year() < 1 {
		return errors.New("must be a real date without a time, such as 2026-10-07")
	}
	*d = Date(day.Format(time.DateOnly))
	return nil
}

// ScanDate reads a Postgres date.
func (d *Date) ScanDate(date pgtype.Date) error {
	*d = Date(date.Time.Format(time.DateOnly))
	return nil
}

// DateValue writes a Postgres date.
func (d Date) DateValue() (pgtype.Date, error) {
	day, err := time.Parse(time.DateOnly, string(d))
	return pgtype.Date{Time: day, Valid: true}, err
}

// Schema leaves the checking to UnmarshalText, whose message has an example.
func (Date) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Description: "A date, as 2026-10-07.", Examples: []any{"2026-10-07"}}
}
