// Package listing builds the lists, whose optional filters one prepared statement could not serve well. A query is
// joined from constant fragments, always starts with the tenant, and takes a caller's values only as arguments.
package listing

import (
	"context"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/rowid"
)

// Query is a table and the conditions on its rows. It is a value: each method returns a narrower one.
type Query struct {
	db    *pg.DB
	table string
	where string
	args  []any
	// delicate is set once the best plan depends on the arguments.
	delicate bool
}

// From is the caller's tenant's rows in the table.
func From(ctx context.Context, db *pg.DB, table string) Query {
	return Query{db: db, table: table, where: "tenant_id = ?", args: []any{auth.From(ctx).TenantID}}
}

// Where adds a condition, in which each ? stands for the next value.
func (q Query) Where(condition string, values ...any) Query {
	q = q.and(condition, values...)
	q.delicate = true
	return q
}

func (q Query) and(condition string, values ...any) Query {
	q.where, q.args = q.where+" AND "+condition, slices.Concat(q.args, values)
	return q
}

// Equal compares a column with a filter's value, unless that is empty or a nil pointer.
func (q Query) Equal(column string, value any) Query {
	if reflect.ValueOf(value).IsZero() {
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
	return q.Where(column+" IN (SELECT id FROM "+other.table+" WHERE "+other.where+")", other.args...)
}

// Tagged keeps the rows that have all the tags.
func (q Query) Tagged(tags []string) Query {
	if tags = form.Distinct(tags); len(tags) == 0 {
		return q
	}
	return q.Where("tags <> '{}' AND tags @> ?", tags)
}

var likeSpecials = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// Search keeps the rows whose search column contains any of the texts that are not blank.
func (q Query) Search(texts ...string) Query {
	var conditions []string
	var patterns []any
	for _, text := range texts {
		if text = form.Fold(text); text != "" {
			conditions, patterns = append(conditions, "search LIKE ?"), append(patterns, "%"+likeSpecials.Replace(text)+"%")
		}
	}
	if len(conditions) == 0 {
		return q
	}
	return q.Where("("+strings.Join(conditions, " OR ")+")", patterns...)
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

// Rows is the placeholder, in a statement for Select, of the query's FROM and WHERE clauses.
const Rows = "FROM {rows}"

// Select runs a statement over the query's rows, and reads its columns into T's fields by position. Each ? of the
// statement, which must come before Rows, stands for the next of the values.
func Select[T any](ctx context.Context, q Query, statement string, values ...any) ([]T, error) {
	statement = strings.Replace(statement, Rows, "FROM "+q.table+" WHERE "+q.where, 1)
	args := pgx.NamedArgs{}
	for i, value := range slices.Concat(values, q.args) {
		name := "p" + strconv.Itoa(i)
		args[name], statement = value, strings.Replace(statement, "?", "@"+name, 1)
	}
	if q.delicate {
		return pg.Select[T](ctx, q.db, statement, args)
	}
	rows, err := q.db.Query(ctx, statement, args)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// Exists reports whether the query has any row.
func (q Query) Exists(ctx context.Context) (bool, error) {
	rows, err := Select[struct{ One int }](ctx, q, "SELECT 1 "+Rows+" LIMIT 1")
	return len(rows) > 0, err
}

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

// columnsOf names the columns that fill T's fields.
func columnsOf[T any]() string {
	var columns []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if !field.Anonymous && field.Tag.Get("db") != "-" {
			columns = append(columns, strings.ToLower(wordBoundary.ReplaceAllString(field.Name, "${1}_${2}")))
		}
	}
	return strings.Join(columns, ", ")
}

// Snapshot runs several reads that all see the database at one instant.
func Snapshot[T any](ctx context.Context, db *pg.DB, read func(ctx context.Context) (T, error)) (T, error) {
	return pg.Transact(ctx, db, func(ctx context.Context) (none T, err error) {
		for _, setting := range []string{
			"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY", "SET LOCAL plan_cache_mode = force_custom_plan",
		} {
			if _, err := db.Exec(ctx, setting); err != nil {
				return none, err
			}
		}
		return read(ctx)
	})
}
