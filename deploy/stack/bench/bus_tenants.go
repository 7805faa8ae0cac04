package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/deploy/stack/traffic"
)

func (s *session) manyTenants(ctx context.Context) error {
	return s.withRig(ctx, "bus", nil, func(r *rig) error {
		if err := s.idle(ctx, r.server, "1 tenant"); err != nil {
			return err
		}
		tenants := s.size(1000)
		clients, err := r.addTenants(ctx, tenants)
		if err != nil {
			return err
		}
		// Each publisher's subjects recur in every tenant, so order holds for an event's own lane only.
		shape := traffic.Shape{Events: 10 * tenants, Publishers: publishers, Batch: 1, Rate: tenants / 2, Clients: clients}
		shape.Describe = func(slot traffic.Slot) traffic.Description {
			return traffic.Description{Type: "hub.card.moved", Subject: slot.Publisher, Lane: slot.N%tenants*slot.Publishers + slot.Publisher}
		}
		if _, err := s.report(ctx, r, "one every 2 s", shape); err != nil {
			return err
		}
		time.Sleep(5 * time.Second) // The owners let go of their leases.
		return s.idle(ctx, r.server, fmt.Sprint(tenants, " tenants"))
	})
}

// addTenants gives each tenant four subscriptions, of which the main consumer's takes the load.
func (r *rig) addTenants(ctx context.Context, count int) (clients []rest.Client, err error) {
	plan := rest.Plan{Subscriptions: []rest.Subscription{{Consumer: mainConsumer, Types: []string{"hub.card.*"}}}}
	for _, name := range []string{"loops", "ops", "billing"} {
		if err := r.Admin.Register(ctx, name, rest.Registration{BaseURL: r.consumer.URL}); err != nil {
			return nil, err
		}
		plan.Subscriptions = append(plan.Subscriptions, rest.Subscription{Consumer: name, Types: []string{"whatsapp.*"}})
	}
	for i := range count {
		slug := fmt.Sprint("tenant-", i)
		issued, err := r.Admin.Provision(ctx, slug, plan)
		if err != nil {
			return nil, err
		}
		r.consumer.SetSecret(slug, issued.Secrets[mainConsumer])
		clients = append(clients, rest.Tenant(r.URL, slug, issued.TenantKey))
	}
	return clients, nil
}
