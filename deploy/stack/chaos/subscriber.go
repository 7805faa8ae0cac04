package chaos

import (
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/event"
)

// In the storm, a subscriber refuses one event in so many for good, and in one attempt in so many it
// hangs until the bus gives up, or accepts the event and hangs up without saying so.
const (
	poisonOneIn = 1000
	hangOneIn   = 5000
	hangUpOneIn = 100
)

// subscriber is a consumer of every event, which in the storm also refuses a share of its attempts.
type subscriber struct {
	name    string
	refuses float64
}

var subscribers = []subscriber{{"steady", 0.01}, {"flaky", 0.2}}

var errRefused = errors.New("refused on purpose")

// serve starts a subscriber behind a link, and registers it on the bus.
func (r *run) serve(ctx context.Context, s subscriber) error {
	routes := http.NewServeMux()
	for _, t := range r.tenants {
		receiver := busclient.Receiver{
			Secrets: func(context.Context, string) ([]string, error) { return []string{t.secrets[s.name]}, nil },
			Handle:  func(ctx context.Context, e event.Envelope) error { return s.handle(ctx, t, e, r.stormy.Load()) },
			Log:     slog.New(slog.DiscardHandler),
		}
		routes.HandleFunc("POST /"+t.slug+"/inbound", func(w http.ResponseWriter, request *http.Request) {
			verdict := httptest.NewRecorder()
			receiver.ServeHTTP(verdict, request)
			if verdict.Code == http.StatusUnauthorized || verdict.Code == http.StatusForbidden {
				r.badSignatures.Add(1)
			}
			w.WriteHeader(verdict.Code)
		})
	}
	server := httptest.NewServer(routes)
	context.AfterFunc(ctx, server.Close)
	l, err := r.link("buses>"+s.name, server.URL)
	if err != nil {
		return err
	}
	return r.buses[0].Admin.Register(ctx, s.name, rest.Registration{BaseURL: l.URL})
}

func (s subscriber) handle(ctx context.Context, t *tenant, e event.Envelope, stormy bool) error {
	poison := crc32.ChecksumIEEE([]byte(e.ID+s.name))%poisonOneIn == 0
	hangs := stormy && rand.IntN(hangOneIn) == 0
	refused := hangs || stormy && (poison || rand.Float64() < s.refuses)
	t.received(Receipt{Subscriber: s.name, EventID: e.ID, Accepted: !refused}, e.RequestID)
	switch {
	case hangs:
		pause(ctx, time.Minute)
		return errRefused
	case refused:
		return errRefused
	case stormy && rand.IntN(hangUpOneIn) == 0:
		panic(http.ErrAbortHandler)
	}
	return nil
}
