// Package audit records who changed the bus's configuration. An entry commits with the change it describes.
package audit

import (
	"cmp"
	"context"
	"math"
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

// List returns a page of entries, newest first.
func List(ctx context.Context, store *db.Store, filter Filter, request page.Request) (page.Page[Entry], error) {
	return page.List(request, filter, func(e Entry) int64 { return e.ID }, func(before *int64, limit int) ([]Entry, error) {
		sql := `SELECT id, at, action, tenant, target, actor, credential, request_id, convert_to(detail, 'UTF8') FROM audit_log
			WHERE id < @before AND @action IN ('', action) AND @actor IN ('', actor)`
		if filter.Tenant != "" {
			sql += " AND tenant = @tenant"
		}
		return pg.Select[Entry](ctx, store.DB, sql+" ORDER BY id DESC LIMIT @limit",
			pgx.NamedArgs{"before": cmp.Or(before, new(int64(math.MaxInt64))), "tenant": filter.Tenant, "action": filter.Action, "actor": filter.Actor, "limit": limit})
	})
}
