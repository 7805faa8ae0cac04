// Package bench measures the engines' real binaries, each as its own process, beside their
// yardsticks on one private Postgres with fsync on. Every run has a new database. A scenario fails
// if an event is lost, forged or out of order; a missed target is only reported, since speed depends
// on the machine. CPU time and memory are read from /proc, so it runs on Linux.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/nicetry/engines/deploy/stack/postgres"
)

// postgresSettings give a small production server's memory. Durability keeps its defaults.
var postgresSettings = []string{"fsync=on", "synchronous_commit=on", "shared_buffers=512MB", "max_wal_size=4GB"}

// Options selects and sizes the scenarios.
type Options struct {
	Scenarios []string // Names, or "all". Empty runs the quick ones.
	Only      []string // The servers to measure. Empty means all.
	Rounds    int
	Size      int // Replaces a scenario's own number of events or rows.
	Duration  time.Duration

	Bin       string   // The directory of the engines' binaries.
	Yardstick []string // The command that serves a yardstick, given its name.
	Baseline  string   // The directory of the Express baseline.
	Env       []string // Further variables for every server.

	Hold io.Reader // If set, each server stays up until a line is read from it.
	Out  io.Writer
}

type scenario struct {
	name  string
	about string
	slow  bool // Runs only when asked for.
	part  bool // Another scenario includes it, so "all" leaves it out.
	run   func(*session, context.Context) error
}

var scenarios = slices.Concat(busScenarios, hubScenarios, sweepScenarios)

// Usage lists the scenarios.
func Usage() string {
	var text strings.Builder
	text.WriteString("Scenarios (* run by default):\n")
	for _, s := range scenarios {
		mark := "*"
		if s.slow {
			mark = " "
		}
		fmt.Fprintf(&text, "  %s %-9s %s\n", mark, s.name, s.about)
	}
	return text.String()
}

func choose(names []string) ([]scenario, error) {
	if all := slices.Contains(names, "all"); all || len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return s.part || s.slow && !all }), nil
	}
	var chosen []scenario
	for _, name := range names {
		i := slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no scenario is called %q\n%s", name, Usage())
		}
		chosen = append(chosen, scenarios[i])
	}
	return chosen, nil
}

// session is what the scenarios of one invocation share.
type session struct {
	Options

	postgres  *postgres.Server
	logs      string
	databases int
}

// Run measures the chosen scenarios and prints the results.
func Run(ctx context.Context, opts Options) (err error) {
	chosen, err := choose(opts.Scenarios)
	if err != nil {
		return err
	}
	if opts.Rounds < 1 || opts.Size < 0 || opts.Duration < 100*time.Millisecond {
		return errors.New("the rounds and the size must be positive, and the duration at least 100ms")
	}
	s := &session{Options: opts}
	if s.logs, err = os.MkdirTemp("", "nicetry-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.logs)
	if s.postgres, err = postgres.Start(ctx, postgres.Options{Settings: postgresSettings}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.postgres.Close()) }()

	s.printf("%d cores shared by the driver, the server and Postgres (%s); %s\n",
		runtime.NumCPU(), strings.Join(postgresSettings, ", "), runtime.Version())
	if s.Size > 0 {
		s.printf("The size is %d, instead of the number that each scenario names.\n", s.Size)
	}
	for _, scenario := range chosen {
		s.printf("\n== %s: %s\n", scenario.name, scenario.about)
		if err := scenario.run(s, ctx); err != nil {
			return fmt.Errorf("%s: %w", scenario.name, err)
		}
	}
	return nil
}

func (s *session) size(usual int) int { return cmp.Or(s.Size, usual) }

// interleave measures each server once a round, so that a slow minute of the machine hits them all.
// It returns the results by server.
func interleave[R any](s *session, servers []string, measure func(server string) (R, error)) (map[string][]R, error) {
	chosen := slices.DeleteFunc(slices.Clone(servers), func(server string) bool {
		return len(s.Only) > 0 && !slices.Contains(s.Only, server)
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("its servers are %s", strings.Join(servers, ", "))
	}
	results := map[string][]R{}
	for range s.Rounds {
		for _, server := range chosen {
			result, err := measure(server)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", server, err)
			}
			results[server] = append(results[server], result)
		}
	}
	return results, nil
}
