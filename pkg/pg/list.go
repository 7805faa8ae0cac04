package pg

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
)

// List is a statement that was joined from constant fragments, as a list with optional filters needs.
type List struct {
	SQL  string
	Args pgx.NamedArgs
	// Prepared keeps its plan. Leave it off if one plan would not suit all arguments.
	Prepared bool
	// Budget, if set, ends the list with the row that brings it to that many bytes.
	Budget   int
	Expected int // About how many rows there will be.
}

// Select is Read for a list with no options.
func Select[T any](ctx context.Context, db *DB, sql string, args pgx.NamedArgs) ([]T, error) {
	rows, _, err := Read[T](ctx, db, List{SQL: sql, Args: args})
	return rows, err
}

var errBudgetSpent = errors.New("the rows have used up their bytes")

// Read runs a list and reads its columns into T's Fields, by position. It also says whether the budget cut it short.
func Read[T any](ctx context.Context, db *DB, list List) (_ []T, cut bool, _ error) {
	arguments := []any{list.Args}
	if !list.Prepared && !InTx(ctx) { // A pipeline has one mode for all its statements.
		arguments = []any{pgx.QueryExecModeCacheDescribe, list.Args}
	}
	rows, err := db.Query(ctx, list.SQL, arguments...)
	if err != nil {
		return nil, false, err
	}
	// Every row is scanned into the same one and copied out, which costs a fraction of finding its fields each time.
	var row T
	var targets []any
	for _, field := range Fields[T]() {
		targets = append(targets, reflect.ValueOf(&row).Elem().FieldByIndex(field.Index).Addr().Interface())
	}
	all, spent := make([]T, 0, list.Expected), 0
	_, err = pgx.ForEachRow(rows, targets, func() error {
		if list.Budget > 0 && spent >= list.Budget {
			return errBudgetSpent
		}
		for _, value := range rows.RawValues() {
			spent += len(value)
		}
		all, row = append(all, row), *new(T)
		return nil
	})
	if errors.Is(err, errBudgetSpent) {
		return all, true, nil
	}
	return all, false, err
}

var fieldsByType sync.Map

// Fields lists the fields of T that columns fill: all but those tagged `db:"-"`, with embedded structs flattened.
func Fields[T any]() []reflect.StructField {
	fields, ok := fieldsByType.Load(reflect.TypeFor[T]())
	if !ok {
		fields = slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[T]()), func(field reflect.StructField) bool {
			return field.Anonymous || field.Tag.Get("db") == "-"
		})
		fieldsByType.Store(reflect.TypeFor[T](), fields)
	}
	return fields.([]reflect.StructField)
}
