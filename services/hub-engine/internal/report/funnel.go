// Package report answers a sales manager's two questions in the database, so that nobody has to download every
// card: how deals have gone so far, and what is expected to close when.
package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Service computes the reports.
type Service struct {
	Journal *journal.Journal
	Boards  *board.Service
}

// FunnelQuery chooses the cards of a funnel. Its window is on their creation.
type FunnelQuery struct {
	Pipeline string `query:"pipeline_id" required:"true" doc:"An id or a slug."`
	listing.Window
	OwnerID *uuid.UUID `query:"owner_id" format:"uuid"`
	Source  string     `query:"source" enum:"whatsapp,instagram,web,manual,referido"`
}

// Funnel is how far a pipeline's cards have come.
type Funnel struct {
	PipelineID  uuid.UUID     `json:"pipeline_id" format:"uuid"`
	Total       int64         `json:"total"`
	Stages      []FunnelStage `json:"stages"`
	Won         int64         `json:"won"`
	Lost        int64         `json:"lost"`
	WinRate     *float64      `json:"win_rate" doc:"won / (won + lost), or null if none has closed."`
	LostReasons []LostReason  `json:"lost_reasons" doc:"The commonest first."`
}

// FunnelStage is a stage of a Funnel.
type FunnelStage struct {
	StageID       uuid.UUID `json:"stage_id" format:"uuid"`
	Slug          string    `json:"slug"`
	Name          string    `json:"name"`
	Phase         *string   `json:"phase"`
	Outcome       string    `json:"outcome" enum:"open,won,lost"`
	Current       int64     `json:"current" doc:"Cards in it now."`
	Reached       int64     `json:"reached" doc:"Cards that have ever been in it."`
	MedianSeconds *float64  `json:"median_seconds" doc:"Of the stays that have ended; a return is another stay."`
}

// LostReason is how many cards were lost for one reason.
type LostReason struct {
	Code  *string `json:"code" doc:"Null for those without one."`
	Count int64   `json:"count"`
}

type standing struct {
	StageID uuid.UUID
	Reason  *string
	Count   int64
}

type passage struct {
	StageID *uuid.UUID
	Reached int64
	Median  *float64
}

// Hashing the stays into arrays, and sorting each by itself, is far quicker than sorting the rows by stage.
const passages = `
	SELECT stage_id, reached, (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY stay) FROM unnest(stays) stay)
	FROM (
		SELECT stage_id, count(*) FILTER (WHERE NOT revisit) AS reached,
		       array_agg(stay_seconds) FILTER (WHERE stay_seconds IS NOT NULL) AS stays
		` + listing.Rows + ` GROUP BY 1
	) stages`

// Funnel reports on one pipeline.
func (s *Service) Funnel(ctx context.Context, in *FunnelQuery) (Funnel, error) {
	layout, zone, err := s.setting(ctx)
	if err != nil {
		return Funnel{}, err
	}
	pipeline := layout.Pipeline(in.Pipeline)
	if pipeline == nil {
		return Funnel{}, errNoPipeline
	}
	cards := listing.From(ctx, s.Journal.DB, "cards").Where("pipeline_id = ?", pipeline.ID).
		CreatedDuring("id", in.Window, zone).Equal("owner_id", in.OwnerID).Equal("source", in.Source)
	transitions := listing.From(ctx, s.Journal.DB, "card_stage_transitions").Where("pipeline_id = ?", pipeline.ID).
		CreatedDuring("card_id", in.Window, zone)
	if in.OwnerID != nil || in.Source != "" {
		transitions = transitions.Within("card_id", cards)
	}

	return listing.Snapshot(ctx, s.Journal.DB, func(ctx context.Context) (Funnel, error) {
		standings, err := listing.Select[standing](ctx, cards, "SELECT stage_id, lost_reason_code, count(*) "+listing.Rows+" GROUP BY 1, 2")
		if err != nil {
			return Funnel{}, err
		}
		passed, err := listing.Select[passage](ctx, transitions, passages)
		return newFunnel(pipeline, standings, passed), err
	})
}

var errNoPipeline = apierr.Invalid("pipeline_id", "must be the id or slug of an existing pipeline")

func newFunnel(pipeline *board.Pipeline, standings []standing, passages []passage) Funnel {
	funnel, reasons := Funnel{PipelineID: pipeline.ID}, map[string]int64{}
	for _, stage := range pipeline.Stages {
		row := FunnelStage{StageID: stage.ID, Slug: stage.Slug, Name: stage.Name, Phase: stage.Phase, Outcome: stage.Outcome}
		for _, group := range standings {
			if group.StageID != stage.ID {
				continue
			}
			row.Current += group.Count
			switch stage.Outcome {
			case board.Won:
				funnel.Won += group.Count
			case board.Lost:
				funnel.Lost += group.Count
				reasons[*cmp.Or(group.Reason, new(""))] += group.Count
			}
		}
		if at := slices.IndexFunc(passages, func(p passage) bool { return p.StageID != nil && *p.StageID == stage.ID }); at >= 0 {
			row.Reached, row.MedianSeconds = passages[at].Reached, passages[at].Median
		}
		funnel.Total += row.Current
		funnel.Stages = append(funnel.Stages, row)
	}
	if closed := funnel.Won + funnel.Lost; closed > 0 {
		funnel.WinRate = new(float64(funnel.Won) / float64(closed))
	}
	for _, code := range slices.Sorted(maps.Keys(reasons)) {
		reason := LostReason{Count: reasons[code]}
		if code != "" {
			reason.Code = &code
		}
		funnel.LostReasons = append(funnel.LostReasons, reason)
	}
	slices.SortStableFunc(funnel.LostReasons, func(a, b LostReason) int { return cmp.Compare(b.Count, a.Count) })
	return funnel
}

func (s *Service) setting(ctx context.Context) (*board.Layout, *time.Location, error) {
	settings, err := s.Journal.FreshSettings(ctx)
	if err != nil {
		return nil, nil, err
	}
	layout, err := s.Boards.At(ctx, settings)
	return layout, settings.Zone, err
}
