// Package db is the bus's schema and queries. The files that end in .sql.go are generated from queries/ by sqlc.
package db

import (
	"embed"
	"time"

	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
)

//go:embed migrations
var files embed.FS

// Migrations creates and upgrades the schema.
var Migrations = pg.Migrations{Name: "schema", Files: files}

// Sealed is every column of the schema that holds sealed values.
var Sealed = []secret.Column{
	{Table: "subscriptions", Name: "secret"},
	{Table: "subscriptions", Name: "previous_secret"},
	{Table: "signing_keys", Name: "private_key"},
}

// PlannerSettings make every query walk an index in its order. The queue grows from nothing to millions of rows
// between two ANALYZEs, and a plan that scanned or sorted it, cached while it was small, would stall delivery. Index
// scans also mark the entries of deleted rows, which bitmap scans would visit again and again. With so little left to
// choose, planning a statement once is enough. They cannot keep min() or max() from reading every row, so an end of an
// index is always asked for with ORDER BY and LIMIT 1.
var PlannerSettings = map[string]string{"enable_seqscan": "off", "enable_bitmapscan": "off", "enable_sort": "off", "plan_cache_mode": "force_generic_plan"}

// The bounds that an open-ended range of times is given. Every time that the API accepts lies between them.
var (
	Dawn = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	Dusk = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
)

// Store is what every part of the bus works with: the queries, transactions, the keyring and the clock.
type Store struct {
	*Queries
	DB      *pg.DB
	Keyring *secret.Keyring
	Now     func() time.Time
}
