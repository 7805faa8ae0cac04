package busclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
)

// maxDelivery leaves room for what the bus adds to an event of 1 MiB.
const maxDelivery = 2 << 20

// Receiver is the http.Handler of POST /{tenant}/inbound, on any router and below any prefix. It
// passes on only deliveries that are signed with the tenant's secret, at most five minutes old, and
// meant for the tenant in the path. Any answer but its 204 makes the bus try again later.
type Receiver struct {
	// Secrets returns the subscription's secret in a tenant, or both during a rotation. For a tenant
	// that it does not know it returns none.
	Secrets func(ctx context.Context, tenant string) ([]string, error)
	// Handle acts on an event. Its context carries the event's request id, and the actor bus:<source>.
	Handle func(ctx context.Context, e event.Envelope) error
	// Once, if set, deduplicates: the bus delivers at least once. It calls handle unless it has seen
	// e.Tenant and e.ID, and remembers them only if handle succeeds, best in one transaction with it.
	// A replayed event keeps its id, so let e.Replay through if a replay should be acted on again.
	Once func(ctx context.Context, e event.Envelope, handle func(context.Context) error) error

	Log *slog.Logger     // Optional. It gets the errors of the three functions, which the bus is not told.
	Now func() time.Time // Optional.
}

func (rc Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, refused, err := rc.read(w, r)
	if refused == nil && err == nil {
		err = rc.handle(r.Context(), e)
	}
	if err != nil {
		cmp.Or(rc.Log, slog.Default()).ErrorContext(r.Context(), "delivery failed",
			"eventId", e.ID, "requestId", e.RequestID, "error", err)
		refused = apierr.New(http.StatusInternalServerError, apierr.CodeInternal, "the consumer failed; its log has the cause")
	}
	if refused == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	if id := r.Header.Get(auth.HeaderRequestID); auth.ValidRequestID(id) {
		refused.RequestID = id
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refused.Status)
	_ = json.NewEncoder(w).Encode(refused) // The bus retries whether or not it reads this.
}

// read returns the event, or why the delivery is refused, or a fault of the consumer's own.
func (rc Receiver) read(w http.ResponseWriter, r *http.Request) (e event.Envelope, _ *apierr.Error, _ error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return e, apierr.New(http.StatusMethodNotAllowed, apierr.CodeMethodNotAllowed, "a delivery is a POST"), nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDelivery))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return e, apierr.New(http.StatusRequestEntityTooLarge, apierr.CodePayloadTooLarge, "a delivery has at most %d bytes", maxDelivery), nil
	} else if err != nil {
		return e, apierr.New(http.StatusBadRequest, apierr.CodeInvalidJSON, "the body broke off"), nil
	}

	tenant := path.Base(path.Dir(path.Clean(r.URL.Path)))
	var secrets []string
	if auth.CheckSlug(tenant) == nil {
		if secrets, err = rc.Secrets(r.Context(), tenant); err != nil {
			return e, nil, err
		}
	}
	// An unknown tenant gets the same answer as a wrong secret.
	if err := event.Verify(r.Header.Get(event.HeaderSignature), body, now(rc.Now), secrets...); err != nil {
		return e, apierr.Unauthorized("%s", err), nil
	}
	if json.Unmarshal(body, &e) != nil || e.ID == "" {
		return e, apierr.New(http.StatusBadRequest, apierr.CodeInvalidJSON, "the body is not an event's envelope"), nil
	}
	if e.Tenant != tenant {
		return e, apierr.Forbidden("the event is of the tenant %s, not %s", apierr.Quote(e.Tenant), apierr.Quote(tenant)), nil
	}
	return e, nil, nil
}

func (rc Receiver) handle(ctx context.Context, e event.Envelope) error {
	ctx = auth.With(ctx, &auth.Caller{Actor: "bus:" + e.Source, RequestID: e.RequestID})
	if rc.Once == nil {
		return rc.Handle(ctx, e)
	}
	return rc.Once(ctx, e, func(ctx context.Context) error { return rc.Handle(ctx, e) })
}
