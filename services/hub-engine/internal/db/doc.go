// Package db is the hub's schema and the queries that sqlc generates for it. documents.go has the shapes of its
// JSON columns. Domain types repeat a table's columns in order, so a row converts to one, and that to the
// arguments of a write, with no copying code.
package db

import (
	"embed"

	"github.com/nicetry/engines/pkg/pg"
)

//go:embed migrations
var files embed.FS

// Migrations is the hub's own series.
var Migrations = pg.Migrations{Name: "schema", Files: files}
