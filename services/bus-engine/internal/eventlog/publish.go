package eventlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/wire"
)

const maxSubjectLength = 512

// entry is a valid event, ready to be stored.
type entry struct {
	event.Envelope
	id   uuid.UUID
	data map[string]any
	text []byte
	// repeat is set if the catalog would refuse it, but its id is stored already. It must go no further.
	repeat bool
}

// Publish stores the whole batch and queues its deliveries, or stores nothing. When it returns, they are durable.
func (l *Log) Publish(ctx context.Context, batch *Batch) (busclient.Receipt, error) {
	caller, now := auth.From(ctx), l.store.Now()
	entries := make([]entry, len(batch.drafts))
	receipt := busclient.Receipt{IDs: make([]string, len(entries))}
	for i := range batch.drafts {
		if d := &batch.drafts[i]; !d.unreadable {
			entries[i] = d.complete(caller, now)
			receipt.IDs[i] = entries[i].ID
		}
	}
	if err := l.checkCatalog(ctx, caller.TenantID, batch.drafts, entries); err != nil {
		return busclient.Receipt{}, err
	}
	if err := refusalOf(batch.drafts); err != nil {
		return busclient.Receipt{}, err
	}

	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.repeat })
	for i := range entries {
		var err error
		if entries[i].text, err = wire.Marshal(&entries[i].Envelope); err != nil {
			return busclient.Receipt{}, err
		}
	}
	accepted, err := l.groups.Do(ctx, caller.TenantID, entries)
	if err != nil {
		return busclient.Receipt{}, err
	}
	receipt.Accepted, receipt.Duplicates = accepted, len(receipt.IDs)-accepted
	l.accepted.Add(float64(receipt.Accepted))
	l.duplicates.Add(float64(receipt.Duplicates))
	return receipt, nil
}

// complete fills the event's blanks, and checks all that does not depend on the catalog.
func (d *draft) complete(caller *auth.Caller, now time.Time) entry {
	e := entry{Envelope: event.Envelope{
		Tenant: caller.Tenant, Type: d.Type, Version: *cmp.Or(d.Version, new(int32(1))), Time: *cmp.Or(d.Time.UTC(), &now),
		Source: event.Owner(d.Type), Subject: d.Subject, Data: d.Data,
		Actor: cmp.Or(strings.TrimSpace(d.Actor), caller.Author()), RequestID: cmp.Or(d.RequestID, caller.RequestID),
	}}
	fault := func(field, code, format string, args ...any) {
		if !d.faulty(field) {
			d.problems.Add(apierr.Path{field}, code, format, args...)
		}
	}

	var id ID
	if d.ID == nil {
		id = ID(ulid.MustNew(ulid.Timestamp(now), rand.Reader))
	} else if err := id.UnmarshalText([]byte(*d.ID)); err != nil {
		fault("id", apierr.InvalidFormat, "%s", err)
	}
	e.id, e.ID = uuid.UUID(id), ulid.ULID(id).String()

	switch {
	case d.Type == "":
		fault("type", apierr.Required, "is required")
	case caller.Engine != "" && caller.Engine != e.Source:
		fault("type", apierr.InvalidValue, "%s is not one of %s's, and only its owner may publish a type", apierr.Quote(d.Type), caller.Engine)
	}
	if want := cmp.Or(caller.Engine, e.Source); d.Source != "" && d.Source != want {
		fault("source", apierr.InvalidValue, "must be %s, or be left out", apierr.Quote(want))
	}
	if d.Tenant != "" && d.Tenant != caller.Tenant {
		fault("tenant", apierr.InvalidValue, "must be %q, the tenant of the key, or be left out", caller.Tenant)
	}
	if d.Subject == "" {
		fault("subject", apierr.Required, "is required")
	} else if len(d.Subject) > maxSubjectLength || !auth.Printable(d.Subject) {
		fault("subject", apierr.InvalidValue, "must be 1 to %d bytes without control characters", maxSubjectLength)
	}
	if e.Version < 1 {
		fault("version", apierr.TooSmall, "must be 1 or more")
	}
	if err := auth.CheckActor(d.Actor); err != nil {
		fault("actor", apierr.InvalidValue, "%s", err)
	}
	if !auth.ValidRequestID(e.RequestID) {
		fault("requestId", apierr.InvalidFormat, "must be 1 to %d letters, digits or any of ._:-", auth.MaxRequestIDLength)
	}
	d.readData(&e)
	return e
}

func (d *draft) readData(e *entry) {
	if d.faulty("data") {
		return
	}
	if e.Data == nil {
		e.Data = wire.Object("{}")
	}
	data, err := wire.ParseOpaque(e.Data)
	if refusal, failed := errors.AsType[*apierr.Error](err); failed {
		d.problems.Nest(apierr.Path{"data"}, refusal.Details)
	}
	e.data, _ = data.(map[string]any)
}
