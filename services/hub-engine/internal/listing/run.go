package listing

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/pg"
)

// Rows is the placeholder, in a statement for Select, of the query's FROM and WHERE clauses.
const Rows = "FROM {rows}"

// Select runs a statement over the query's rows, and reads its columns into T's fields by position. Each ? of the
// statement, which must come before Rows, stands for the next of the values.
func Select[T any](ctx context.Context, q Query, statement string, values ...any) ([]T, error) {
	rows := q.rows()
	q.budget = 0
	found, _, err := read[T](ctx, q, clause{strings.Replace(statement, Rows, rows.sql, 1), slices.Concat(values, rows.args)})
	return found, err
}

// read leaves out the rows that follow the one that spends the query's budget, and says whether there were any.
func read[T any](ctx context.Context, q Query, whole clause) (_ []T, cut bool, _ error) {
	statement, args := whole.sql, pgx.NamedArgs{}
	for i, value := range whole.args {
		name := "p" + strconv.Itoa(i)
		args[name], statement = value, strings.Replace(statement, "?", "@"+name, 1)
	}
	// Inside a transaction it is Snapshot that has a delicate query planned afresh.
	return pg.Read[T](ctx, q.db, pg.List{SQL: statement, Args: args, Prepared: !q.delicate, Budget: q.budget, Expected: q.expected})
}

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

// columnsOf names the columns that fill T's fields.
func columnsOf[T any]() string {
	var columns []string
	for _, field := range pg.Fields[T]() {
		columns = append(columns, strings.ToLower(wordBoundary.ReplaceAllString(field.Name, "${1}_${2}")))
	}
	return strings.Join(columns, ", ")
}

// Snapshot runs several reads that all see the database at one instant.
func Snapshot[T any](ctx context.Context, db *pg.DB, reads func(ctx context.Context) (T, error)) (T, error) {
	return pg.Transact(ctx, db, func(ctx context.Context) (none T, err error) {
		for _, setting := range []string{
			"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY", "SET LOCAL plan_cache_mode = force_custom_plan",
		} {
			if _, err := db.Exec(ctx, setting); err != nil {
				return none, err
			}
		}
		return reads(ctx)
	})
}
