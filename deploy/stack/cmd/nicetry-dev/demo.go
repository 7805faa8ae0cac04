package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/event"
)

const (
	demoTenant   = "demo"
	demoConsumer = "printer"
)

// provisionBus creates what the demo tenant lacks. A credential that was never saved, or no longer
// works, is replaced.
func (s *stack) provisionBus(ctx context.Context) error {
	admin := rest.Admin(s.busURL, s.secrets.AdminKey)
	if err := admin.Register(ctx, demoConsumer, rest.Registration{BaseURL: s.consumerURL}); err != nil {
		return err
	}
	plan := rest.Plan{
		Engines:       []string{demoConsumer},
		Subscriptions: []rest.Subscription{{Consumer: demoConsumer, Types: []string{"*"}}},
	}
	if !works(ctx, s.busURL, s.secrets.BusTenantKey) {
		plan.Rotate = []string{"tenant", demoConsumer + ":secret"}
	}
	issued, err := admin.Provision(ctx, demoTenant, plan)
	if err != nil {
		return err
	}
	s.secrets.BusTenantKey = cmp.Or(issued.TenantKey, s.secrets.BusTenantKey)
	s.secrets.ConsumerSecret = cmp.Or(issued.Secrets[demoConsumer], s.secrets.ConsumerSecret)
	return s.secrets.save()
}

func works(ctx context.Context, engineURL, key string) bool {
	return rest.Tenant(engineURL, demoTenant, key).Get(ctx, "/whoami", nil) == nil
}

// consume prints the demo tenant's deliveries. Those left from an earlier run wait until ready.
func (s *stack) consume(ctx context.Context, listener net.Listener, ready <-chan struct{}, out io.Writer) error {
	routes := http.NewServeMux()
	routes.Handle("POST /"+demoTenant+"/inbound", busclient.Receiver{
		Secrets: func(ctx context.Context, _ string) ([]string, error) {
			select {
			case <-ready:
				return []string{s.secrets.ConsumerSecret}, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
		Handle: func(_ context.Context, e event.Envelope) error {
			_, err := fmt.Fprintf(out, "%s delivered, signature ok: %s %s by %s\n         %s\n",
				time.Now().Format(time.TimeOnly), e.Type, e.Subject, e.Actor, e.Data)
			return err
		},
	})
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
