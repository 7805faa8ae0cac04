package bench

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/deploy/stack/launch"
	"github.com/nicetry/engines/deploy/stack/rest"
)

var hubScenarios = []scenario{
	{name: "cards", about: "the hub's get, list of 100 and create, on 100,000 cards at 32 connections", run: (*session).cards},
	{name: "outbox", about: "a card's move to a consumer of the bus, and the hub's backlog after a burst", run: (*session).outbox},
	{name: "sales", about: "boards, reports, searches and an import, on 100,000 cards and contacts", slow: true, run: (*session).sales},
	{name: "idle-hub", about: "the hub at rest, with 1,000 tenants and 4,000 webhooks", slow: true, run: (*session).idleHub},
}

// The baseline writes a card's four rows in an ordinary transaction, and the targets are set against
// that. "express1" folds them into one statement, which shows how much of the gap is round trips.
var hubAndBaselines = []string{"hub", "express", "express1"}

// cardsRun is one server's results, by operation.
type cardsRun struct {
	rates  map[string]float64
	peakMB float64
}

// cardsFixture is a database that every run gets a copy of.
type cardsFixture struct {
	*agency

	database  string
	env       []string
	firstPage json.RawMessage // As the hub gives it.
}

func (s *session) cards(ctx context.Context) error {
	servers, err := s.availableBaselines(ctx)
	if err != nil {
		return err
	}
	fixture, err := s.seedCards(ctx)
	if err != nil {
		return err
	}
	runs, err := interleave(s, servers, func(name string) (cardsRun, error) { return s.cardsRun(ctx, name, fixture) })
	if err != nil {
		return err
	}
	for _, operation := range []struct {
		name   string
		target float64
	}{{"get", 3}, {"list", 2}, {"create", 2}} {
		rates := map[string][]float64{}
		for server, results := range runs {
			for _, run := range results {
				if rate, measured := run.rates[operation.name]; measured {
					rates[server] = append(rates[server], rate)
				}
			}
		}
		s.printf("  %s:\n", operation.name)
		s.ratioAtLeast(s.printRates(servers, rates), "hub", "express", operation.target)
	}
	if len(runs["hub"]) > 0 {
		worst := slices.MaxFunc(runs["hub"], func(a, b cardsRun) int { return cmp.Compare(a.peakMB, b.peakMB) })
		s.under("peak memory of the hub", worst.peakMB, 100, "MB")
	}
	return s.dropDatabase(ctx, fixture.database)
}

// availableBaselines installs the baseline's packages if they are missing.
func (s *session) availableBaselines(ctx context.Context) ([]string, error) {
	if _, err := exec.LookPath("node"); err != nil {
		s.printf("  Node is not installed, so the Express baseline is NOT measured.\n")
		return []string{"hub"}, nil
	}
	if _, err := os.Stat(filepath.Join(s.Baseline, "node_modules")); err != nil {
		install := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
		install.Dir = s.Baseline
		if output, err := install.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("npm ci: %w\n%s", err, output)
		}
	}
	return hubAndBaselines, nil
}

// seedCards links the tenant to a bus that is gone by the time of the runs, so that each create
// writes its outbox row and no server spends time on sending it.
func (s *session) seedCards(ctx context.Context) (*cardsFixture, error) {
	f := &cardsFixture{env: []string{"ENCRYPTION_KEY=" + launch.NewEncryptionKey()}}
	err := s.withLinkableHub(ctx, f.env, func(hub *server, link func() error, _ *server) (err error) {
		cards := s.size(100_000)
		if f.agency, err = newAgency(ctx, hub, tenantSlug, max(cards/20, 1), cards); err != nil {
			return err
		}
		f.database, hub.keep = hub.database, true
		return errors.Join(link(), hub.tenant.Get(ctx, "/cards?limit=100", &f.firstPage), hub.settle(ctx))
	})
	return f, err
}

// withLinkableHub runs a hub beside a bus that has the tenant. link joins them, once the hub has it too.
func (s *session) withLinkableHub(ctx context.Context, env []string, use func(hub *server, link func() error, bus *server) error) error {
	return s.withServer(ctx, setup{command: s.binary("bus-engine")}, func(bus *server) error {
		if _, err := bus.Admin.Provision(ctx, tenantSlug, rest.Plan{}); err != nil {
			return err
		}
		return s.withServer(ctx, setup{command: s.binary("hub-engine"), env: append([]string{"BUS_URL=" + bus.URL}, env...)}, func(hub *server) error {
			return use(hub, func() error { return rest.Link(ctx, hub.Admin, bus.Admin, tenantSlug) }, bus)
		})
	})
}

func (s *session) cardsRun(ctx context.Context, name string, f *cardsFixture) (cardsRun, error) {
	type operation struct {
		name string
		send request
	}
	operations := []operation{{"get", f.get}, {"list", f.list}, {"create", f.create}}
	how := setup{command: s.binary("hub-engine"), env: f.env, template: f.database}
	warmUp := time.Second
	if name != "hub" {
		warmUp = 6 * time.Second // Node is a third slower until it has compiled its hot code.
		how.command, how.env = []string{"node", filepath.Join(s.Baseline, "server.js")}, []string{"NODE_ENV=production"}
	}
	if name == "express1" {
		how.env, operations = append(how.env, "ONE_STATEMENT=1"), operations[2:]
	}

	run := cardsRun{rates: map[string]float64{}}
	err := s.withServer(ctx, how, func(running *server) error {
		running.tenant = f.on(running.URL)
		if err := f.checkFirstPage(ctx, running); err != nil {
			return err
		}
		var warmUps, answered int
		for _, operation := range operations {
			var err error
			if warmUps, err = hammer(ctx, running.tenant, during(warmUp), operation.send); err != nil {
				return err
			}
			cost, err := s.measure(running, func() (err error) {
				answered, err = hammer(ctx, running.tenant, during(s.Duration), operation.send)
				return err
			})
			if err != nil {
				return err
			}
			run.rates[operation.name], run.peakMB = float64(answered)/cost.wall.Seconds(), max(run.peakMB, cost.peakMB)
			s.printf("  %-8s %-6s %6.0f/s  %s\n", name, operation.name, run.rates[operation.name], cost.per(answered))
		}
		return f.checkRows(ctx, running, warmUps+answered) // Create was the last operation.
	})
	return run, err
}

// checkFirstPage fails unless a server gives the same columns and values as the hub.
func (f *cardsFixture) checkFirstPage(ctx context.Context, running *server) error {
	var got, want any
	if err := errors.Join(running.tenant.Get(ctx, "/cards?limit=100", &got), json.Unmarshal(f.firstPage, &want)); err != nil {
		return err
	}
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("its list differs from the hub's:\n%.900s\n%.900s", fmt.Sprint(got), fmt.Sprint(want))
	}
	return nil
}

// checkRows fails unless each create left a card, a transition, a history entry and an event.
func (f *cardsFixture) checkRows(ctx context.Context, running *server, creates int) error {
	conn, err := pgx.Connect(ctx, running.databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var got [4]int
	err = conn.QueryRow(ctx, `SELECT
		(SELECT count(*) FROM hub.cards), (SELECT count(*) FROM hub.card_stage_transitions),
		(SELECT count(*) FROM hub.changes WHERE entity = 'card'), (SELECT count(*) FROM hub.outbox_events)`,
	).Scan(&got[0], &got[1], &got[2], &got[3])
	cards := len(f.cards) + creates
	if want := [4]int{cards, cards, cards, creates}; err == nil && got != want {
		err = fmt.Errorf("it left %v cards, transitions, changes and events, not %v", got, want)
	}
	return err
}
