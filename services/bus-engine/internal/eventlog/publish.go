package eventlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/oklog/ulid/v2"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/catalog"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// CodeUnknownType refuses a batch in which a type, or a version of one, is not in the catalog.
const CodeUnknownType = "unknown_type"

const maxSubjectLength = 512

// Receipt is the answer to a publish.
type Receipt struct {
	IDs        []string `json:"ids" doc:"In the order sent, repeats included."`
	Accepted   int      `json:"accepted"`
	Duplicates int      `json:"duplicates" doc:"Events whose id the tenant already had."`
}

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
func (l *Log) Publish(ctx context.Context, batch *Batch) (Receipt, error) {
	caller, now := auth.From(ctx), l.store.Now()
	entries := make([]entry, len(batch.drafts))
	receipt := Receipt{IDs: make([]string, len(entries))}
	for i := range batch.drafts {
		if d := &batch.drafts[i]; !d.unreadable {
			entries[i] = d.complete(caller, now)
			receipt.IDs[i] = entries[i].ID
		}
	}
	if err := l.checkCatalog(ctx, caller.TenantID, batch.drafts, entries); err != nil {
		return Receipt{}, err
	}
	if err := refusalOf(batch.drafts); err != nil {
		return Receipt{}, err
	}

	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.repeat })
	for i := range entries {
		var err error
		if entries[i].text, err = wire.Marshal(&entries[i].Envelope); err != nil {
			return Receipt{}, err
		}
	}
	accepted, err := l.writerOf(caller.TenantID).append(ctx, entries)
	if err != nil {
		return Receipt{}, err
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
		d.problems.Add(apierr.Path{field}, code, format, args...)
	}

	var id ulid.ULID
	var err error
	if d.ID == nil {
		id = ulid.MustNew(ulid.Timestamp(now), rand.Reader)
	} else if id, err = ulid.ParseStrict(*d.ID); err != nil {
		fault("id", apierr.InvalidFormat, "must be a ULID: 26 characters such as 01J9ZK3Q8X5V2M7N4P6R8T0W1Y")
	}
	e.id, e.ID = uuid.UUID(id), id.String()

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
	if e.Data == nil {
		e.Data = wire.Object("{}")
	}
	data, err := wire.ParseOpaque(e.Data)
	if refusal, failed := errors.AsType[*apierr.Error](err); failed {
		d.problems.Nest(apierr.Path{"data"}, refusal.Details)
	}
	e.data, _ = data.(map[string]any)
}

// checkCatalog adds the catalog's objections to the drafts. Before it refuses an event it reads the catalog again,
// and it lets through one that was accepted earlier, so that an outbox can always repeat itself.
func (l *Log) checkCatalog(ctx context.Context, tenantID uuid.UUID, drafts []draft, entries []entry) error {
	snapshot, err := l.catalog.Current(ctx)
	if err != nil {
		return err
	}
	objections := map[int]apierr.Problems{}
	var doubtful []uuid.UUID
	for i := range entries {
		if problems := object(snapshot, &entries[i]); len(problems) > 0 {
			objections[i], doubtful = problems, append(doubtful, entries[i].id)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}

	latest, err := l.catalog.Latest(ctx)
	if err != nil {
		return err
	}
	stored, err := l.store.FindEventIDs(ctx, db.FindEventIDsParams{TenantID: tenantID, Ids: doubtful})
	for i, problems := range objections {
		if latest != snapshot {
			problems = object(latest, &entries[i])
		}
		if entries[i].repeat = slices.Contains(stored, entries[i].id); len(problems) > 0 && !entries[i].repeat {
			drafts[i].problems = append(drafts[i].problems, problems...)
			if problems[0].Code == CodeUnknownType {
				drafts[i].refusal = CodeUnknownType
			}
		}
	}
	return err
}

// object returns what the catalog has against an event, as far as the event could be read.
func object(snapshot *catalog.Snapshot, e *entry) (problems apierr.Problems) {
	if e.Type == "" {
		return nil
	}
	switch versions := snapshot.Versions(e.Type); {
	case len(versions) == 0:
		problems.Add(apierr.Path{"type"}, CodeUnknownType, "%s is not in the catalog; GET /event-types lists it", apierr.Quote(e.Type))
	case e.Version < 1 || e.data == nil:
	case versions[e.Version] == nil:
		problems.Add(apierr.Path{"version"}, CodeUnknownType, "%d of %s is not in the catalog, which has %v",
			e.Version, e.Type, slices.Sorted(maps.Keys(versions)))
	default:
		versions[e.Version].Check(e.data, &problems)
	}
	return problems
}

func refusalOf(drafts []draft) error {
	var all apierr.Problems
	code := apierr.CodeValidation
	for i := range drafts {
		for _, detail := range drafts[i].problems {
			detail.Index = new(i)
			all = append(all, detail)
		}
		if code != apierr.CodeInvalidJSON {
			code = cmp.Or(drafts[i].refusal, code)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all.As(code)
}
