package wire

import (
	"errors"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// Instant is a point in time as people send it: a datetime with a zone, or a bare date, which is midnight in a
// zone that the engine chooses. A datetime without a zone is ambiguous, and refused.
type Instant struct {
	at       time.Time
	bareDate bool
}

// At is the Instant of an exact time.
func At(t time.Time) Instant { return Instant{at: t} }

// In is the instant in UTC, to the microsecond that Postgres keeps. The zone places a bare date.
func (i Instant) In(zone *time.Location) time.Time {
	if !i.bareDate {
		return i.at.UTC().Truncate(time.Microsecond)
	}
	year, month, day := i.at.Date()
	midnight := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if midnight.Day() != day { // Daylight saving skipped midnight, so the day starts when the clocks jump.
		_, midnight = midnight.ZoneBounds()
	}
	return midnight.UTC()
}

// UTC is In(time.UTC) for an optional instant.
func (i *Instant) UTC() *time.Time {
	if i == nil {
		return nil
	}
	return new(i.In(time.UTC))
}

// MarshalText writes the instant in a form that reads back the same.
func (i Instant) MarshalText() ([]byte, error) {
	if i.bareDate {
		return i.at.AppendFormat(nil, time.DateOnly), nil
	}
	return i.at.UTC().MarshalText()
}

var zonedLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00"}

// UnmarshalText reads RFC 3339 and its everyday variants: a space for the T, no seconds, a short offset, and a
// space where a query string turned the offset's + into one.
func (i *Instant) UnmarshalText(raw []byte) error {
	text := strings.ToUpper(strings.TrimSpace(string(raw)))
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return i.set(day, true)
	}
	if day := len(time.DateOnly); len(text) > day && text[day] == ' ' {
		text = text[:day] + "T" + text[day+1:]
	}
	text = strings.Replace(text, " ", "+", 1)
	for _, layout := range zonedLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return i.set(at, false)
		}
	}
	for _, layout := range zonedLayouts {
		if _, err := time.Parse(layout, text+"Z"); err == nil {
			return errors.New("must have a time zone: end it with Z or with an offset such as -03:00")
		}
	}
	return errors.New("must be a real date (2026-10-07) or a datetime with a zone (2026-10-07T14:03:11Z)")
}

func (i *Instant) set(at time.Time, bareDate bool) error {
	// The margin keeps the year at four digits in every zone, which RFC 3339 needs to write it back.
	if year := at.UTC().Year(); year < 2 || year > 9998 {
		return errors.New("must be between the years 0002 and 9998")
	}
	*i = Instant{at: at, bareDate: bareDate}
	return nil
}

// Schema has no format, because date-time would refuse a bare date.
func (Instant) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{
		Type:        huma.TypeString,
		Description: "A datetime with a zone, or a date.",
		Examples:    []any{"2026-10-07T14:03:11Z"},
	}
}
