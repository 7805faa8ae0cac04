package delivery

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

var (
	byConsumer    = []string{"consumer"}
	backlogMetric = prometheus.NewDesc("bus_backlog_deliveries", "Unfinished deliveries, in all tenants. Every replica reports the same.", byConsumer, nil)
	ageMetric     = prometheus.NewDesc("bus_backlog_age_seconds", "How long the oldest unfinished delivery has been queued.", byConsumer, nil)
	deadMetric    = prometheus.NewDesc("bus_dead_letters", "Dead deliveries, in all tenants.", byConsumer, nil)
)

const scrapeTimeout = 2 * time.Second

// Describe implements prometheus.Collector.
func (s *Service) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- backlogMetric
	descriptions <- ageMetric
	descriptions <- deadMetric
}

// Collect implements prometheus.Collector. It reads the tallies, so a scrape counts no rows.
func (s *Service) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	backlogs, err := s.Store.ListBacklogs(ctx, db.ListBacklogsParams{FirstTenant: uuid.Nil, LastTenant: uuid.Max})
	if err != nil {
		metrics <- prometheus.NewInvalidMetric(backlogMetric, err)
		return
	}
	summaries := map[string]Summary{}
	for _, backlog := range backlogs {
		summary := summaries[backlog.Consumer]
		summary.add(backlog)
		summaries[backlog.Consumer] = summary
	}
	now := s.Store.Now()
	for consumer, summary := range summaries {
		for description, value := range map[*prometheus.Desc]float64{
			backlogMetric: float64(summary.Pending + summary.Retrying + summary.Delivering),
			ageMetric:     now.Sub(*cmp.Or(summary.OldestPendingAt, &now)).Seconds(),
			deadMetric:    float64(summary.Dead),
		} {
			metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, consumer)
		}
	}
}
