package main

import (
	"context"
	"slices"

	"github.com/nicetry/engines/deploy/stack/rest"
)

var demoDeals = []struct {
	contact, phone, title string
	amount                int
}{
	{"Ana Pérez", "+54 9 11 5555-0101", "Dos ambientes en Palermo", 120_000},
	{"Bruno Díaz", "+54 9 11 5555-0102", "Casa con jardín en Tigre", 285_000},
	{"Carla Ibáñez", "+54 9 11 5555-0103", "Oficina en Belgrano", 98_000},
}

// demoBoard is what the printed commands refer to. It is empty if the user has deleted the cards.
type demoBoard struct {
	PipelineID, CardID string
	NextStage          string // Not the card's own, since a move to that would cause no event.
}

// provisionHub creates the demo tenant with a few cards unless it has a working key, and links it to the bus.
func (s *stack) provisionHub(ctx context.Context) (board demoBoard, err error) {
	admin := rest.Admin(s.hubURL, s.secrets.AdminKey)
	isNew := !works(ctx, s.hubURL, s.secrets.HubTenantKey)
	if isNew {
		if s.secrets.HubTenantKey, err = admin.CreateHubTenant(ctx, demoTenant, "inmobiliaria"); err != nil {
			return board, err
		}
	}
	tenant := rest.Tenant(s.hubURL, demoTenant, s.secrets.HubTenantKey)
	tenant.Actor = "dev:launcher"
	if board, err = findBoard(ctx, tenant); err == nil && isNew && board.CardID == "" {
		if err = addDemoDeals(ctx, tenant); err == nil {
			board, err = findBoard(ctx, tenant)
		}
	}
	if err != nil {
		return board, err
	}
	if err := s.secrets.save(); err != nil {
		return board, err
	}
	// The link comes last, so that the first delivery on the screen is one that the user caused.
	return board, rest.Link(ctx, admin, rest.Admin(s.busURL, s.secrets.AdminKey), demoTenant)
}

func addDemoDeals(ctx context.Context, tenant rest.Client) error {
	var pipelines []rest.Pipeline
	if err := tenant.Get(ctx, "/pipelines?limit=1", &pipelines); err != nil || len(pipelines) == 0 {
		return err
	}
	type newCard struct {
		PipelineID string `json:"pipeline_id"`
		ContactID  string `json:"contact_id"`
		Title      string `json:"title"`
		Amount     int    `json:"amount"`
		Currency   string `json:"currency"`
	}
	for _, deal := range demoDeals {
		contact, err := tenant.Create(ctx, "/contacts", map[string]string{"name": deal.contact, "phone": deal.phone})
		if err != nil {
			return err
		}
		if _, err := tenant.Create(ctx, "/cards", newCard{pipelines[0].ID, contact, deal.title, deal.amount, "USD"}); err != nil {
			return err
		}
	}
	return nil
}

func findBoard(ctx context.Context, tenant rest.Client) (demoBoard, error) {
	var cards []struct {
		ID         string
		PipelineID string `json:"pipeline_id"`
		StageID    string `json:"stage_id"`
	}
	if err := tenant.Get(ctx, "/cards?sort=created_at&limit=1", &cards); err != nil || len(cards) == 0 {
		return demoBoard{}, err
	}
	card := cards[0]
	var pipeline rest.Pipeline
	if err := tenant.Get(ctx, "/pipelines/"+card.PipelineID, &pipeline); err != nil {
		return demoBoard{}, err
	}
	at := slices.IndexFunc(pipeline.Stages, func(stage rest.Stage) bool { return stage.ID == card.StageID })
	return demoBoard{card.PipelineID, card.ID, pipeline.Stages[(at+1)%len(pipeline.Stages)].Slug}, nil
}
