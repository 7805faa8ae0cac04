package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

func (s *session) printf(format string, args ...any) { fmt.Fprintf(s.Out, format, args...) }

// percentile is the nearest-rank percentile, so always a value that was measured.
func percentile[T cmp.Ordered](values []T, percent float64) T {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(math.Ceil(percent*float64(len(sorted))/100))-1]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func describeLatencies(latencies []time.Duration) string {
	return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, slowest %.1f ms, of %d",
		milliseconds(percentile(latencies, 50)), milliseconds(percentile(latencies, 99)),
		milliseconds(slices.Max(latencies)), len(latencies))
}

// printRates prints each server's median with its range, and returns the medians.
func (s *session) printRates(servers []string, rates map[string][]float64) map[string]float64 {
	medians := map[string]float64{}
	for _, server := range servers {
		if runs := rates[server]; len(runs) > 0 {
			medians[server] = percentile(runs, 50)
			s.printf("  median %-8s %6.0f/s  (%.0f to %.0f)\n", server, medians[server], slices.Min(runs), slices.Max(runs))
		}
	}
	return medians
}

// ratioAtLeast judges one median against another, if both were measured.
func (s *session) ratioAtLeast(medians map[string]float64, server, yardstick string, target float64) {
	if medians[server] > 0 && medians[yardstick] > 0 {
		ratio := medians[server] / medians[yardstick]
		s.verdict(ratio >= target, "%s / %s = %.2f×, target at least %g×", server, yardstick, ratio, target)
	}
}

func (s *session) under(what string, value, limit float64, unit string) {
	s.verdict(value < limit, "%s = %.1f %s, target under %g %s", what, value, unit, limit, unit)
}

func (s *session) verdict(met bool, format string, args ...any) {
	word := "MISSED"
	if met {
		word = "met"
	}
	s.printf("  %-6s %s\n", word, fmt.Sprintf(format, args...))
}
