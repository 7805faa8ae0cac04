// Package card is the unit of work on a board: its fields as its kind allows them, its moves between stages, its
// links to other cards, and the lists and boards that show it.
package card

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/pkg/worker"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// Service reads and changes cards.
type Service struct {
	journal *journal.Journal
	queries *db.Queries
	boards  *board.Service

	reads         worker.Merger[uuid.UUID, uuid.UUID, *db.Card]
	createInGroup func(context.Context, *NewCard) (Card, error)
}

// New returns the service.
func New(j *journal.Journal, boards *board.Service) *Service {
	s := &Service{journal: j, queries: j.Queries, boards: boards}
	s.reads = worker.Merger[uuid.UUID, uuid.UUID, *db.Card]{Lanes: 2, Most: 100, Run: s.readAll, Alone: pg.InTx}
	s.createInGroup = journal.Grouped(j, s.createAll)
	return s
}

// Card is a card with what its stage says about it.
type Card struct {
	Row
	Kind      string  `json:"kind" db:"-"`
	StageName string  `json:"stage_name" db:"-"`
	Phase     *string `json:"phase" db:"-"`
	Outcome   string  `json:"outcome" db:"-" enum:"open,won,lost"`
}

// Row is what is stored of a card. A field that its kind does not have is null, except assigned_at and
// last_contact_at, which the hub keeps for every card.
type Row struct {
	TenantID          uuid.UUID         `json:"-"`
	ID                uuid.UUID         `json:"id" format:"uuid"`
	PipelineID        uuid.UUID         `json:"pipeline_id" format:"uuid"`
	StageID           uuid.UUID         `json:"stage_id" format:"uuid"`
	StageEnteredAt    time.Time         `json:"stage_entered_at"`
	Title             *string           `json:"title"`
	ContactID         *uuid.UUID        `json:"contact_id" format:"uuid" nullable:"true"`
	OwnerID           *uuid.UUID        `json:"owner_id" format:"uuid" nullable:"true"`
	CompanyID         *uuid.UUID        `json:"company_id" format:"uuid" nullable:"true"`
	Tags              []string          `json:"tags"`
	Notes             *string           `json:"notes"`
	Amount            *wire.Decimal     `json:"amount" nullable:"true"`
	Currency          *string           `json:"currency"`
	StartDate         *time.Time        `json:"start_date"`
	DueDate           *time.Time        `json:"due_date"`
	Priority          *string           `json:"priority"`
	Source            *string           `json:"source"`
	Qualification     *db.Qualification `json:"qualification"`
	LostReason        *string           `json:"lost_reason"`
	Interest          *string           `json:"interest"`
	AssignedAt        *time.Time        `json:"assigned_at"`
	LastContactAt     *time.Time        `json:"last_contact_at"`
	Temperature       *string           `json:"temperature"`
	ExpectedCloseDate *wire.Date        `json:"expected_close_date" nullable:"true"`
	LostReasonCode    *string           `json:"lost_reason_code"`
	Fields            wire.Object       `json:"fields"`
	Search            string            `json:"-"`
	CreatedBy         *string           `json:"created_by"`
	UpdatedBy         *string           `json:"updated_by"`
	CreatedAt         time.Time         `json:"created_at"`
	UpdatedAt         time.Time         `json:"updated_at"`
}

// Version implements journal.Row.
func (r Row) Version() (uuid.UUID, time.Time) { return r.ID, r.UpdatedAt }

func placed(row Row, place board.Place) Card {
	card := Card{Row: row}
	card.standAt(place)
	return card
}

func (c *Card) standAt(place board.Place) {
	c.Kind, c.StageName, c.Phase, c.Outcome = place.Kind.Slug, place.Stage.Name, place.Stage.Phase, place.Stage.Outcome
}

// locator finds the stages of cards that were read outside a write.
type locator struct {
	boards *board.Service
	layout *board.Layout
}

// vanished stands for a stage that was deleted just after its last card was read.
var vanished = board.Place{Stage: &board.Stage{Outcome: board.Open}, Pipeline: &board.Pipeline{}, Kind: &board.Kind{}}

func (l *locator) locate(ctx context.Context, stageID uuid.UUID) (place board.Place, err error) {
	if l.layout == nil {
		if l.layout, err = l.boards.Recent(ctx); err != nil {
			return vanished, err
		}
	}
	if place, ok := l.layout.Place(stageID); ok {
		return place, nil
	}
	if l.layout, err = l.boards.Current(ctx); err != nil {
		return vanished, err
	}
	if place, ok := l.layout.Place(stageID); ok {
		return place, nil
	}
	return vanished, nil
}

// Get reads a card. Concurrent reads in one tenant share a query.
func (s *Service) Get(ctx context.Context, id uuid.UUID) (Card, error) {
	row, err := s.reads.Do(ctx, auth.From(ctx).TenantID, id)
	if err != nil {
		return Card{}, journal.Card.Missing(err, id)
	}
	place, err := (&locator{boards: s.boards}).locate(ctx, row.StageID)
	return placed(Row(*row), place), err
}

func (s *Service) readAll(ctx context.Context, calls []*worker.Call[uuid.UUID, *db.Card]) {
	ids := make([]uuid.UUID, len(calls))
	for i, call := range calls {
		ids[i] = call.In
	}
	rows, err := s.queries.GetCards(ctx, ids, auth.From(ctx).TenantID)
	for _, call := range calls {
		call.Err = cmp.Or(err, pgx.ErrNoRows)
		for i := range rows {
			if rows[i].ID == call.In {
				call.Out, call.Err = &rows[i], nil
			}
		}
	}
}

// Lock reads a card, and keeps others from changing it or referring to it until the write ends. Every write takes
// its locks in one order: contacts, cards, and then entries or appointments.
func (s *Service) Lock(ctx context.Context, w *journal.Tx, target journal.Target) (Row, error) {
	row, err := s.queries.LockCard(ctx, w.TenantID, target.ID)
	return Row(row), target.Admit(journal.Card, Row(row), err)
}

func (s *Service) lockInPlace(ctx context.Context, w *journal.Tx, target journal.Target) (Row, board.Place, error) {
	row, err := s.Lock(ctx, w, target)
	if err != nil {
		return row, vanished, err
	}
	w.After(row) // The write stamps other times too, such as stage_entered_at.
	place, err := s.placeOf(ctx, w, row)
	return row, place, err
}

func (s *Service) placeOf(ctx context.Context, w *journal.Tx, row Row) (board.Place, error) {
	layout, err := s.boards.At(ctx, w.Settings)
	if err != nil {
		return vanished, err
	}
	place, _ := layout.Place(row.StageID) // The write holds the layout still, and a foreign key keeps the card in it.
	return place, nil
}

func (s *Service) save(ctx context.Context, w *journal.Tx, deed journal.Deed, before, after Row) (Row, error) {
	after.Search = form.Searchable(after.Title)
	after.UpdatedAt, after.UpdatedBy = w.After(before), w.Actor
	if !w.Did(deed, journal.Card, before, after) {
		return before, nil
	}
	return after, s.queries.UpdateCard(ctx, db.UpdateCardParams(after))
}
