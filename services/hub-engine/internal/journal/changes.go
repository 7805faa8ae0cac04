package journal

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Change is one entry of the history.
type Change struct {
	ID        uuid.UUID   `json:"id" format:"uuid"`
	Entity    string      `json:"entity"`
	EntityID  uuid.UUID   `json:"entity_id" format:"uuid"`
	Action    string      `json:"action" enum:"create,update,move,delete"`
	Diff      wire.Object `json:"diff" doc:"{field: {from, to}} for each field that changed."`
	Actor     string      `json:"actor"`
	RequestID string      `json:"request_id"`
	CreatedAt time.Time   `json:"created_at"`
}

// ChangeQuery asks for a page of the history.
type ChangeQuery struct {
	listing.Request
	ChangeFilter
}

// ChangeFilter selects history entries.
type ChangeFilter struct {
	Entity   string     `query:"entity" enum:"card,card_link,entry,appointment,contact,company,user,kind,pipeline,stage,subscription"`
	EntityID *uuid.UUID `query:"entity_id" nonBlank:"true" format:"uuid"`
	Actor    string     `query:"actor"`
	listing.Window
}

var newestChanges = listing.ByCreation(func(c Change) uuid.UUID { return c.ID }).Descending()

// Changes lists the history, newest first.
func (j *Journal) Changes(ctx context.Context, in *ChangeQuery) (page.Page[Change], error) {
	zone, err := j.Zone(ctx)
	if err != nil {
		return page.Page[Change]{}, err
	}
	query := listing.From(ctx, j.DB, "changes").
		Equal("entity", in.Entity).Equal("entity_id", in.EntityID).Equal("actor", in.Actor).CreatedDuring("id", in.Window, zone)
	return newestChanges.Page(ctx, query, *in.Paging(), in.ChangeFilter)
}
