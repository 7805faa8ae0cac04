package bench

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nicetry/engines/deploy/stack/bench/sweep"
	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/deploy/stack/traffic"
)

// cardsADay is how many cards are made through the API. SQL then copies that day into the past.
const cardsADay = 1000

//go:embed sweep_hub.sql
var hubCopies string

func (s *session) withFilledHub(ctx context.Context, cards int, use func(sweep.Target) error) error {
	return s.withLinkableHub(ctx, []string{"WEBHOOK_ALLOW_CIDRS=127.0.0.1", "RETRY_SCHEDULE=1h"}, func(hub *server, link func() error, bus *server) error {
		var small *agency
		for i := range max(cards/1000, 1) {
			var err error
			if small, err = newAgency(ctx, hub, fmt.Sprint("small-", i), 5, 10); err != nil {
				return err
			}
		}
		day := min(max(cards/10, 2), cardsADay)
		a, err := newAgency(ctx, hub, tenantSlug, day, day)
		if err != nil {
			return err
		}
		if err := a.work(ctx, hub.tenant); err != nil {
			return err
		}
		// The webhook's one event a pass fails, and waits an hour for its retry.
		webhook, err := hub.addWebhook(ctx)
		if err != nil {
			return err
		}
		if err := hub.bulkLoad(ctx, "hub", hubCopies, tenantSlug, cards/day-1); err != nil {
			return err
		}
		if err := link(); err != nil {
			return err
		}
		scratch, err := bus.Admin.Provision(ctx, "scratch", rest.Plan{Engines: []string{"hub"}})
		if err != nil {
			return err
		}

		middle := time.Now().AddDate(0, 0, -cards/day/2).UTC()
		return use(sweep.Target{Admin: hub.Admin, Vars: func(pass int) map[string]string {
			rows := make([]string, 100)
			for i := range rows {
				rows[i] = fmt.Sprintf(`{"name":"Importado","email":"%d.%d@example.com"}`, pass, i)
			}
			return map[string]string{
				"tenant": a.slug, "key": a.key, "small": small.slug, "smallKey": small.key, "pipeline": a.pipeline.ID,
				"scratchBusKey": scratch.EngineKeys["hub"], "webhook": webhook, "webhookURL": hub.deadEnd(),
				"from": middle.Add(-12 * time.Hour).Format(time.RFC3339), "to": middle.Add(12 * time.Hour).Format(time.RFC3339),
				"import": `{"items":[` + strings.Join(rows, ",") + `]}`,
			}
		}})
	})
}

// deadEnd is a URL for a webhook that never leaves the benchmark: the hub's own address, which does not speak TLS.
func (running *server) deadEnd() string { return strings.Replace(running.URL, "http:", "https:", 1) }

func (running *server) addWebhook(ctx context.Context) (id string, _ error) {
	return running.tenant.Create(ctx, "/subscriptions", struct {
		URL        string   `json:"url"`
		EventTypes []string `json:"event_types"`
	}{running.deadEnd(), []string{"entry.updated"}})
}

// work gives the cards what a team adds to them, each thing to a share of them: moves, calls, visits
// and links, and identities and companies for their contacts.
func (a *agency) work(ctx context.Context, tenant rest.Client) error {
	_, err := hammer(ctx, tenant, times(len(a.cards)), func(conn *traffic.Conn, n int) error {
		err := a.advance(conn, n)
		post := func(every int, path, body string, args ...any) {
			if err == nil && n%every == 0 {
				_, err = conn.Do(http.MethodPost, path, fmt.Appendf(nil, body, args...), http.StatusCreated)
			}
		}
		post(1, "/entries", `{"type":"call","card_id":"%s","contact_id":"%s","body":"Pidió más fotos"}`, a.cards[n], a.contacts[n])
		post(2, "/contacts/"+a.contacts[n]+"/identities", `{"channel":"whatsapp","account_id":"1","external_id":"wa-%d"}`, n)
		post(4, "/appointments", `{"type":"visita","card_id":"%s","scheduled_at":"%s"}`, a.cards[n], time.Now().Format(time.RFC3339))
		post(10, "/companies", `{"name":"Constructora %d"}`, n)
		post(20, "/cards/"+a.cards[n]+"/links", `{"card_id":"%s"}`, a.cards[(n+1)%len(a.cards)])
		return err
	})
	return err
}
