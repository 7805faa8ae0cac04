// Package yardstick holds the two servers that the bus is measured against. Both take the same
// requests as the bus and send the same signed deliveries, and both do less: they check no key or
// schema, deduplicate nothing, keep no order and log no request. The relay stores nothing, so it
// shows what HTTP alone costs. The other queues its deliveries in Postgres with River.
package yardstick

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
)

// The environment of a yardstick, besides HOST, PORT and DATABASE_URL.
const (
	EnvConsumerURL = "CONSUMER_URL"
	EnvSecret      = "CONSUMER_SECRET"
)

// enqueue takes over the delivery of a request's events.
type enqueue func(context.Context, []event.Envelope) error

// Serve runs the yardstick called "relay" or "river" until ctx ends.
func Serve(ctx context.Context, name string) error {
	out := sender{
		url:    os.Getenv(EnvConsumerURL),
		secret: os.Getenv(EnvSecret),
		client: &http.Client{
			Timeout:   10 * time.Second,
			Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true},
		},
	}
	var queue enqueue
	switch name {
	case "relay":
		queue = startRelay(out)
	case "river":
		var err error
		if queue, err = startRiver(ctx, os.Getenv("DATABASE_URL"), out); err != nil {
			return err
		}
	default:
		return fmt.Errorf("no yardstick is called %q", name)
	}

	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	routes.Handle("POST /{tenant}/events", queue)
	server := &http.Server{Addr: net.JoinHostPort(os.Getenv("HOST"), os.Getenv("PORT")), Handler: routes}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (queue enqueue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	events, err := readEvents(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	answer := struct {
		IDs        []string `json:"ids"`
		Accepted   int      `json:"accepted"`
		Duplicates int      `json:"duplicates"`
	}{Accepted: len(events)}
	now, requestID := time.Now().UTC(), rand.Text()
	for i := range events {
		e := &events[i]
		e.Tenant, e.Source, e.Version, e.Time, e.RequestID = r.PathValue("tenant"), event.Owner(e.Type), 1, now, requestID
		answer.IDs = append(answer.IDs, e.ID)
	}
	if err := queue(r.Context(), events); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusAccepted)
	_ = json.NewEncoder(w).Encode(answer) // The publisher notices a broken answer.
}

func readEvents(from io.Reader) ([]event.Envelope, error) {
	body, err := io.ReadAll(from)
	if err != nil {
		return nil, err
	}
	events := make([]event.Envelope, 1)
	if bytes.HasPrefix(body, []byte("[")) {
		err = json.Unmarshal(body, &events)
	} else {
		err = json.Unmarshal(body, &events[0])
	}
	return events, err
}

type sender struct {
	client *http.Client
	url    string
	secret string
}

func (s sender) send(ctx context.Context, e *event.Envelope, attempt int) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/"+e.Tenant+"/inbound", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"Content-Type":         {"application/json"},
		auth.HeaderActor:       {"bus:" + e.Source},
		auth.HeaderRequestID:   {e.RequestID},
		event.HeaderBusEventID: {e.ID},
		event.HeaderEventID:    {e.ID},
		event.HeaderTimestamp:  {e.Time.Format(time.RFC3339Nano)},
		event.HeaderAttempt:    {strconv.Itoa(attempt)},
		event.HeaderSignature:  {event.Sign(body, time.Now(), s.secret)},
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the consumer answered %s", response.Status)
	}
	return nil
}
