package outbox

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const scrapeTimeout = 5 * time.Second

// collector reads the backlog at each scrape. It is the same on every replica.
type collector struct {
	outbox                       *Outbox
	pending, age, parked, paused *prometheus.Desc
}

func newCollector(o *Outbox) collector {
	gauge := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(prometheus.BuildFQName(o.config.Engine, "outbox", name), help, nil, nil)
	}
	return collector{
		outbox:  o,
		pending: gauge("pending_events", "Events that the bus does not have yet."),
		age:     gauge("oldest_pending_seconds", "The age of the oldest of them."),
		parked:  gauge("parked_events", "Events that the bus refused."),
		paused:  gauge("paused_tenants", "Tenants whose key the bus rejected."),
	}
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.pending, c.age, c.parked, c.paused} {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	totals, err := c.outbox.queries.GetTotals(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.pending, err)
		return
	}
	var age time.Duration
	if totals.Pending > 0 {
		age = c.outbox.engine.Now().Sub(totals.Oldest)
	}
	for desc, value := range map[*prometheus.Desc]float64{
		c.pending: float64(totals.Pending), c.age: age.Seconds(), c.parked: float64(totals.Parked), c.paused: float64(totals.Paused),
	} {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}
}
