package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/deploy/stack/bench/sweep"
)

const (
	growth          = 10  // How much more data the large side has.
	growthAllowed   = 1.5 // For a call that does not cover rows in proportion.
	mcpAllowedMS    = 0.5
	passesPerRound  = 7 // After the first round, whose single pass suits a quick check.
	sweepLabelWidth = 72
)

var sweepScenarios = []scenario{
	{
		name: "sweep-bus", about: "every operation of the bus, on 1 and on 10 million events, beside 100 and 1,000 small tenants",
		slow: true, run: sweepOf(sweep.Bus, 1_000_000, (*session).withFilledBus),
	},
	{
		name: "sweep-hub", about: "every operation of the hub, on 100,000 and on 1,000,000 cards, beside 100 and 1,000 small tenants",
		slow: true, run: sweepOf(sweep.Hub, 100_000, (*session).withFilledHub),
	},
}

// filler runs an engine with that much data for as long as use takes.
type filler func(s *session, ctx context.Context, size int, use func(sweep.Target) error) error

func sweepOf(script string, usual int, withFilled filler) func(*session, context.Context) error {
	return func(s *session, ctx context.Context) error {
		return withFilled(s, ctx, s.size(usual), func(small sweep.Target) error {
			return withFilled(s, ctx, growth*s.size(usual), func(large sweep.Target) error {
				results, err := sweep.Run(ctx, script, 1+passesPerRound*(s.Rounds-1), small, large)
				if err == nil {
					s.printSweep(results)
				}
				return err
			})
		})
	}
}

// printSweep lists the calls by how much of their allowed growth they use, the worst first.
func (s *session) printSweep(results []sweep.Result) {
	median := func(times []time.Duration) float64 { return milliseconds(percentile(times, 50)) }
	grew := func(r sweep.Result) float64 { return median(r.On[1].REST) / median(r.On[0].REST) }
	share := func(r sweep.Result) float64 {
		if r.CoversRows {
			return grew(r) / growth
		}
		return grew(r) / growthAllowed
	}
	slices.SortStableFunc(results, func(a, b sweep.Result) int { return cmp.Compare(share(b), share(a)) })

	s.printf("  %-*s %8s %8s %7s %8s %8s\n", sweepLabelWidth, "median ms; * covers rows, so may grow with them",
		"usual", "×10", "growth", "MCP adds", "at ×10")
	var tooSteep, overMCP, tooDear int
	for _, r := range results {
		mark, extras := " ", ""
		if r.CoversRows {
			mark = "*"
		}
		if share(r) > 1 {
			tooSteep++
		}
		if len(r.On[0].MCP) > 0 {
			extra := median(r.On[0].MCP) - median(r.On[0].REST)
			extras = fmt.Sprintf(" %8.2f %8.2f", extra, median(r.On[1].MCP)-median(r.On[1].REST))
			if overMCP++; extra >= mcpAllowedMS {
				tooDear++
			}
		}
		s.printf("  %-*.[1]*[2]s %8.2f %8.2f %5.1f×%s%s\n", sweepLabelWidth, r.Call, median(r.On[0].REST), median(r.On[1].REST), grew(r), mark, extras)
	}
	s.verdict(tooSteep == 0, "%d of %d calls grow more than %g×, or than their rows", tooSteep, len(results), growthAllowed)
	s.verdict(tooDear == 0, "%d of %d calls take %g ms or more longer over MCP", tooDear, overMCP, mcpAllowedMS)
}

// bulkLoad runs SQL that fills tables much faster than the API could: without the indexes that no
// constraint needs, which it then builds again.
func (running *server) bulkLoad(ctx context.Context, schema, sql string, args ...any) error {
	conn, err := pgx.Connect(ctx, running.databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var drop, rebuild string
	if err := conn.QueryRow(ctx, `
		SELECT string_agg('DROP INDEX ' || indexrelid::regclass, ';'), string_agg(pg_get_indexdef(indexrelid), ';')
		FROM pg_index JOIN pg_class ON oid = indexrelid
		WHERE relnamespace = $1::text::regnamespace AND NOT indisunique`, schema).Scan(&drop, &rebuild); err != nil {
		return err
	}
	// The simple protocol takes several statements, and runs them as one transaction.
	script := "SET maintenance_work_mem = '1GB'; SET search_path = " + schema + ", public;" + drop + ";" + sql + ";" + rebuild
	_, err = conn.Exec(ctx, script, append([]any{pgx.QueryExecModeSimpleProtocol}, args...)...)
	return errors.Join(err, running.settle(ctx))
}
