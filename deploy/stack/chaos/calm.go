package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	failoverTarget = 15 * time.Second
	refusalTarget  = 2 * time.Second
	// outage outlasts an attempt, so a request that hangs shows as a slow failure.
	outage = attemptTimeout + time.Second
)

// measure times the answer to one fault at a time, under the usual load and with subscribers that behave.
func (r *run) measure(ctx context.Context) error {
	if _, _, err := r.probe(ctx, r.buses, r.hubs); err != nil {
		return err
	}
	if err := r.measureOutage(ctx, "Postgres down", r.crashDatabase); err != nil {
		return err
	}
	if err := r.measureOutage(ctx, "Postgres silent", r.silenceDatabase); err != nil {
		return err
	}
	return r.measureFailover(ctx)
}

func (c *cluster) silenceDatabase(ctx context.Context, f fault) error {
	for _, r := range c.replicas() {
		thaw := r.database.Freeze()
		defer thaw()
	}
	pause(ctx, f.lasts)
	return nil
}

func (r *run) measureOutage(ctx context.Context, name string, suffer func(context.Context, fault) error) error {
	r.log.Info("outage", "kind", name)
	r.failures.takeSlowest()
	before := r.failures.count(http.StatusServiceUnavailable)
	if err := suffer(ctx, fault{lasts: outage}); err != nil {
		return err
	}
	written, delivered, err := r.probe(ctx, r.buses, r.hubs)
	if err != nil {
		return err
	}
	refusals := r.failures.count(http.StatusServiceUnavailable) - before
	r.report.timings = append(r.report.timings,
		timing{fmt.Sprintf("%s: the slowest of %d 503s", name, refusals), r.failures.takeSlowest(), refusalTarget},
		timing{name + ", then back: every replica takes writes", written, 0},
		timing{name + ", then back: those writes are delivered", delivered, 0},
	)
	return nil
}

// measureFailover kills a bus that owns subscriptions, and leaves it dead until all of them deliver again.
func (r *run) measureFailover(ctx context.Context) error {
	for i, bus := range r.buses {
		metrics, err := bus.Admin.Send(ctx, http.MethodGet, "/metrics", nil)
		if err != nil {
			return err
		}
		var owned int
		_, gauge, _ := bytes.Cut(metrics.Body, []byte("\nbus_owned_subscriptions "))
		if _, err := fmt.Sscan(string(gauge), &owned); err != nil {
			return fmt.Errorf("reading bus_owned_subscriptions: %w", err)
		}
		if owned == 0 {
			continue
		}
		r.log.Info("failover", "target", bus.name)
		killed := time.Now()
		bus.Kill()
		if _, _, err := r.probe(ctx, []*replica{r.buses[1-i]}, nil); err != nil {
			return err
		}
		what := fmt.Sprintf("kill -9 of the bus that owns %d subscriptions: all deliver again", owned)
		r.report.timings = append(r.report.timings, timing{what, time.Since(killed), failoverTarget})
		return bus.revive(ctx)
	}
	return errors.New("no bus owns a subscription, although events are flowing")
}

// probe makes a write on each of the replicas in each tenant. It returns how long it took until all
// were acknowledged, and until every subscriber had accepted them.
func (r *run) probe(ctx context.Context, buses, hubs []*replica) (written, delivered time.Duration, err error) {
	started := time.Now()
	var writing, delivering errgroup.Group
	write := func(w *writer, do writeFunc) {
		writing.Go(func() error {
			id, err := do(w, ctx)
			if err == nil {
				delivering.Go(func() error {
					return await(ctx, "the delivery of "+id, func(context.Context) (bool, error) { return w.tenant.arrived(id), nil })
				})
			}
			return err
		})
	}
	for _, t := range r.tenants {
		for _, bus := range buses {
			write(r.newWriter(t, bus), (*writer).publish)
		}
		for _, hub := range hubs {
			write(r.newWriter(t, hub), (*writer).create)
		}
	}
	err = writing.Wait()
	written = time.Since(started)
	err = errors.Join(err, delivering.Wait())
	return written, time.Since(started), err
}
