package listing

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/page"
)

// Key is a row's place in an order: the text of its sort column, which is nil for null, and its id.
type Key struct {
	Value *string   `json:"v,omitzero"`
	ID    uuid.UUID `json:"i"`
}

// TimeText is a time as a Key's value.
func TimeText(at *time.Time) *string {
	if at == nil {
		return nil
	}
	return new(at.Format(time.RFC3339Nano))
}

// Order is a way to page through rows of type T, whose fields are named as the table's columns.
type Order[T any] struct {
	columns    string
	column     string // Empty for the order of creation.
	nullable   bool
	descending bool
	keyOf      func(T) Key
}

// ByCreation lists the oldest first.
func ByCreation[T any](idOf func(T) uuid.UUID) Order[T] {
	return By("", func(row T) Key { return Key{ID: idOf(row)} })
}

// By ascends on a column, with the id breaking ties.
func By[T any](column string, keyOf func(T) Key) Order[T] {
	return Order[T]{columns: columnsOf[T](), column: column, keyOf: keyOf}
}

// Descending is the opposite order.
func (o Order[T]) Descending() Order[T] {
	o.descending = true
	return o
}

// NullsLast is for a column that may be null. Those rows come last in either direction.
func (o Order[T]) NullsLast() Order[T] {
	o.nullable = true
	return o
}

// Page fetches one page of the query. The filter is all that made the query and chose the order.
func (o Order[T]) Page(ctx context.Context, q Query, request page.Request, filter any) (page.Page[T], error) {
	cut := false
	result, err := page.List(request, filter, o.keyOf, func(after *Key, limit int) (rows []T, err error) {
		rows, cut, err = o.fetchNullsLast(ctx, q, after, limit)
		return rows, err
	})
	if cut && err == nil && result.Next == "" {
		result.Next, err = page.Cursor(filter, o.keyOf(result.Items[len(result.Items)-1]))
	}
	return result, err
}

// fetchNullsLast reads the values and the nulls in turn, as two ranges of one index.
func (o Order[T]) fetchNullsLast(ctx context.Context, q Query, after *Key, limit int) (rows []T, cut bool, err error) {
	if !o.nullable {
		return o.fetch(ctx, q, after, limit)
	}
	if after == nil || after.Value != nil {
		if rows, cut, err = o.fetch(ctx, q.Where(o.column+" IS NOT NULL"), after, limit); err != nil || cut || len(rows) == limit {
			return rows, cut, err
		}
		after = nil
	}
	nulls, cut, err := o.fetch(ctx, q.Where(o.column+" IS NULL"), after, limit-len(rows))
	return append(rows, nulls...), cut, err
}

func (o Order[T]) fetch(ctx context.Context, q Query, after *Key, limit int) (_ []T, cut bool, _ error) {
	direction, follows := "", ">"
	if o.descending {
		direction, follows = " DESC", "<"
	}
	switch {
	case after == nil:
	case after.Value == nil:
		q = q.and("id "+follows+" ?", after.ID)
	default:
		q = q.and("("+o.column+", id) "+follows+" (?, ?)", *after.Value, after.ID)
	}
	order := "id" + direction
	if o.column != "" {
		order = o.column + direction + ", " + order
	}
	q.expected = limit
	// The limit is part of the text, because a prepared plan would have to guess it.
	order = " ORDER BY " + order + " LIMIT "
	if q.sieve.sql != "" {
		return o.sift(ctx, q, order, limit)
	}
	return read[T](ctx, q, clause{"SELECT " + o.columns + " " + q.rows().sql + order + strconv.Itoa(limit), q.where.args})
}

// InMemory pages through rows that are already in ascending order of their key.
func InMemory[T any](rows []T, request page.Request, filter any, keyOf func(T) string) (page.Page[T], error) {
	return page.List(request, filter, keyOf, func(after *string, limit int) ([]T, error) {
		if after != nil {
			rows = slices.DeleteFunc(slices.Clone(rows), func(row T) bool { return keyOf(row) <= *after })
		}
		return rows[:min(limit, len(rows))], nil
	})
}
