package dispatch

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/nicetry/engines/pkg/engine"
)

// metrics are labelled by consumer, of which there are as many as the admin registered, and never by tenant.
type metrics struct {
	attempts  *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

type consumerMetrics struct {
	delivered, failed, dead prometheus.Counter
	duration                prometheus.Observer
}

func newMetrics(registry prometheus.Registerer) *metrics {
	return &metrics{
		attempts: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "bus_delivery_attempts_total", Help: "Attempts, by outcome: delivered, failed and to be retried, or dead.",
		}, []string{"consumer", "outcome"}),
		durations: promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name: "bus_delivery_attempt_duration_seconds", Help: "Time that a consumer took to answer.", Buckets: engine.LatencyBuckets,
		}, []string{"consumer"}),
	}
}

func (m *metrics) of(consumer string) *consumerMetrics {
	return &consumerMetrics{
		delivered: m.attempts.WithLabelValues(consumer, "delivered"),
		failed:    m.attempts.WithLabelValues(consumer, "failed"),
		dead:      m.attempts.WithLabelValues(consumer, "dead"),
		duration:  m.durations.WithLabelValues(consumer),
	}
}
