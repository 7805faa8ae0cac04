package bench

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/deploy/stack/traffic"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/event"
)

func (s *session) outbox(ctx context.Context) error {
	return s.withLinkableHub(ctx, nil, func(hub *server, link func() error, bus *server) error {
		a, err := newAgency(ctx, hub, tenantSlug, 100, int(100*s.Duration.Seconds())*s.Rounds)
		if err != nil {
			return err
		}
		if err := link(); err != nil {
			return err
		}
		latencies, err := moveLatencies(ctx, a, hub, bus)
		if err != nil {
			return err
		}
		s.printf("  100 moves a second, request to receipt: %s\n", describeLatencies(latencies))
		s.under("p99", milliseconds(percentile(latencies, 99)), 25, "ms")

		var creates int
		cost, err := s.measure(hub, func() (err error) {
			creates, err = hammer(ctx, hub.tenant, during(s.Duration*time.Duration(s.Rounds)), a.create)
			return err
		})
		if err != nil {
			return err
		}
		drained, err := awaitEmptyOutbox(ctx, hub)
		if err != nil {
			return err
		}
		s.printf("  creates at full speed: %.0f/s; %s\n", float64(creates)/cost.wall.Seconds(), cost.per(creates))
		s.under("backlog gone after the last write", milliseconds(drained), 2000, "ms")
		return nil
	})
}

// moveLatencies moves each card once, 100 a second, and times its event's way to a consumer of the bus.
func moveLatencies(ctx context.Context, a *agency, hub, bus *server) ([]time.Duration, error) {
	var sentAt sync.Map // By subject.
	arrivals := make(chan time.Duration, len(a.cards))
	routes := http.NewServeMux()
	consumer := httptest.NewServer(routes)
	defer consumer.Close()
	if err := bus.Admin.Register(ctx, mainConsumer, rest.Registration{BaseURL: consumer.URL}); err != nil {
		return nil, err
	}
	issued, err := bus.Admin.Provision(ctx, tenantSlug, rest.Plan{
		Subscriptions: []rest.Subscription{{Consumer: mainConsumer, Types: []string{"hub.card.moved"}}},
	})
	if err != nil {
		return nil, err
	}
	routes.Handle("/", busclient.Receiver{
		Secrets: func(context.Context, string) ([]string, error) { return []string{issued.Secrets[mainConsumer]}, nil },
		Handle: func(_ context.Context, e event.Envelope) error {
			if sent, first := sentAt.LoadAndDelete(e.Subject); first {
				arrivals <- time.Since(sent.(time.Time))
			}
			return nil
		},
	})

	started := time.Now()
	if _, err := hammer(ctx, hub.tenant, times(len(a.cards)), func(conn *traffic.Conn, n int) error {
		sentAt.Store("card:"+a.cards[n], traffic.AwaitTurn(started, n, 100))
		return a.move(conn, n, 1)
	}); err != nil {
		return nil, err
	}
	latencies := make([]time.Duration, len(a.cards))
	for i := range latencies {
		select {
		case latencies[i] = <-arrivals:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(30 * time.Second):
			return nil, errors.New("a move's event never arrived")
		}
	}
	return latencies, nil
}

func awaitEmptyOutbox(ctx context.Context, hub *server) (time.Duration, error) {
	for started := time.Now(); time.Since(started) < time.Minute; time.Sleep(20 * time.Millisecond) {
		var link struct{ Pending, Parked int }
		if err := hub.Admin.Get(ctx, "/admin/tenants/"+tenantSlug+"/bus", &link); err != nil {
			return 0, err
		}
		if link.Parked > 0 {
			return 0, errors.New("the bus refused some of the hub's events")
		}
		if link.Pending == 0 {
			return time.Since(started), nil
		}
	}
	return 0, errors.New("the hub still has a backlog after a minute")
}
