package card

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
	"github.com/nicetry/engines/services/hub-engine/internal/members"
)

// Query asks for a page of cards.
type Query struct {
	listing.Request
	Pipeline string `query:"pipeline_id" alias:"pipeline" doc:"An id or a slug."`
	Filter
}

// Filter selects and sorts cards, in a list or on a board.
type Filter struct {
	Stage     string            `query:"stage_id" alias:"stage" doc:"An id or a slug."`
	OwnerID   *uuid.UUID        `query:"owner_id" alias:"owner" format:"uuid"`
	ContactID *uuid.UUID        `query:"contact_id" alias:"contact" nonBlank:"true" format:"uuid"`
	CompanyID *uuid.UUID        `query:"company_id" alias:"company" nonBlank:"true" format:"uuid"`
	Kind      string            `query:"kind"`
	Phase     string            `query:"phase" enum:"entrada,contacto,reunion,oportunidad,ganado,perdido,frio,tibio,hecho,descartado"`
	Outcome   string            `query:"outcome" enum:"open,won,lost"`
	Source    string            `query:"source" enum:"whatsapp,instagram,web,manual,referido"`
	Tags      []string          `query:"tag" doc:"Has all of them."`
	Q         string            `query:"q" maxLength:"200" doc:"Part of the title."`
	From      *wire.Instant     `query:"from" doc:"[start_date, due_date] overlaps [from, to)."`
	To        *wire.Instant     `query:"to" doc:"Exclusive."`
	IDs       []uuid.UUID       `query:"ids" nonBlank:"true" comma:"true" format:"uuid"`
	Fields    map[string]string `query:"fields.*" doc:"fields.<key>=<value>: a custom field equals the value."`
	Sort      string            `query:"sort" enum:"created_at,-created_at,updated_at,-updated_at,due_date,-due_date,amount,-amount,expected_close_date,-expected_close_date,last_contact_at,-last_contact_at" doc:"- descends, and nulls come last."`
}

func sortBy(column string, valueOf func(*Card) *string) listing.Order[Card] {
	return listing.By(column, func(c Card) listing.Key { return listing.Key{Value: valueOf(&c), ID: c.ID} })
}

var sorts = map[string]listing.Order[Card]{
	"created_at":          listing.ByCreation(func(c Card) uuid.UUID { return c.ID }),
	"updated_at":          sortBy("updated_at", func(c *Card) *string { return listing.TimeText(&c.UpdatedAt) }),
	"due_date":            sortBy("due_date", func(c *Card) *string { return listing.TimeText(c.DueDate) }).NullsLast(),
	"last_contact_at":     sortBy("last_contact_at", func(c *Card) *string { return listing.TimeText(c.LastContactAt) }).NullsLast(),
	"amount":              sortBy("amount", func(c *Card) *string { return (*string)(c.Amount) }).NullsLast(),
	"expected_close_date": sortBy("expected_close_date", func(c *Card) *string { return (*string)(c.ExpectedCloseDate) }).NullsLast(),
}

// List lists cards, newest first unless sorted.
func (s *Service) List(ctx context.Context, in *Query) (page.Page[Card], error) {
	stages, query := locator{boards: s.boards}, listing.From(ctx, s.journal.DB, "cards")
	if in.needsLayout() {
		var err error
		if stages.layout, err = s.boards.Current(ctx); err != nil {
			return page.Page[Card]{}, err
		}
		if query, err = in.narrowByPlace(query, stages.layout); err != nil {
			return page.Page[Card]{}, err
		}
	}
	query, err := s.narrow(ctx, query, &in.Filter, stages.layout)
	if err != nil {
		return page.Page[Card]{}, err
	}
	return in.page(ctx, query, &stages)
}

func (in *Query) page(ctx context.Context, query listing.Query, stages *locator) (page.Page[Card], error) {
	column, descending := strings.CutPrefix(cmp.Or(in.Sort, "-created_at"), "-")
	order := sorts[column]
	if descending {
		order = order.Descending()
	}
	// A stage's id implies its pipeline, so a board's cursor works with or without naming that.
	filter := struct {
		Pipeline string
		Filter
	}{in.Pipeline, in.Filter}
	if uuid.Validate(in.Stage) == nil {
		filter.Pipeline = ""
	}
	cards, err := order.Page(ctx, query, *in.Paging(), filter)
	for i := range cards.Items {
		place, err := stages.locate(ctx, cards.Items[i].StageID)
		if err != nil {
			return cards, err
		}
		cards.Items[i].standAt(place)
	}
	return cards, err
}

