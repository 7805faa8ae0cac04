package worker

import (
	"errors"
	"math/rand/v2"
	"strings"
	"time"
)

// MaxRetryAfter is the longest wait that a receiver's Retry-After can ask for.
const MaxRetryAfter = 2 * time.Hour

// Schedule is the waits between attempts, so it allows one attempt more than it has steps.
type Schedule []time.Duration

// UnmarshalText reads a list such as 10s,1m,5m.
func (s *Schedule) UnmarshalText(text []byte) error {
	*s = nil
	for step := range strings.SplitSeq(string(text), ",") {
		wait, err := time.ParseDuration(strings.TrimSpace(step))
		if err != nil || wait <= 0 {
			return errors.New("must be positive durations separated by commas, such as 10s,1m,5m")
		}
		*s = append(*s, wait)
	}
	return nil
}

// Exhausted reports whether that many failed attempts are all that the schedule allows.
func (s Schedule) Exhausted(attempts int) bool { return attempts > len(s) }

// Wait is the pause after that many failed attempts, with ±10% of jitter so that an outage's victims do not
// return together. Past the end it stays on the last step. A receiver's longer Retry-After wins.
func (s Schedule) Wait(attempts int, retryAfter time.Duration) time.Duration {
	step := s[min(attempts, len(s))-1]
	jittered := time.Duration(float64(step) * (0.9 + 0.2*rand.Float64()))
	return max(jittered, min(retryAfter, MaxRetryAfter))
}
