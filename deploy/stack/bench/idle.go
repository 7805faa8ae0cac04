package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/deploy/stack/rest"
)

const (
	idleTime     = 20 * time.Second
	idleLimitMB  = 60
	idleLimitCPU = 1 // Per cent of a core.
)

// idle reports what a server costs while nobody calls it.
func (s *session) idle(ctx context.Context, running *server, label string) error {
	conn, err := pgx.Connect(ctx, running.databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// A backend reports its counts up to ten seconds late, so that long comes before the first reading.
	const countTransactions = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()"
	var before, after float64
	time.Sleep(11 * time.Second)
	cost, err := s.measure(running, func() error {
		if err := conn.QueryRow(ctx, countTransactions).Scan(&before); err != nil {
			return err
		}
		time.Sleep(idleTime)
		return conn.QueryRow(ctx, countTransactions).Scan(&after)
	})
	if err != nil {
		return err
	}
	percent := func(used time.Duration) float64 { return 100 * used.Seconds() / cost.wall.Seconds() }
	s.printf("  idle with %s: %.1f queries a second; Postgres %.1f%% of a core\n", label, (after-before)/cost.wall.Seconds(), percent(cost.postgres))
	s.under("the engine's CPU", percent(cost.server), idleLimitCPU, "% of a core")
	s.under("its memory", cost.peakMB, idleLimitMB, "MB")
	return nil
}

// idleHub gives each tenant a link to the bus, a few cards, and four webhooks that no event goes to.
func (s *session) idleHub(ctx context.Context) error {
	return s.withLinkableHub(ctx, []string{"WEBHOOK_ALLOW_CIDRS=127.0.0.1"}, func(hub *server, _ func() error, bus *server) error {
		if err := s.idle(ctx, hub, "no tenant"); err != nil {
			return err
		}
		tenants := s.size(1000)
		for i := range tenants {
			a, err := newAgency(ctx, hub, fmt.Sprint("tenant-", i), 1, 1)
			if err == nil {
				_, err = bus.Admin.Provision(ctx, a.slug, rest.Plan{})
			}
			if err == nil {
				err = rest.Link(ctx, hub.Admin, bus.Admin, a.slug)
			}
			for hooks := 0; hooks < 4 && err == nil; hooks++ {
				_, err = hub.addWebhook(ctx)
			}
			if err == nil {
				_, err = hub.tenant.Create(ctx, "/cards", json.RawMessage(a.newCard(1)))
			}
			if err != nil {
				return err
			}
		}
		return s.idle(ctx, hub, fmt.Sprint(tenants, " tenants"))
	})
}