func (in *Query) needsLayout() bool {
	return in.Pipeline != "" || in.choosesStages() || in.Fields != nil
}

func (f *Filter) choosesStages() bool { return f.Stage+f.Kind+f.Phase+f.Outcome != "" }

func (in *Query) narrowByPlace(query listing.Query, layout *board.Layout) (listing.Query, error) {
	pipeline := layout.Pipeline(in.Pipeline)
	if pipeline == nil && in.Pipeline != "" {
		if uuid.Validate(in.Pipeline) != nil {
			return query, apierr.Invalid("pipeline_id", "must be a pipeline's id or slug")
		}
		return query.Where("false"), nil
	}
	switch {
	case in.choosesStages():
		stageIDs, err := in.stageIDs(layout, pipeline)
		return query.Among("stage_id", stageIDs), err
	case pipeline != nil:
		return query.Where("pipeline_id = ?", pipeline.ID), nil
	default:
		return query, nil
	}
}

// stageIDs lists the stages that the filter allows, in one pipeline or, if that is nil, in all. An id that names
// nothing matches nothing, but a name that names nothing is a slip.
func (f *Filter) stageIDs(layout *board.Layout, pipeline *board.Pipeline) ([]uuid.UUID, error) {
	stageID, notAnID := uuid.Parse(f.Stage)
	isStage := func(p board.Place) bool { return f.Stage == "" || p.Stage.ID == stageID || p.Stage.Slug == f.Stage }
	if f.Stage != "" && notAnID != nil && len(layout.StageIDs(isStage)) == 0 {
		return nil, apierr.Invalid("stage_id", "must be a stage's id or slug")
	}
	kind := layout.Kind(f.Kind)
	if f.Kind != "" && kind == nil {
		return nil, layout.NoSuchKind()
	}
	return layout.StageIDs(func(p board.Place) bool {
		is := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
		return (pipeline == nil || pipeline == p.Pipeline) && isStage(p) &&
			(kind == nil || kind == p.Kind) && is(f.Phase, p.Stage.PhaseName()) && is(f.Outcome, p.Stage.Outcome)
	}), nil
}

// narrow applies the filters on a card's own columns. The layout is needed only for custom fields.
func (s *Service) narrow(ctx context.Context, query listing.Query, f *Filter, layout *board.Layout) (listing.Query, error) {
	zone, err := s.journal.Zone(ctx)
	if err != nil {
		return query, err
	}
	query = query.Equal("owner_id", f.OwnerID).Equal("contact_id", f.ContactID).Equal("company_id", f.CompanyID).
		Equal("source", f.Source).Tagged(f.Tags).Search(f.Q).Among("id", f.IDs)

	if f.From != nil || f.To != nil {
		from, to := inZone(f.From, zone), inZone(f.To, zone)
		if from != nil && to != nil && from.After(*to) {
			return query, apierr.Invalid("from", "must not be after to")
		}
		query = query.Sift(`(start_date IS NOT NULL OR due_date IS NOT NULL)
			AND tstzrange(least(start_date, due_date), greatest(start_date, due_date), '[]') && tstzrange(?, ?)`, from, to)
	}
	for _, key := range slices.Sorted(maps.Keys(f.Fields)) {
		objects, err := customMatches(layout, key, f.Fields[key], zone)
		if err != nil {
			return query, err
		}
		query = query.Sift("fields <> '{}' AND (fields @> ?"+strings.Repeat(" OR fields @> ?", len(objects)-1)+")", objects...)
	}
	return query, nil
}

func inZone(at *wire.Instant, zone *time.Location) *time.Time {
	if at == nil {
		return nil
	}
	return new(at.In(zone))
}

// customMatches reads a filter's text as each type that the key has in some kind, and returns the objects that a
// matching card's fields contain.
func customMatches(layout *board.Layout, key, text string, zone *time.Location) (objects []any, _ error) {
	var values []string
	complaint := "is not a custom field of any kind"
	for _, kind := range layout.Kinds {
		if field := kind.Custom(key); field != nil {
			raw := quoted(text)
			if field.Type == "number" || field.Type == "bool" && (text == "true" || text == "false") {
				raw = strings.TrimSpace(text)
			}
			if value, err := customValue(*field, raw, zone); err != nil {
				complaint = wire.Complaint(err)
			} else {
				values = append(values, value)
			}
		}
	}
	for _, value := range form.Distinct(values) {
		objects = append(objects, string(members.Object([]members.Member{{Name: key, JSON: value}})))
	}
	if len(objects) == 0 {
		return nil, apierr.Invalid("fields."+key, "%s", complaint)
	}
	return objects, nil
}
