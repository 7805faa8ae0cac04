package journal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/members"
	"github.com/nicetry/engines/services/hub-engine/internal/rowid"
)

// Tx is one write in progress, and the record of what it has changed.
type Tx struct {
	*Settings
	TenantID uuid.UUID
	Actor    *string // Nil if the request named none.
	Now      time.Time
	// Inserts takes the plain INSERTs that nothing else in the write depends on. They are sent together at its end.
	Inserts *db.Queries

	journal *Journal
	inserts *pg.Inserts
	woken   []uuid.UUID // The subscriptions that have a new delivery.
	caller  *auth.Caller
	serial  int
	entries []entry
	err     error
}

// Row is anything with a history. What it marshals to is what the history records.
type Row interface {
	// Version identifies the row, and says when it last changed.
	Version() (id uuid.UUID, updatedAt time.Time)
}

// OnBehalfOf makes what follows the doing of the context's caller.
func (w *Tx) OnBehalfOf(ctx context.Context) {
	if w.caller, w.Actor = auth.From(ctx), nil; w.caller.Actor != "" {
		w.Actor = &w.caller.Actor
	}
}

// NewID is the id of a row created at w.Now.
func (w *Tx) NewID() uuid.UUID {
	w.serial++
	return rowid.New(w.Now, w.serial)
}

// After moves w.Now past the last change of a row that the write has locked, and returns it. So a row's history is
// in its true order, however the replicas' clocks differ and however long the lock took.
func (w *Tx) After(row Row) time.Time {
	if _, updatedAt := row.Version(); !w.Now.After(updatedAt) {
		w.Now = updatedAt.UTC().Add(time.Microsecond)
	}
	return w.Now
}

// Saved records that a row is now as after, which must be stamped with w.After. before is nil for a new row. It
// reports whether anything changed: if not, it records nothing, and the row should be left alone.
func Saved[R Row](w *Tx, entity Entity, before *R, after R) bool {
	if before == nil {
		return w.record(entry{entity: entity, Deed: Deed{Action: "create", Verb: "created"}}, nil, after)
	}
	return w.Did(Updated, entity, *before, after)
}

// Deed is a kind of change, as history and events name it.
type Deed struct {
	Action string
	Verb   string
	Move   *Move
}

// Updated is the ordinary change.
var Updated = Deed{Action: "update", Verb: "updated"}

// Move is what a card's move adds to its event.
type Move struct {
	FromStageID uuid.UUID `json:"fromStageId"`
	ToStageID   uuid.UUID `json:"toStageId"`
	PipelineID  uuid.UUID `json:"pipelineId"`
}

// Did is Saved for a change with a name of its own.
func (w *Tx) Did(deed Deed, entity Entity, before, after Row) bool {
	return w.record(entry{entity: entity, Deed: deed}, before, after)
}

// Deleted records a row's end, with its last values.
func (w *Tx) Deleted(entity Entity, row Row) {
	w.After(row)
	w.record(entry{entity: entity, Deed: Deed{Action: "delete", Verb: "deleted"}}, row, nil)
}

// chunk is how many rows of a cascade are in memory at once.
const chunk = 100

// Each calls do with each of the rows that have these ids, however many and large they are. The write must have
// locked them.
func Each[R any](
	ctx context.Context, w *Tx, ids []uuid.UUID, read func(ctx context.Context, ids []uuid.UUID, tenantID uuid.UUID) ([]R, error), do func(R) error,
) error {
	for some := range slices.Chunk(ids, chunk) {
		rows, err := read(ctx, some, w.TenantID)
		for i := 0; i < len(rows) && err == nil; i++ {
			err = do(rows[i])
		}
		if err == nil {
			err = w.flush(ctx) // The next read sends it.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type entry struct {
	Deed
	entity       Entity
	id, entityID uuid.UUID
	at           time.Time
	diff         []byte
	caller       *auth.Caller
}

func (w *Tx) record(e entry, before, after Row) bool {
	var sides [2][]members.Member
	for i, row := range []Row{before, after} {
		if row != nil {
			var err error
			sides[i], err = members.Of(row)
			w.err = errors.Join(w.err, err)
			e.entityID, _ = row.Version()
		}
	}
	changed := diff(sides[0], sides[1])
	if len(changed) == 0 {
		return false
	}
	e.id, e.at, e.diff, e.caller = w.NewID(), w.Now, members.Object(changed), w.caller
	w.entries = append(w.entries, e)
	return true
}

// stamps are left out of a diff, because its entry says the same.
var stamps = []string{"id", "created_at", "updated_at", "created_by", "updated_by"}

// diff compares two versions of a row, which have the same fields in the same order. A missing one is all nulls.
func diff(before, after []members.Member) []members.Member {
	changed := make([]members.Member, 0, max(len(before), len(after)))
	for i := range cap(changed) {
		name, from, to := "", "null", "null"
		if before != nil {
			name, from = before[i].Name, before[i].JSON
		}
		if after != nil {
			name, to = after[i].Name, after[i].JSON
		}
		if from != to && !slices.Contains(stamps, name) {
			changed = append(changed, members.Member{Name: name, JSON: `{"from":` + from + `,"to":` + to + `}`})
		}
	}
	return changed
}
