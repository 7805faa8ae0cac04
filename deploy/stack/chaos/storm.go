package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// target is something that fails, and its plan. suffer returns once the fault is mended.
type target struct {
	name   string
	faults []fault
	suffer func(context.Context, fault) error
}

func (c *cluster) targets(random *rand.Rand, storm time.Duration) []target {
	targets := []target{{"postgres", databaseRhythm.plan(random, 0, storm), c.crashDatabase}}
	for i, r := range c.replicas() {
		// The two replicas of an engine are half a cycle apart.
		targets = append(targets, target{r.name, replicaRhythm.plan(random, i*len(replicaRhythm.cycle)/2, storm), r.suffer})
	}
	for i, l := range c.links {
		targets = append(targets, target{l.name, linkRhythm.plan(random, i, storm), l.suffer})
	}
	return targets
}

// storm inflicts the planned faults, and returns with all of them mended.
func (r *run) storm(ctx context.Context) error {
	r.stormy.Store(true)
	defer r.stormy.Store(false)
	var counting sync.Mutex
	started := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { pause(ctx, r.Duration); return nil })
	for _, t := range r.targets(r.newRandom(), r.Duration) {
		group.Go(func() error {
			for _, f := range t.faults {
				if !pause(ctx, time.Until(started.Add(f.at))) {
					return context.Cause(ctx)
				}
				r.log.Info("fault", "kind", f.kind, "target", t.name, "lasts", f.lasts.String())
				if err := t.suffer(ctx, f); err != nil {
					return fmt.Errorf("%s: %w", t.name, err)
				}
				counting.Lock()
				r.report.faults[f.kind]++
				counting.Unlock()
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *cluster) crashDatabase(ctx context.Context, f fault) error {
	if err := c.postgres.Crash(); err != nil {
		return err
	}
	pause(ctx, f.lasts)
	return c.postgres.Restart(ctx)
}

func (r *replica) suffer(ctx context.Context, f fault) error {
	if err := r.running(); err != nil {
		return err
	}
	if f.kind == kill {
		r.Kill()
		pause(ctx, f.lasts)
		return r.revive(ctx)
	}
	err := syscall.Kill(r.PID(), syscall.SIGSTOP)
	pause(ctx, f.lasts)
	return errors.Join(err, syscall.Kill(r.PID(), syscall.SIGCONT))
}

func (l *link) suffer(ctx context.Context, f fault) error {
	switch f.kind {
	case cut:
		l.Cut()
		pause(ctx, f.lasts)
	case deafness:
		thaw := l.FreezeAnswers()
		pause(ctx, f.lasts)
		l.Cut() // The answers that were held back never arrive.
		thaw()
	default:
		thaw := l.Freeze()
		pause(ctx, f.lasts)
		thaw()
	}
	l.Restore()
	return nil
}
