package enginetest

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/idempotency"
)

func (c Contract) idempotency(t *testing.T) {
	f := c.start(t, nil)
	keyed := f.acme.With(idempotency.Header, "order 66")
	first := keyed.Post(c.Collection, f.row("a")).Expect(c.Created)
	assert.Empty(t, first.Header.Get(idempotency.ReplayedHeader))

	again := keyed.Post(c.Collection, " "+f.row(`\u0061`)).Expect(c.Created)
	assert.Equal(t, "true", again.Header.Get(idempotency.ReplayedHeader))
	assert.Equal(t, first.Body, again.Body)
	assert.Equal(t, first.Body, keyed.OverMCP().Post(c.Collection, f.row("a")).Body)
	keyed.Post(c.Collection, f.row("b")).Refused(http.StatusConflict, apierr.CodeIdempotencyConflict)
	keyed.With(auth.HeaderEngineKey, "wrong").Post(c.Collection, f.row("a")).Expect(http.StatusUnauthorized)
	assert.Equal(t, []string{"a"}, f.texts())

	other := f.Tenant("other", c.NewTenant(f.Service, "other")).With(idempotency.Header, "order 66")
	assert.Empty(t, other.Post(c.Collection, f.row("b")).Expect(c.Created).Header.Get(idempotency.ReplayedHeader))

	refused := f.acme.With(idempotency.Header, "refused")
	refused.Post(c.Collection, `{"surprise":1}`).Expect(http.StatusBadRequest)
	assert.Equal(t, "true", refused.Post(c.Collection, `{"surprise":1.0}`).Expect(http.StatusBadRequest).Header.Get(idempotency.ReplayedHeader))
	for _, invalid := range []string{strings.Repeat("k", 256), "ñ"} {
		f.acme.With(idempotency.Header, invalid).Post(c.Collection, f.row("c")).
			Refused(http.StatusBadRequest, apierr.CodeValidation, idempotency.Header)
	}

	f.Clock.Advance(24*time.Hour + time.Second)
	keyed.Post(c.Collection, f.row("b")).Expect(c.Created)
	assert.Equal(t, []string{"b", "a"}, f.texts())
	Eventually(t, "the expired records are swept", func() bool { return f.Count("SELECT count(*) FROM idempotency_records") == 1 })
}

// idempotencyRace runs on pools of two connections, where a request that needed a second one would hang.
func (c Contract) idempotencyRace(t *testing.T) {
	f := c.start(t, Env{"DATABASE_URL": WithParameter(t, Database(t), "pool_max_conns", "2")})
	clients := []Client{f.acme, f.acme.On(f.Replica(nil)), f.acme.OverMCP()}

	var requests sync.WaitGroup
	for i := range 50 {
		requests.Go(func() {
			client := clients[i%len(clients)]
			if response := client.With(idempotency.Header, "same").Post(c.Collection, f.row("once")); response.Status != c.Created {
				assert.Equal(t, apierr.CodeIdempotencyInProgress, response.Text("code"), response.Body)
			}
			own := client.With(idempotency.Header, fmt.Sprint(i)).Post(c.Collection, f.row("each"))
			assert.Equal(t, c.Created, own.Status, own.Body)
		})
	}
	requests.Wait()
	texts := f.texts()
	assert.Len(t, texts, 51)
	assert.Equal(t, 1, strings.Count(strings.Join(texts, " "), "once"))
}
