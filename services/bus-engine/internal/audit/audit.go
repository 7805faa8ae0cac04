// Package audit records who changed the bus's configuration. An entry commits with the change it describes, or
// before a change that commits in chunks.
package audit

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// Change is one write. Detail is encoded as a JSON object, and must hold no credential.
type Change struct {
	Action string
	Tenant string // Empty for what belongs to no tenant.
	Target string
	Detail any
}

// Record adds the change to the log under the context's caller. Call it in the change's transaction.
func Record(ctx context.Context, store *db.Store, change Change) error {
	if change.Detail == nil {
		change.Detail = struct{}{}
	}
	detail, err := wire.Marshal(change.Detail)
	if err != nil {
		return err
	}
	caller, credential := auth.From(ctx), "admin"
	if caller.Engine != "" {
		credential = "engine:" + caller.Engine
	} else if caller.Tenant != "" {
		credential = "tenant"
	}
	return store.RecordAudit(ctx, db.RecordAuditParams{
		At: store.Now(), Action: change.Action, Tenant: change.Tenant, Target: change.Target,
		Actor: caller.Author(), Credential: credential, RequestID: caller.RequestID, Detail: string(detail),
	})
}

// Entry is a recorded change.
type Entry struct {
	ID         int64       `json:"id"`
	At         time.Time   `json:"at"`
	Action     string      `json:"action" doc:"<thing>.<verb>, such as subscription.updated."`
	Tenant     *string     `json:"tenant"`
	Target     string      `json:"target"`
	Actor      string      `json:"actor"`
	Credential string      `json:"credential" doc:"The kind of key that was used: admin, tenant or engine:<name>."`
	RequestID  string      `json:"requestId"`
	Detail     wire.Object `json:"detail"`
}

// Filter selects entries. An empty field selects all.
type Filter struct {
	Tenant string `query:"tenant"`
	Action string `query:"action"`
	Actor  string `query:"actor"`
}

// Log reads the entries.
type Log struct{ Store *db.Store }

// List returns a page of entries, newest first.
func (l Log) List(ctx context.Context, filter Filter, request page.Request) (page.Page[Entry], error) {
	return page.List(request, filter, func(e Entry) int64 { return e.ID }, func(before *int64, limit int) ([]Entry, error) {
		order, where, args := "id", []string{}, pgx.NamedArgs{"before": cmp.Or(before, new(int64(math.MaxInt64))), "limit": limit}
		for _, by := range [][2]string{{"tenant", filter.Tenant}, {"action", filter.Action}, {"actor", filter.Actor}} {
			if column, value := by[0], by[1]; value != "" {
				order, where, args[column] = "id + 0", append(where, column+" = @"+column), value
			}
		}
		return pg.Select[Entry](ctx, l.Store.DB, `SELECT id, at, action, tenant, target, actor, credential, request_id, detail
			FROM audit_log WHERE `+strings.Join(append(where, order+" < @before"), " AND ")+" ORDER BY "+order+" DESC LIMIT @limit", args)
	})
}
