// Package chaos tests the engines' guarantees on their real binaries. Clients write to two hubs and
// two buses while replicas are killed and frozen, Postgres crashes, links fail and subscribers refuse.
// When all is mended and the queues are empty, a checker reads the recorded history for anything lost,
// out of order or done twice. The seed fixes the faults and each client's choices; how they interleave
// is up to the machine, so a failed run leaves its logs, its histories and its database behind.
package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// writersOfEach is how many publishers a tenant has, and how many writers of cards.
const writersOfEach = 3

var slugs = []string{"acme", "globex"}

// Options describes a run.
type Options struct {
	Bin      string // The directory of the engines' binaries.
	Dir      string // An empty directory for the logs, the histories and the database.
	Seed     uint64
	Duration time.Duration // Of the storm. The timed faults before it and the draining after it add to that.
	Rate     int           // The most requests a second that the clients start, on average and without retries.
}

type run struct {
	Options
	cluster

	log           *slog.Logger
	tenants       []*tenant
	webhookURL    string
	streams       uint64
	stormy        atomic.Bool
	badSignatures atomic.Int64
	failures      failures
	report        Report
}

// Run returns a report if it got as far as checking, and an error unless all went well.
func Run(ctx context.Context, opts Options) (_ *Report, err error) {
	log, err := os.Create(filepath.Join(opts.Dir, "chaos.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &run{
		Options: opts, cluster: cluster{bin: opts.Bin, dir: opts.Dir}, log: slog.New(slog.NewJSONHandler(log, nil)),
		failures: failures{byStatus: map[int]int{}}, report: Report{faults: map[faultKind]int{}},
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := r.setUp(ctx); err != nil {
		return nil, err
	}
	if err := r.underLoad(ctx, r.measure, r.storm); err != nil {
		return nil, err
	}
	// A queue that does not drain fails the run, and the checker then says what is stuck in it.
	var stuck error
	for _, t := range r.tenants {
		stuck = errors.Join(stuck, r.drain(ctx, t))
	}
	for _, replica := range r.replicas() {
		stuck = errors.Join(stuck, replica.running())
	}
	if err := r.judge(ctx); err != nil {
		return nil, errors.Join(stuck, err)
	}
	return &r.report, errors.Join(stuck, r.report.Err())
}

// newRandom gives each user of chance a stream of its own. Calls must come in a fixed order.
func (r *run) newRandom() *rand.Rand {
	r.streams++
	return rand.New(rand.NewPCG(r.Seed, r.streams))
}

func (r *run) setUp(ctx context.Context) error {
	for _, slug := range slugs {
		r.tenants = append(r.tenants, &tenant{slug: slug, recorder: recorder{accepted: map[[2]string]bool{}}})
	}
	hubEnv, err := r.serveWebhook(ctx)
	if err != nil {
		return err
	}
	if err := r.start(ctx, hubEnv); err != nil {
		return err
	}
	for _, s := range subscribers {
		if err := r.serve(ctx, s); err != nil {
			return err
		}
	}
	for _, t := range r.tenants {
		if err := r.onboard(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// underLoad runs the phases while clients write, and returns once each client has its last answer.
func (r *run) underLoad(ctx context.Context, phases ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	stop := make(chan struct{})
	gap := time.Duration(len(r.tenants)*2*writersOfEach) * time.Second / time.Duration(r.Rate)
	for _, t := range r.tenants {
		for range writersOfEach {
			publisher, cardWriter := r.newWriter(t, r.buses...), r.newWriter(t, r.hubs...)
			group.Go(func() error { return publisher.work(ctx, stop, gap, (*writer).publish) })
			group.Go(func() error { return cardWriter.work(ctx, stop, gap, (*writer).writeCard) })
		}
	}
	group.Go(func() error {
		defer close(stop)
		for _, phase := range phases {
			if err := phase(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// judge saves and checks each tenant's history, and completes the report.
func (r *run) judge(ctx context.Context) error {
	for _, t := range r.tenants {
		history, err := t.inspect(ctx)
		if err != nil {
			return err
		}
		text, err := json.Marshal(history)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.Dir, t.slug+".json"), text, 0o600); err != nil {
			return err
		}
		r.report.add(history)
	}
	// The logs also have the answers to a hub, and those that a link lost. A kill can cost them their last lines.
	logged := 0
	for _, replica := range r.replicas() {
		log, err := os.ReadFile(r.logOf(replica))
		if err != nil {
			return err
		}
		logged += bytes.Count(log, fmt.Appendf(nil, `"status":%d`, http.StatusInternalServerError))
	}
	r.report.internalErrors = max(logged, r.failures.count(http.StatusInternalServerError))
	r.report.badSignatures = int(r.badSignatures.Load())
	for _, count := range r.failures.byStatus {
		r.report.retries += count
	}
	return nil
}
