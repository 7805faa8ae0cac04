// Package listing builds the lists, whose optional filters one prepared statement could not serve well. A query is
// joined from constant fragments, always starts with the tenant, and takes a caller's values only as arguments.
package listing

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/rowid"
)

// pageBytes bounds the memory that a list of very large rows takes.
const pageBytes = 8 << 20

// Query is a table and the conditions on its rows. It is a value: each method returns a narrower one.
type Query struct {
	db    *pg.DB
	table string
	where clause
	// sieve is the conditions whose indexes give no order. See Order.sift.
	sieve clause
	// delicate is set once the best plan depends on the arguments.
	delicate bool
	// budget is the bytes of a page, past which it ends early.
	budget   int
	expected int // Rows to make room for.
}

// clause is SQL in which each ? stands for the next of the args.
type clause struct {
	sql  string
	args []any
}

func (c clause) then(sql string, args ...any) clause {
	return clause{c.sql + sql, slices.Concat(c.args, args)}
}

// From is the caller's tenant's rows in the table.
func From(ctx context.Context, db *pg.DB, table string) Query {
	return Query{db: db, table: table, where: clause{"tenant_id = ?", []any{auth.From(ctx).TenantID}}, budget: pageBytes}
}

// OneOf is for a page that is one of several in an answer, and shares their bytes.
func (q Query) OneOf(pages int) Query {
	q.budget /= pages
	return q
}

// Where adds a condition, in which each ? stands for the next value.
func (q Query) Where(condition string, values ...any) Query {
	q = q.and(condition, values...)
	q.delicate = true
	return q
}

func (q Query) and(condition string, values ...any) Query {
	q.where = q.where.then(" AND "+condition, values...)
	return q
}

// Sift is Where for a condition that a GIN or GiST index serves.
func (q Query) Sift(condition string, values ...any) Query {
	q.sieve, q.delicate = q.sieve.then(" AND "+condition, values...), true
	return q
}

// rows is the query's FROM and WHERE.
func (q Query) rows() clause {
	return clause{"FROM " + q.table + " WHERE " + q.where.sql, q.where.args}.then(q.sieve.sql, q.sieve.args...)
}

// Equal compares a column with a filter's value, unless that is empty or a nil pointer.
func (q Query) Equal(column string, value any) Query {
	if value == nil || reflect.ValueOf(value).IsZero() {
		return q
	}
	return q.Where(column+" = ?", value)
}

// Among keeps the rows whose column is one of the ids, unless ids is nil.
func (q Query) Among(column string, ids []uuid.UUID) Query {
	switch {
	case ids == nil:
		return q
	case len(ids) == 1: // Only an equality lets an index give the order too.
		return q.Where(column+" = ?", ids[0])
	default:
		return q.Where(column+" = ANY (?)", ids)
	}
}

// Within keeps the rows whose column is the id of one of another query's rows.
func (q Query) Within(column string, other Query) Query {
	rows := other.rows()
	return q.Where(column+" IN (SELECT id "+rows.sql+")", rows.args...)
}

// Window is the half-open interval [since, until).
type Window struct {
	Since *wire.Instant `query:"since" doc:"Inclusive."`
	Until *wire.Instant `query:"until" doc:"Exclusive."`
}

// During keeps the rows whose column is in the window.
func (q Query) During(column string, window Window, zone *time.Location) Query {
	return q.within(column, window, func(at *wire.Instant) any { return at.In(zone) })
}

// CreatedDuring keeps the rows whose column is the id of something created in the window.
func (q Query) CreatedDuring(column string, window Window, zone *time.Location) Query {
	return q.within(column, window, func(at *wire.Instant) any { return rowid.First(at.In(zone)) })
}

func (q Query) within(column string, window Window, bound func(*wire.Instant) any) Query {
	if window.Since != nil {
		q = q.Where(column+" >= ?", bound(window.Since))
	}
	if window.Until != nil {
		q = q.Where(column+" < ?", bound(window.Until))
	}
	return q
}
