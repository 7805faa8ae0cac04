package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/deploy/stack/bench"
)

// The sweep fails on an operation that it does not call, and on any call that is refused. Running it
// here, on little data, tells the author of a new route at once. Its times are not looked at.
func TestTheSweepCallsEveryOperation(t *testing.T) {
	t.Parallel()
	for scenario, size := range map[string]int{"sweep-bus": 3000, "sweep-hub": 120} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			var report strings.Builder
			require.NoError(t, bench.Run(t.Context(), bench.Options{
				Scenarios: []string{scenario}, Size: size, Rounds: 1, Duration: time.Second, Bin: binaries, Out: &report,
			}))
			require.Contains(t, report.String(), "GET /health")
		})
	}
}
