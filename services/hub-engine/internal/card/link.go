package card

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// linkRow is what is stored of a link. It has no direction, apart from who asked.
type linkRow struct {
	TenantID   uuid.UUID `json:"-"`
	ID         uuid.UUID `json:"id"`
	FromCardID uuid.UUID `json:"from_card_id"`
	ToCardID   uuid.UUID `json:"to_card_id"`
	CreatedBy  *string   `json:"created_by"`
	CreatedAt  time.Time `json:"created_at"`
}

func (l linkRow) Version() (uuid.UUID, time.Time) { return l.ID, l.CreatedAt }

// Link is a link as one of its cards sees it.
type Link struct {
	ID           uuid.UUID `json:"id" format:"uuid"`
	Type         string    `json:"type" enum:"relates_to"`
	CardID       uuid.UUID `json:"card_id" format:"uuid" doc:"The other card, which the next fields describe."`
	Title        *string   `json:"title"`
	Kind         string    `json:"kind"`
	PipelineID   uuid.UUID `json:"pipeline_id" format:"uuid"`
	PipelineName string    `json:"pipeline_name"`
	StageID      uuid.UUID `json:"stage_id" format:"uuid"`
	StageName    string    `json:"stage_name"`
	CreatedBy    *string   `json:"created_by"`
	CreatedAt    time.Time `json:"created_at"`
	UpdatedAt    time.Time `json:"updated_at"`
}

func (l linkRow) leadingTo(other uuid.UUID, title *string, place board.Place) Link {
	return Link{
		ID: l.ID, Type: "relates_to", CardID: other, Title: title, Kind: place.Kind.Slug,
		PipelineID: place.Pipeline.ID, PipelineName: place.Pipeline.Name, StageID: place.Stage.ID, StageName: place.Stage.Name,
		CreatedBy: l.CreatedBy, CreatedAt: l.CreatedAt, UpdatedAt: l.CreatedAt,
	}
}

// NewLink is the body of a create.
type NewLink struct {
	CardID uuid.UUID `json:"card_id" format:"uuid"`
	Type   string    `json:"type,omitzero" enum:"relates_to"`
}

// CreateLink relates two cards.
func (s *Service) CreateLink(ctx context.Context, id uuid.UUID, in NewLink) (Link, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Link, error) {
		if _, err := s.queries.GetCard(ctx, w.TenantID, id); err != nil {
			return Link{}, journal.Card.Missing(err, id)
		}
		if in.CardID == id {
			return Link{}, apierr.Invalid("card_id", "must be another card: a card cannot be linked to itself")
		}
		other, err := s.queries.GetCard(ctx, w.TenantID, in.CardID)
		if err != nil {
			return Link{}, pg.OrMissing(err, form.NoSuch("card_id", "card"))
		}
		place, err := s.placeOf(ctx, w, Row(other))
		if err != nil {
			return Link{}, err
		}
		link := linkRow{TenantID: w.TenantID, ID: w.NewID(), FromCardID: id, ToCardID: other.ID, CreatedBy: w.Actor, CreatedAt: w.Now}
		journal.Saved(w, journal.CardLink, nil, link)
		return link.leadingTo(other.ID, other.Title, place), s.queries.InsertLink(ctx, db.InsertLinkParams(link))
	})
}

// Links lists a card's links, newest first.
func (s *Service) Links(ctx context.Context, in *listing.Children) (page.Page[Link], error) {
	if _, err := s.Get(ctx, in.ID); err != nil {
		return page.Page[Link]{}, err
	}
	idOf := func(link Link) uuid.UUID { return link.ID }
	return page.List(*in.Paging(), in.ID, idOf, func(before *uuid.UUID, limit int) ([]Link, error) {
		rows, err := s.queries.ListLinks(ctx, in.ID, auth.From(ctx).TenantID, *cmp.Or(before, &uuid.Max), int64(limit))
		links, stages := make([]Link, len(rows)), locator{boards: s.boards}
		for i, row := range rows {
			place, err := stages.locate(ctx, row.StageID)
			if err != nil {
				return nil, err
			}
			links[i] = linkRow(row.CardLink).leadingTo(row.OtherID, row.Title, place)
		}
		return links, err
	})
}

// DeleteLink unlinks two cards, from either one.
func (s *Service) DeleteLink(ctx context.Context, cardID, linkID uuid.UUID) error {
	return s.journal.Do(ctx, func(ctx context.Context, w *journal.Tx) error {
		link, err := s.queries.DeleteLink(ctx, w.TenantID, linkID, cardID)
		if err != nil {
			return journal.CardLink.Missing(err, linkID)
		}
		w.Deleted(journal.CardLink, linkRow(link))
		return nil
	})
}
