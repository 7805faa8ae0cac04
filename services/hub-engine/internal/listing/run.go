package listing

import (
	"context"
	"errors"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/pg"
)

// Rows is the placeholder, in a statement for Select, of the query's FROM and WHERE clauses.
const Rows = "FROM {rows}"

// Select runs a statement over the query's rows, and reads its columns into T's fields by position. Each ? of the
// statement, which must come before Rows, stands for the next of the values.
func Select[T any](ctx context.Context, q Query, statement string, values ...any) ([]T, error) {
	rows, _, err := selectWithin[T](ctx, q, math.MaxInt, statement, values...)
	return rows, err
}

var errBudgetSpent = errors.New("the rows have used up their bytes")

// selectWithin leaves out the rows that follow the one that spends the budget, and says whether there were any.
func selectWithin[T any](ctx context.Context, q Query, budget int, statement string, values ...any) (_ []T, cut bool, _ error) {
	statement = strings.Replace(statement, Rows, "FROM "+q.table+" WHERE "+q.where, 1)
	args := pgx.NamedArgs{}
	for i, value := range slices.Concat(values, q.args) {
		name := "p" + strconv.Itoa(i)
		args[name], statement = value, strings.Replace(statement, "?", "@"+name, 1)
	}
	arguments := []any{args}
	if q.delicate && !pg.InTx(ctx) { // Planned afresh. Inside a transaction, Snapshot sees to that.
		arguments = []any{pgx.QueryExecModeCacheDescribe, args}
	}
	rows, err := q.db.Query(ctx, statement, arguments...)
	if err != nil {
		return nil, false, err
	}
	// Every row is scanned into the same one and copied out, which costs a fraction of finding its fields each time.
	var row T
	var targets []any
	for _, field := range storedFields[T]() {
		targets = append(targets, reflect.ValueOf(&row).Elem().FieldByIndex(field.Index).Addr().Interface())
	}
	list := make([]T, 0, q.expected)
	_, err = pgx.ForEachRow(rows, targets, func() error {
		if budget <= 0 {
			return errBudgetSpent
		}
		for _, value := range rows.RawValues() {
			budget -= len(value)
		}
		list, row = append(list, row), *new(T)
		return nil
	})
	if errors.Is(err, errBudgetSpent) {
		return list, true, nil
	}
	return list, false, err
}

var fieldsByType sync.Map

// storedFields lists the fields of T that columns fill.
func storedFields[T any]() []reflect.StructField {
	fields, ok := fieldsByType.Load(reflect.TypeFor[T]())
	if !ok {
		fields = slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[T]()), func(field reflect.StructField) bool {
			return field.Anonymous || field.Tag.Get("db") == "-"
		})
		fieldsByType.Store(reflect.TypeFor[T](), fields)
	}
	return fields.([]reflect.StructField)
}

var wordBoundary = regexp.MustCompile(`([a-z])([A-Z])`)

// columnsOf names the columns that fill T's fields.
func columnsOf[T any]() string {
	var columns []string
	for _, field := range storedFields[T]() {
		columns = append(columns, strings.ToLower(wordBoundary.ReplaceAllString(field.Name, "${1}_${2}")))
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
