package card

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// BoardQuery asks for a pipeline's board.
type BoardQuery struct {
	Pipeline string   `path:"id" doc:"The pipeline's id or slug."`
	Limit    int      `query:"limit" default:"100" minimum:"1" maximum:"500" doc:"Cards in each stage."`
	Cursor   string   `query:"cursor" maxLength:"4096" doc:"A stage's next_cursor, with its stage_id and the same filters."`
	Select   []string `query:"select" comma:"true"`
	Filter
}

// Board is a pipeline with the start of each stage's cards.
type Board struct {
	Pipeline board.Pipeline `json:"pipeline"`
	Stages   []BoardStage   `json:"stages"`
}

// BoardStage is a column of a Board. Its count and totals cover all the cards that pass the filters.
type BoardStage struct {
	board.Stage
	Tally
	Cards      listing.Selection[BoardCard] `json:"cards"`
	NextCursor *string                      `json:"next_cursor" doc:"Continues here or in GET /cards, with this stage_id and the same filters."`
}

// BoardCard is a card with the names that a board shows.
type BoardCard struct {
	Card
	ContactName *string `json:"contact_name"`
	OwnerName   *string `json:"owner_name"`
}

// Board reads a pipeline's board, all as of one instant.
func (s *Service) Board(ctx context.Context, in *BoardQuery) (Board, error) {
	if err := listing.CheckSelect[BoardCard](in.Select); err != nil {
		return Board{}, err
	}
	layout, err := s.boards.Current(ctx)
	if err != nil {
		return Board{}, err
	}
	pipeline := layout.Pipeline(in.Pipeline)
	if pipeline == nil {
		return Board{}, apierr.NotFound("pipeline", in.Pipeline)
	}
	shown, err := in.stageIDs(layout, pipeline)
	if err != nil {
		return Board{}, err
	}
	cards, err := s.narrow(ctx, listing.From(ctx, s.journal.DB, "cards"), &in.Filter, layout)
	if err != nil {
		return Board{}, err
	}

	return listing.Snapshot(ctx, s.journal.DB, func(ctx context.Context) (Board, error) {
		view := Board{Pipeline: *pipeline}
		tallies, err := TallyBy[uuid.UUID](ctx, cards.Among("stage_id", shown), "stage_id")
		if err != nil {
			return view, err
		}
		for _, stage := range pipeline.Stages {
			column := BoardStage{Stage: stage, Tally: tallies[stage.ID]}
			if column.Count > 0 {
				if err := column.fill(ctx, cards.OneOf(len(tallies)), in, &locator{boards: s.boards, layout: layout}); err != nil {
					return view, err
				}
			}
			view.Stages = append(view.Stages, column)
		}
		return view, s.name(ctx, view.Stages)
	})
}

func (c *BoardStage) fill(ctx context.Context, cards listing.Query, in *BoardQuery, stages *locator) error {
	list := Query{Filter: in.Filter}
	list.Stage, list.Limit, list.Cursor = c.ID.String(), in.Limit, in.Cursor
	first, err := list.page(ctx, cards.Where("stage_id = ?", c.ID), stages)
	c.NextCursor = form.Line(wire.Some(first.Next)).Ptr()
	c.Cards = listing.Selection[BoardCard]{Rows: make([]BoardCard, len(first.Items)), Fields: in.Select}
	for i, card := range first.Items {
		c.Cards.Rows[i].Card = card
	}
	return err
}

func (s *Service) name(ctx context.Context, columns []BoardStage) error {
	var cards []*BoardCard
	var contactIDs, ownerIDs []uuid.UUID
	for _, column := range columns {
		for i, card := range column.Cards.Rows {
			cards = append(cards, &column.Cards.Rows[i])
			contactIDs, ownerIDs = append(contactIDs, orNil(card.ContactID)), append(ownerIDs, orNil(card.OwnerID))
		}
	}
	rows, err := s.queries.NamesOf(ctx, auth.From(ctx).TenantID, contactIDs, ownerIDs)
	names := make(map[uuid.UUID]*string, len(rows))
	for _, row := range rows {
		names[row.ID] = row.Name
	}
	for i, card := range cards {
		card.ContactName, card.OwnerName = names[contactIDs[i]], names[ownerIDs[i]]
	}
	return err
}

func orNil(id *uuid.UUID) uuid.UUID { return *cmp.Or(id, &uuid.Nil) }
