package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/card"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// ForecastQuery chooses the cards of a forecast.
type ForecastQuery struct {
	Pipeline string     `query:"pipeline_id" doc:"An id or a slug. Without it, every pipeline whose kind has amount or expected_close_date."`
	OwnerID  *uuid.UUID `query:"owner_id" format:"uuid"`
}

// Forecast is the open cards by when they are expected to close.
type Forecast struct {
	Today   wire.Date       `json:"today" doc:"In the tenant's zone."`
	Overdue card.Tally      `json:"overdue" doc:"Expected before today."`
	Months  []ForecastMonth `json:"months"`
	Undated card.Tally      `json:"undated"`
}

// ForecastMonth is the cards expected in one month, from today on.
type ForecastMonth struct {
	Month string `json:"month" doc:"Such as 2026-10."`
	card.Tally
}

// A card's bucket is its month as the number 202610, or else one of these.
const (
	overdue = -1
	undated = 0
)

const bucket = `CASE WHEN expected_close_date IS NULL THEN 0 WHEN expected_close_date < ? THEN -1
	ELSE (date_part('year', expected_close_date::timestamp) * 100 + date_part('month', expected_close_date::timestamp))::int END`

// Forecast reports on the open cards.
func (s *Service) Forecast(ctx context.Context, in *ForecastQuery) (Forecast, error) {
	layout, zone, err := s.setting(ctx)
	if err != nil {
		return Forecast{}, err
	}
	pipeline := layout.Pipeline(in.Pipeline)
	if pipeline == nil && in.Pipeline != "" {
		return Forecast{}, errNoPipeline
	}
	open := layout.StageIDs(func(p board.Place) bool {
		sells := p.Kind.Has("amount") || p.Kind.Has("expected_close_date")
		return p.Stage.Outcome == board.Open && (p.Pipeline == pipeline || pipeline == nil && sells)
	})
	cards := listing.From(ctx, s.Journal.DB, "cards").Among("stage_id", open).Equal("owner_id", in.OwnerID)
	today := wire.Date(s.Journal.Now().In(zone).Format(time.DateOnly))
	tallies, err := card.TallyBy[int](ctx, cards, bucket, today)

	forecast := Forecast{Today: today, Overdue: tallies[overdue], Undated: tallies[undated]}
	for _, month := range slices.Sorted(maps.Keys(tallies)) {
		if month > undated {
			forecast.Months = append(forecast.Months, ForecastMonth{Month: fmt.Sprintf("%04d-%02d", month/100, month%100), Tally: tallies[month]})
		}
	}
	return forecast, err
}
