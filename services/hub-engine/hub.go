// Package hub is hub-engine, a headless CRM: boards of cards, contacts, appointments and their history, with events
// to webhooks and to the bus. MANUAL.md describes its API.
package hub

import (
	"context"
	_ "embed"
	_ "time/tzdata" // Tenants' zones must not depend on what the host has installed.

	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/outbox"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/services/hub-engine/internal/activity"
	"github.com/nicetry/engines/services/hub-engine/internal/api"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/card"
	"github.com/nicetry/engines/services/hub-engine/internal/cascade"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/directory"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/report"
	"github.com/nicetry/engines/services/hub-engine/internal/tenant"
	"github.com/nicetry/engines/services/hub-engine/internal/webhook"
)

//go:embed MANUAL.md
var manual string

var spec = engine.Spec{
	Name:           "hub",
	Summary:        "A headless CRM: boards of cards, contacts, appointments and their history.",
	Manual:         manual,
	BodyLimit:      5 << 20,
	Migrations:     []pg.Migrations{outbox.Migrations, db.Migrations},
	Sealed:         append([]secret.Column{outbox.Sealed}, webhook.Sealed...),
	Constraints:    api.Constraints,
	OldAdminHeader: "X-Admin-Key",
	Tenantless:     true,
	BusTokens:      true,
	// The default, which is for spinning disks, has a board read every card instead of its index.
	SessionSettings: map[string]string{"random_page_cost": "1.1"},
}

// Program is the hub as a command.
var Program = engine.Program[Config]{Spec: spec, Open: Open}

// Config is the hub's settings.
type Config struct {
	engine.Config
	BusURL       busclient.BaseURL `env:"BUS_URL" doc:"The bus. Without it no event is published and no bus token is accepted."`
	StrictActor  bool              `env:"ACTOR_STRICT" doc:"1 refuses a write whose X-Actor is missing or not <system>:<id>."`
	WebhookAllow engine.CIDRs      `env:"WEBHOOK_ALLOW_CIDRS" doc:"Comma-separated ranges that webhooks may reach although they are not public."`
}

// Defaults implements engine.Settings.
func (Config) Defaults() map[string]string {
	return map[string]string{"PORT": "8081", "RATE_LIMIT_KEY": "600", "RATE_LIMIT_ADMIN": "30"}
}

// Open migrates the database and assembles the hub, ready to serve.
func Open(ctx context.Context, config Config, options engine.Options) (*engine.Engine, error) {
	e, err := engine.Open(ctx, spec, config.Config, options)
	if err != nil {
		return nil, err
	}
	events := outbox.Open(e, outbox.Config{Engine: spec.Name, BusURL: string(config.BusURL), Schedule: config.RetrySchedule})
	j := journal.New(e.DB, events, e.Now)

	routes := api.API{Journal: j, Boards: board.New(j), Directory: directory.New(j)}
	routes.Tenants = tenant.New(e, j, routes.Boards, events)
	routes.Cards = card.New(j, routes.Boards)
	routes.Activity = activity.New(j, routes.Cards)
	routes.Cascades = &cascade.Service{Journal: j, Directory: routes.Directory, Cards: routes.Cards, Activity: routes.Activity}
	routes.Webhooks = webhook.Open(e, j, webhook.NewGuard(config.WebhookAllow), config.RetrySchedule)
	routes.Reports = &report.Service{Journal: j, Boards: routes.Boards}
	routes.Register(e)
	e.Sweep("idle layouts", routes.Boards.ForgetIdle)

	var verifier *busclient.Verifier
	if config.BusURL != "" {
		verifier = &busclient.Verifier{URL: string(config.BusURL), Engine: spec.Name, Now: e.Now}
	}
	e.Credentials, e.StrictActor = routes.Tenants.Credentials(verifier), config.StrictActor
	return e, nil
}
