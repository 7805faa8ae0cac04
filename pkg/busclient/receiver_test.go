package busclient_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/event"
)

func TestReceiver(t *testing.T) {
	t.Parallel()
	envelope := func(tenant, subject string) string {
		return `{"id":"` + eventID + `","tenant":"` + tenant + `","source":"hub","requestId":"req-1","subject":"` + subject + `","addedLater":1}`
	}
	good := envelope("acme", "card:1")
	for name, c := range map[string]struct {
		path, body, secret string
		age                time.Duration
		status             int
	}{
		"signed":                     {"/acme/inbound", good, "new", 0, 204},
		"below a prefix":             {"/engines/agents/acme/inbound", good, "new", 0, 204},
		"the old secret":             {"/acme/inbound", good, "old", 0, 204},
		"five minutes old":           {"/acme/inbound", good, "new", 5 * time.Minute, 204},
		"older":                      {"/acme/inbound", good, "new", 5*time.Minute + time.Second, 401},
		"a wrong secret":             {"/acme/inbound", good, "guess", 0, 401},
		"an unknown tenant":          {"/other/inbound", envelope("other", "card:1"), "", 0, 401},
		"no tenant":                  {"/inbound", good, "new", 0, 401},
		"another tenant's event":     {"/acme/inbound", envelope("other", "card:1"), "new", 0, 403},
		"not an envelope":            {"/acme/inbound", `[]`, "new", 0, 400},
		"too large":                  {"/acme/inbound", envelope("acme", strings.Repeat("x", 2<<20)), "new", 0, 413},
		"the handler fails":          {"/acme/inbound", envelope("acme", "broken"), "new", 0, 500},
		"the secret cannot be found": {"/broken/inbound", good, "new", 0, 500},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var log bytes.Buffer
			var clock stoppedClock
			handled, fault := false, errors.New("a private detail")
			receiver := busclient.Receiver{
				Log: slog.New(slog.NewTextHandler(&log, nil)),
				Now: clock.Now,
				Secrets: func(_ context.Context, tenant string) ([]string, error) {
					if tenant == "broken" {
						return nil, fault
					}
					return map[string][]string{"acme": {"new", "old"}}[tenant], nil
				},
				Handle: func(ctx context.Context, e event.Envelope) error {
					if e.Subject == "broken" {
						return fault
					}
					assert.Equal(t, &auth.Caller{Actor: "bus:hub", RequestID: "req-1"}, auth.From(ctx))
					handled = true
					return nil
				},
			}
			answer := deliver(receiver, c.path, c.body, c.secret, clock.Now().Add(-c.age))
			assert.Equal(t, c.status, answer.Code, answer.Body.String())
			assert.Equal(t, c.status == 204, handled)
			assert.Equal(t, c.status == 500, strings.Contains(log.String(), fault.Error()))
			assert.NotContains(t, answer.Body.String(), fault.Error())
		})
	}
}
