package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	// patience bounds every wait for the system to do what it owes.
	patience     = 2 * time.Minute
	pollPause    = 20 * time.Millisecond
	restartPause = 500 * time.Millisecond
)

// pause sleeps, and reports whether ctx is still alive.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

// await asks until the answer is yes or an error, or patience runs out.
func await(ctx context.Context, what string, done func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if ok, err := done(ctx); ok || err != nil {
			return err
		}
		if !pause(ctx, pollPause) {
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		}
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)+1))
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
