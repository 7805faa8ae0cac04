package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"

	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
)

// Entity is a kind of row, as history and events name it.
type Entity string

// The entities that have a history.
const (
	Appointment  Entity = "appointment"
	Card         Entity = "card"
	CardLink     Entity = "card_link"
	Company      Entity = "company"
	Contact      Entity = "contact"
	Entry        Entity = "entry"
	Kind         Entity = "kind"
	Pipeline     Entity = "pipeline"
	Stage        Entity = "stage"
	Subscription Entity = "subscription"
	User         Entity = "user"
)

// verbs has the entities that also have events.
var verbs = map[Entity][]string{
	Appointment: {"created", "updated", "completed", "cancelled", "no_show", "deleted"},
	Card:        {"created", "updated", "moved", "deleted"},
	CardLink:    {"created", "deleted"},
	Company:     {"created", "updated", "deleted"},
	Contact:     {"created", "updated", "deleted"},
	Entry:       {"created", "updated", "deleted"},
}

// EventTypes lists every type that a webhook can receive.
func EventTypes() (types []string) {
	for _, entity := range slices.Sorted(maps.Keys(verbs)) {
		for _, verb := range verbs[entity] {
			types = append(types, string(entity)+"."+verb)
		}
	}
	return types
}

// flush writes each entry to the history and queues its event, under one id, for the webhooks and for the bus.
func (w *Tx) flush(ctx context.Context) error {
	var envelopes []event.Envelope
	err := w.err
	for _, e := range w.entries {
		err = errors.Join(err, w.Inserts.InsertChange(ctx, db.InsertChangeParams{
			TenantID: w.TenantID, ID: e.id, Entity: string(e.entity), EntityID: e.entityID, Action: e.Action, Diff: e.diff,
			Actor: e.caller.Author(), RequestID: e.caller.RequestID, CreatedAt: e.at,
		}))
		if verbs[e.entity] == nil {
			continue
		}
		eventID := ulid.MustNewDefault(e.at).String()
		err = errors.Join(err, w.queueDeliveries(ctx, e, eventID))
		if w.busLinked {
			envelopes = append(envelopes, e.envelope(eventID))
		}
	}
	w.entries = nil
	if err = errors.Join(err, w.inserts.Flush(ctx)); err != nil || len(envelopes) == 0 {
		return err
	}
	return w.journal.outbox.Enqueue(ctx, w.TenantID, envelopes...)
}

func (e entry) eventType() string { return string(e.entity) + "." + e.Verb }

func (w *Tx) queueDeliveries(ctx context.Context, e entry, eventID string) error {
	for _, hook := range w.webhooks {
		if len(hook.Types) > 0 && !event.MatchesAny(hook.Types, e.eventType()) {
			continue
		}
		if err := w.Inserts.InsertDelivery(ctx, db.InsertDeliveryParams{
			TenantID: w.TenantID, SubscriptionID: hook.ID, ID: e.id, EventID: eventID, Type: e.eventType(),
			EntityID: e.entityID, RequestID: e.caller.RequestID, CreatedAt: e.at,
		}); err != nil {
			return err
		}
		if !slices.Contains(w.woken, hook.ID) {
			w.woken = append(w.woken, hook.ID)
			pg.AfterCommit(ctx, func() { w.journal.OnDelivery(w.TenantID, hook.ID) })
		}
	}
	return nil
}

func (e entry) envelope(eventID string) event.Envelope {
	data, _ := wire.Marshal(struct { // Strings and ids cannot fail to encode.
		EntityType Entity    `json:"entityType"`
		EntityID   uuid.UUID `json:"entityId"`
		*Move
	}{e.entity, e.entityID, e.Move})
	return event.Envelope{
		ID: eventID, Type: "hub." + strings.ReplaceAll(e.eventType(), "_", "-"), Version: 1, Time: e.at,
		Subject: string(e.entity) + ":" + e.entityID.String(), Actor: e.caller.Author(), RequestID: e.caller.RequestID, Data: data,
	}
}
