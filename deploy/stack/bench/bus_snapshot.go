package bench

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// heldSnapshot keeps Postgres from removing any dead row, as a long report or a backup does, while the load goes on.
// A snapshot holds back only its own database, so a second bus shows the usual rate at the same moment.
func (s *session) heldSnapshot(ctx context.Context) error {
	return s.withRig(ctx, "bus", nil, func(usual *rig) error {
		return s.withRig(ctx, "bus", nil, func(loaded *rig) error {
			holder, err := pgx.Connect(ctx, loaded.databaseURL)
			if err != nil {
				return err
			}
			defer holder.Close(ctx)
			if _, err := holder.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM bus.tenants"); err != nil {
				return err
			}
			if err := s.loadThenCompare(ctx, "held", time.Duration(s.size(300))*time.Second, loaded, usual); err != nil {
				return err
			}
			if _, err := holder.Exec(ctx, "ROLLBACK"); err != nil {
				return err
			}
			// Autovacuum looks at a database once a minute.
			return s.loadThenCompare(ctx, "released", 75*time.Second, loaded, usual)
		})
	})
}

// loadThenCompare keeps one bus at full load for that long, and then measures the two in turn.
func (s *session) loadThenCompare(ctx context.Context, state string, duration time.Duration, loaded, usual *rig) error {
	const events = 30_000
	carried := 0
	for end := time.Now().Add(duration); time.Now().Before(end); carried += events {
		if _, err := loaded.carry(ctx, single(events)); err != nil {
			return err
		}
	}
	s.printf("  %s for %d events\n", state, carried)
	names, rigs := []string{state, "usual"}, map[string]*rig{state: loaded, "usual": usual}
	rates, err := interleave(s, names, func(name string) (float64, error) {
		tally, err := s.report(ctx, rigs[name], name, single(events))
		return tally.PerSecond(), err
	})
	if err == nil {
		s.ratioAtLeast(s.printRates(names, rates), state, "usual", 0.7)
	}
	return err
}
