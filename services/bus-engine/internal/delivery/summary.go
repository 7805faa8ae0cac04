package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// Summary counts deliveries by status.
type Summary struct {
	Pending         int64      `json:"pending"`
	Retrying        int64      `json:"retrying"`
	Delivering      int64      `json:"delivering"`
	Delivered       int64      `json:"delivered"`
	Dead            int64      `json:"dead"`
	OldestPendingAt *time.Time `json:"oldestPendingAt" doc:"When the oldest unfinished delivery was queued."`
}

func (s *Summary) add(b db.ListBacklogsRow) {
	sending := int64(len(b.Sending))
	s.Pending += b.Pending - (sending - b.RetriesSending)
	s.Retrying += b.Retrying - b.RetriesSending
	s.Delivering += sending
	s.Delivered += b.Delivered
	s.Dead += b.Dead
	if oldest := b.OldestQueuedAt; !oldest.IsZero() && (s.OldestPendingAt == nil || oldest.Before(*s.OldestPendingAt)) {
		s.OldestPendingAt = &oldest
	}
}

// Summarize counts the deliveries to one consumer or, if it is empty, all that the principal may see.
func (s *Service) Summarize(ctx context.Context, who auth.Principal, consumer string) (summary Summary, err error) {
	backlogs, err := s.backlogs(ctx, who, consumer)
	for _, backlog := range backlogs {
		summary.add(backlog)
	}
	return summary, err
}

func (s *Service) backlogs(ctx context.Context, who auth.Principal, consumer string) ([]db.ListBacklogsRow, error) {
	consumer = cmp.Or(consumer, who.Engine)
	if err := subscription.Permit(who, consumer); err != nil {
		return nil, err
	}
	all, err := s.Store.ListBacklogs(ctx, db.ListBacklogsParams{FirstTenant: who.TenantID, LastTenant: who.TenantID})
	return slices.DeleteFunc(all, func(b db.ListBacklogsRow) bool { return consumer != "" && b.Consumer != consumer }), err
}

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
