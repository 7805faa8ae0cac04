package api

import (
	"context"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/hub-engine/internal/card"
	"github.com/nicetry/engines/services/hub-engine/internal/directory"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

func (a *API) cards(e *engine.Engine) {
	r := resourceOf(e, "cards")
	list(r.route("listCards", "GET /cards", "List cards, newest first unless sorted."), a.Cards.List)
	post(r.route("createCard", "POST /cards", "Create a card. The pipeline's card_fields says which fields it takes; company_id defaults to the contact's.").creating(),
		a.Cards.Create)
	findOrCreate(r.tenantOnly().route("findOrCreateCard", "POST /cards/find-or-create",
		"Get the contact's open card in the pipeline (200), or create this one (201). It is atomic."), a.Cards.FindOrCreate)
	list(r.route("listCardsByIdentity", "GET /cards/by-identity", "List the cards of the contact with an identity. 404 if no contact has it."),
		a.cardsByIdentity)
	read(r.route("getCard", "GET /cards/{id}", "Get a card."), a.Cards.Get)
	update(r.route("updateCard", "PATCH /cards/{id}", "Change a card's fields. It cannot change the stage."), a.Cards.Update)
	remove(r.route("deleteCard", "DELETE /cards/{id}", "Delete a card with its entries, appointments, links and transitions."), a.Cascades.DeleteCard)

	act(r.route("moveCard", "POST /cards/{id}/move", "Move a card within its pipeline. Send one of stage_id, stage_slug and phase."), a.Cards.Move)
	list(r.route("listStageHistory", "GET /cards/{id}/stage-history", "List the stages that a card has entered, oldest first."), a.Cards.StageHistory)
	list(r.route("listStageTransitions", "GET /cards/stage-transitions", "List every card's transitions, newest first."), a.Cards.Transitions)
	handle(r.tenantOnly().route("getBoard", "GET /pipelines/{id}/board", "Get a whole board: each stage with its count, its totals and its first cards."),
		a.Cards.Board)

	list(r.route("listCardLinks", "GET /cards/{id}/links", "List the cards linked to a card."), a.Cards.Links)
	act(r.route("createCardLink", "POST /cards/{id}/links", "Link two cards. The link shows from both; a repeat is 409.").creating(), a.Cards.CreateLink)
	handle(r.route("deleteCardLink", "DELETE /cards/{id}/links/{linkId}", "Delete a link."),
		func(ctx context.Context, in *linkInput) (engine.None, error) {
			return noContent(a.Cards.DeleteLink(ctx, in.CardID, in.LinkID))
		})
}

type linkInput struct {
	CardID uuid.UUID `path:"id" format:"uuid"`
	LinkID uuid.UUID `path:"linkId" format:"uuid"`
}

type cardsByIdentityInput struct {
	directory.IdentityKey
	listing.Request
	Pipeline string `query:"pipeline_id" doc:"An id or a slug."`
	Outcome  string `query:"outcome" enum:"open,won,lost"`
}

func (a *API) cardsByIdentity(ctx context.Context, in *cardsByIdentityInput) (page.Page[card.Card], error) {
	contact, err := a.Directory.ContactByIdentity(ctx, in.IdentityKey)
	if err != nil {
		return page.Page[card.Card]{}, err
	}
	return a.Cards.List(ctx, &card.Query{Request: in.Request, Pipeline: in.Pipeline, Filter: card.Filter{ContactID: &contact.ID, Outcome: in.Outcome}})
}

func (a *API) reports(e *engine.Engine) {
	r := resourceOf(e, "reports").tenantOnly()
	handle(r.route("getFunnel", "GET /reports/funnel", "Report how far the cards created in a window have come."), a.Reports.Funnel)
	handle(r.route("getForecast", "GET /reports/forecast", "Report the open cards by month of expected_close_date and currency."), a.Reports.Forecast)
}
