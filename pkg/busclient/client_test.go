package busclient_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/event"
)

const eventID = "01JB8ZQ4V3T6N9K2M5R7W0XYAC"

func TestPublishSendsTheEventAsItIs(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST /bus/acme/events", r.Method+" "+r.URL.Path)
		assert.Equal(t, "key", r.Header.Get(auth.HeaderEngineKey))
		assert.Equal(t, "req-1", r.Header.Get(auth.HeaderRequestID))
		assert.Equal(t, "panel:ana", r.Header.Get(auth.HeaderActor))
		assert.NotContains(t, r.Header, "Idempotency-Key", "it would take the publish out of the group commit")
		assert.Contains(t, string(must(io.ReadAll(r.Body))), `"data":{"z":9007199254740993.10,"a":"<ñ>"}`)
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, `{"ids":["`+eventID+`"],"accepted":0,"duplicates":1}`)
	}))
	defer server.Close()

	ctx := auth.With(t.Context(), &auth.Caller{RequestID: "req-1", Actor: "panel:ana"})
	receipt, err := busclient.Client{URL: server.URL + "/bus/", Tenant: "acme", Key: "key"}.Publish(ctx, event.Envelope{
		ID: "01jb8zq4v3t6n9k2m5r7w0xyac", Type: "a.b.c", Subject: "s", Data: []byte(`{"z":9007199254740993.10,"a":"<ñ>"}`),
	})
	require.NoError(t, err)
	assert.Equal(t, busclient.Receipt{IDs: []string{eventID}, Duplicates: 1}, receipt)
}

func TestOnlyAReceiptForTheseEventsIsASuccess(t *testing.T) {
	t.Parallel()
	const receipt = `{"ids":["` + eventID + `"],"accepted":1,"duplicates":0}`
	for name, answer := range map[string]struct {
		status     int
		body, code string
	}{
		"a page with 200":        {200, "<html>Sign in</html>", ""},
		"a page with 202":        {202, "<html>Queued</html>", ""},
		"an empty 202":           {202, "", ""},
		"other JSON":             {202, `{"ok":true}`, ""},
		"an error with 200":      {200, `{"error":"no","code":"unauthorized"}`, ""},
		"a receipt with 200":     {200, receipt, ""},
		"a receipt cut short":    {202, receipt[:20], ""},
		"another event's":        {202, `{"ids":["01JB8ZQ4V3T6N9K2M5R7W0XYAD"],"accepted":1,"duplicates":0}`, ""},
		"counts that fall short": {202, `{"ids":["` + eventID + `"],"accepted":0,"duplicates":0}`, ""},
		"a redirect":             {307, "", ""},
		"a proxy's 413":          {413, "<html>Too large</html>", ""},
		"a proxy's 401 in JSON":  {401, `{"code":"SSO","message":"sign in"}`, ""},
		"the bus's 401":          {401, `{"error":"no","code":"unauthorized"}`, "unauthorized"},
		"the bus's 429":          {429, `{"error":"slow down","code":"rate_limited"}`, "rate_limited"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := answering(answer.status, answer.body)
			defer server.Close()
			_, err := busclient.Client{URL: server.URL, Tenant: "acme"}.Publish(t.Context(), event.Envelope{ID: eventID})

			var refused *busclient.Error
			require.ErrorAs(t, err, &refused)
			assert.Equal(t, answer.status, refused.Status)
			assert.Equal(t, answer.code, refused.Code)
			assert.Equal(t, 7*time.Second, refused.RetryAfter)
			assert.NotErrorAs(t, err, new(*apierr.Error))
		})
	}
}

func TestWhoami(t *testing.T) {
	t.Parallel()
	ask := func(body string) (busclient.Identity, error) {
		server := answering(http.StatusOK, body)
		defer server.Close()
		return busclient.Client{URL: server.URL, Tenant: "acme"}.Whoami(t.Context())
	}
	assert.Equal(t, busclient.Identity{Tenant: "acme", Engine: "hub"}, must(ask(`{"tenant":"acme","engine":"hub"}`)))
	assert.Equal(t, busclient.Identity{Tenant: "acme"}, must(ask(`{"tenant":"acme","engine":null}`)))
	_, err := ask(`{}`)
	assert.ErrorContains(t, err, "not the bus's")
}

func TestNoAnswerIsNotARefusal(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	_, err := busclient.Client{URL: server.URL, Tenant: "acme"}.Publish(t.Context(), event.Envelope{ID: eventID})
	require.Error(t, err)
	_, refused := errors.AsType[*busclient.Error](err)
	assert.False(t, refused)
}
