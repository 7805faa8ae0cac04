package journal

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"

	"github.com/nicetry/engines/pkg/auth"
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

func (j *Journal) flush(ctx context.Context, w *Tx) error {
	if w.err != nil {
		return w.err
	}
	caller := auth.From(ctx)
	for _, e := range w.entries {
		err := j.Queries.InsertChange(ctx, db.InsertChangeParams{
			TenantID: w.TenantID, ID: e.id, Entity: string(e.entity), EntityID: e.entityID, Action: e.Action, Diff: e.diff,
			Actor: caller.Author(), RequestID: caller.RequestID, CreatedAt: e.at,
		})
		if err == nil && verbs[e.entity] != nil {
			err = j.announce(ctx, w, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// announce queues one event, under one id, for each webhook that wants it and for the bus.
func (j *Journal) announce(ctx context.Context, w *Tx, e entry) error {
	caller, eventID, eventType := auth.From(ctx), ulid.MustNewDefault(e.at).String(), string(e.entity)+"."+e.Verb
	for _, hook := range w.webhooks {
		if len(hook.Types) > 0 && !event.MatchesAny(hook.Types, eventType) {
			continue
		}
		if err := j.Queries.InsertDelivery(ctx, db.InsertDeliveryParams{
			TenantID: w.TenantID, SubscriptionID: hook.ID, ID: e.id, EventID: eventID, Type: eventType,
			EntityID: e.entityID, RequestID: caller.RequestID, CreatedAt: e.at,
		}); err != nil {
			return err
		}
		pg.AfterCommit(ctx, func() { j.OnDelivery(w.TenantID, hook.ID) })
	}
	if !w.busLinked {
		return nil
	}
	data, err := wire.Marshal(struct {
		EntityType Entity    `json:"entityType"`
		EntityID   uuid.UUID `json:"entityId"`
		*Move
	}{e.entity, e.entityID, e.Move})
	if err != nil {
		return err
	}
	return j.outbox.Enqueue(ctx, w.TenantID, event.Envelope{
		ID: eventID, Type: "hub." + strings.ReplaceAll(eventType, "_", "-"), Version: 1, Time: e.at,
		Subject: string(e.entity) + ":" + e.entityID.String(), Actor: caller.Author(), RequestID: caller.RequestID, Data: data,
	})
}
