package bench

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// heldSnapshot keeps Postgres from removing any dead row, as a long report or a backup does, while the load goes on.
func (s *session) heldSnapshot(ctx context.Context) error {
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		// run carries load after load until the time is up, and returns the median rate of the last few.
		run := func(label string, duration time.Duration) (float64, error) {
			const last, load = 5, 30_000
			var rates []float64
			for end := time.Now().Add(duration); time.Now().Before(end) || len(rates) < last; {
				cost, err := s.measure(r.server, func() error {
					tally, err := r.carry(ctx, single(load))
					rates = append(rates, tally.PerSecond())
					return err
				})
				if err != nil {
					return 0, err
				}
				if len(rates)%last == 0 { // The driver's share shows how the machine's own speed drifts.
					s.printf("  %-7s %6.0f/s  %s\n", label, rates[len(rates)-1], cost.per(load))
				}
			}
			rate := percentile(rates[len(rates)-last:], 50)
			s.printf("  %-7s %6.0f/s at the end of %d events\n", label, rate, load*len(rates))
			return rate, nil
		}

		before, err := run("before", 0)
		if err != nil {
			return err
		}
		holder, err := pgx.Connect(ctx, r.databaseURL)
		if err != nil {
			return err
		}
		defer holder.Close(ctx)
		if _, err := holder.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM bus.tenants"); err != nil {
			return err
		}
		held, err := run("held", time.Duration(s.size(300))*time.Second)
		if err != nil {
			return err
		}
		if _, err := holder.Exec(ctx, "ROLLBACK"); err != nil {
			return err
		}
		// Autovacuum looks at a database once a minute.
		if _, err := run("after", 75*time.Second); err != nil {
			return err
		}
		s.ratioAtLeast(map[string]float64{"held": held, "before": before}, "held", "before", 0.7)
		return nil
	})
}
