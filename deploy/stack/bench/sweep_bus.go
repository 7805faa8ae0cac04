package bench

import (
	"context"
	_ "embed"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/deploy/stack/bench/sweep"
	"github.com/nicetry/engines/deploy/stack/traffic"
	"github.com/nicetry/engines/pkg/event"
)

//go:embed sweep_bus.sql
var busHistory string

func (s *session) withFilledBus(ctx context.Context, events int, use func(sweep.Target) error) error {
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		for name, pattern := range map[string]string{"paused": "hub.contact.*", "failing": "hub.appointment.*"} {
			if _, err := r.addConsumer(ctx, name, pattern); err != nil {
				return err
			}
			if err := r.tenant.SetActive(ctx, name, false); err != nil {
				return err
			}
		}
		small, err := r.addTenants(ctx, max(events/10_000, 1))
		if err != nil {
			return err
		}
		for _, tenant := range small {
			if err := traffic.NewStream(traffic.Shape{Events: 100, Publishers: 1, Batch: 100}).Publish(ctx, tenant); err != nil {
				return err
			}
		}
		end := time.Now().Truncate(time.Second)
		if err := r.bulkLoad(ctx, "bus", busHistory, tenantSlug, events, end); err != nil {
			return err
		}
		if err := r.awaitSpans(ctx); err != nil {
			return err
		}
		// The sweep's own events carry no mark for the main consumer to check, so they only queue.
		if err := r.tenant.SetActive(ctx, mainConsumer, false); err != nil {
			return err
		}

		const one = `{"type":"hub.card.created","subject":"card:batch","data":{"entityType":"card","entityId":"batch"}}`
		return use(sweep.Target{Admin: r.Admin, Vars: func(pass int) map[string]string {
			// Each pass has five minutes of its own, from the middle of the history back.
			from := end.Add(-time.Duration(events/2+300*pass) * time.Second).UTC()
			return map[string]string{
				"tenant": tenantSlug, "key": r.tenant.Key, "consumerURL": r.consumer.URL,
				"small": path.Base(small[0].URL), "smallKey": small[0].Key,
				"from": from.Format(time.RFC3339), "to": from.Add(5 * time.Minute).Format(time.RFC3339),
				"batch": "[" + strings.Repeat(one+",", event.MaxBatch-1) + one + "]",
			}
		}})
	})
}

// awaitSpans has the bus summarise the times of the loaded events, which it does as events are published.
func (r *rig) awaitSpans(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, r.databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	const covered = "SELECT coalesce(max(last_position), 0), (SELECT last_value FROM bus.event_positions) FROM bus.event_spans"
	var reached, loaded int64
	if err := conn.QueryRow(ctx, covered).Scan(&reached, &loaded); err != nil {
		return err
	}
	for stalls := 0; reached < loaded; time.Sleep(250 * time.Millisecond) {
		before := reached
		if err := conn.QueryRow(ctx, covered).Scan(&reached, nil); err != nil {
			return err
		}
		if reached > before {
			continue
		}
		if stalls++; stalls > 20 {
			return errors.New("the bus does not summarise the loaded events")
		}
		if _, err := r.carry(ctx, flood(1100, nil)); err != nil {
			return err
		}
	}
	return nil
}
