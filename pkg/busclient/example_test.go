package busclient_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/event"
)

func ExampleClient_Publish() {
	server := answering(http.StatusAccepted, `{"ids":["01JB8ZQ4V3T6N9K2M5R7W0XYAC"],"accepted":1,"duplicates":0}`)
	defer server.Close()

	bus := busclient.Client{URL: server.URL, Tenant: "acme", Key: "the engine's key"}
	receipt, err := bus.Publish(context.Background(), event.Envelope{
		ID:      "01JB8ZQ4V3T6N9K2M5R7W0XYAC", // With an id of its own, sending it again is safe.
		Type:    "hub.card.created",
		Subject: "card:42",
		Data:    []byte(`{"entityType":"card","entityId":"42"}`),
	})
	fmt.Println(receipt.Accepted, err)
	// Output: 1 <nil>
}

func ExampleError() {
	server := answering(http.StatusBadRequest, `{"error":"item 1: type is not in the catalog","code":"unknown_type",
		"details":[{"index":1,"path":["type"],"code":"unknown_type","message":"type is not in the catalog"}]}`)
	defer server.Close()

	bus := busclient.Client{URL: server.URL, Tenant: "acme", Key: "the engine's key"}
	events := []event.Envelope{{Type: "hub.card.created", Subject: "card:42"}, {Type: "hub.card.eaten", Subject: "card:42"}}
	_, err := bus.Publish(context.Background(), events...)
	if refused, ok := errors.AsType[*busclient.Error](err); ok {
		for _, detail := range refused.Details {
			fmt.Println(refused.Status, refused.Code, events[*detail.Index].Type)
		}
	}
	// Output: 400 unknown_type hub.card.eaten
}

func ExampleReceiver() {
	secrets := map[string][]string{"acme": {"the subscription's secret"}}
	seen := map[string]bool{} // A real engine inserts a row, in the transaction of the work itself.

	routes := http.NewServeMux()
	routes.Handle("POST /{tenant}/inbound", busclient.Receiver{
		Secrets: func(_ context.Context, tenant string) ([]string, error) { return secrets[tenant], nil },
		Handle: func(_ context.Context, e event.Envelope) error {
			fmt.Println(e.Type, e.Subject)
			return nil
		},
		Once: func(ctx context.Context, e event.Envelope, handle func(context.Context) error) (err error) {
			if key := e.Tenant + "/" + e.ID; !seen[key] {
				err = handle(ctx)
				seen[key] = err == nil
			}
			return err
		},
	})

	const body = `{"id":"01JB8ZQ4V3T6N9K2M5R7W0XYAC","tenant":"acme","type":"hub.card.moved","subject":"card:42"}`
	for range 2 {
		fmt.Println(deliver(routes, "/acme/inbound", body, "the subscription's secret", time.Now()).Code)
	}
	// Output:
	// hub.card.moved card:42
	// 204
	// 204
}

func ExampleClient_Engine() {
	hubServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println("the hub got", r.URL, "with", r.Header.Get("Authorization"))
	}))
	defer hubServer.Close()
	busServer := answering(http.StatusOK, fmt.Sprintf(`{"baseUrl":%q,"token":"a.b.c","expiresAt":%q}`,
		hubServer.URL, time.Now().Add(5*time.Minute).Format(time.RFC3339)))
	defer busServer.Close()

	hub := busclient.Client{URL: busServer.URL, Tenant: "acme", Key: "the engine's key"}.Engine("hub", "cards:read")
	response, err := hub.Get("/cards?limit=10")
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	// Output: the hub got /acme/cards?limit=10 with Bearer a.b.c
}

func ExampleVerifier() {
	key := newSigningKey()
	server := answering(http.StatusOK, jwks(key))
	defer server.Close()
	token := key.sign(usualClaims(time.Now()))

	verifier := &busclient.Verifier{URL: server.URL, Engine: "hub"}
	claims, err := verifier.Verify(context.Background(), token)
	fmt.Println(claims.Engine, claims.Allows("acme", "cards:read"), claims.Allows("acme", "cards:write"), err)

	_, err = verifier.Verify(context.Background(), "a guess")
	fmt.Println(errors.Is(err, busclient.ErrInvalidToken))
	// Output:
	// agents true false <nil>
	// true
}
