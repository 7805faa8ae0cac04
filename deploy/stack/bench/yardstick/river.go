package yardstick

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/nicetry/engines/pkg/event"
)

// From 200 to 2,000 workers, 8 to 40 connections and 1 to 20 ms of cooldown, River's rate on two
// cores moves by about as much as it does between runs. These are among the best of that range.
const (
	riverWorkers      = 500
	riverConnections  = 20
	riverCooldown     = 5 * time.Millisecond
	riverPollInterval = 20 * time.Millisecond
)

type deliveryArgs struct{ event.Envelope }

func (deliveryArgs) Kind() string { return "delivery" }

// startRiver makes one job of each event, with one insert for each request.
func startRiver(ctx context.Context, databaseURL string, out sender) (enqueue, error) {
	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return nil, err
	}
	config.MaxConns = riverConnections
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}

	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[deliveryArgs]) error {
		return out.send(ctx, &job.Args.Envelope, job.Attempt)
	}))
	client, err := river.NewClient(driver, &river.Config{
		Workers:           workers,
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: riverWorkers}},
		FetchCooldown:     riverCooldown,
		FetchPollInterval: riverPollInterval,
		MaxAttempts:       6,
	})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, events []event.Envelope) error {
		jobs := make([]river.InsertManyParams, len(events))
		for i, e := range events {
			jobs[i].Args = deliveryArgs{e}
		}
		// River's bulk insert by COPY, which is about a tenth faster here than InsertMany.
		_, err := client.InsertManyFast(ctx, jobs)
		return err
	}, client.Start(ctx)
}
