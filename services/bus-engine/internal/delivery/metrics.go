package delivery

import (
	"cmp"
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nicetry/engines/pkg/engine"
)

// Measure reports each registered engine's backlog. It reads the tallies of the tenants that have one, and counts no rows.
func (s *Service) Measure(ctx context.Context, gauge engine.Gauge) error {
	engines, err := s.Store.ListEngines(ctx)
	if err != nil {
		return err
	}
	tenantIDs, err := s.Store.ListTenantsWithBacklog(ctx)
	if err != nil {
		return err
	}
	backlogs, err := s.Store.ListBacklogs(ctx, tenantIDs)
	if err != nil {
		return err
	}
	now := s.Store.Now()
	for _, consumer := range engines {
		var sum Summary
		for _, backlog := range backlogs {
			if backlog.Consumer == consumer.Name {
				sum.add(backlog)
			}
		}
		labels, age := prometheus.Labels{"consumer": consumer.Name}, now.Sub(*cmp.Or(sum.OldestPendingAt, &now))
		gauge("backlog_deliveries", "Unfinished deliveries, in all tenants.", float64(sum.Pending+sum.Retrying+sum.Delivering), labels)
		gauge("backlog_age_seconds", "How long the oldest unfinished delivery has been queued.", age.Seconds(), labels)
		gauge("dead_letters", "Dead deliveries, in all tenants.", float64(sum.Dead), labels)
	}
	return nil
}
