// Package listing builds the lists, whose optional filters one prepared statement could not serve well. A query is
// joined from constant fragments, always starts with the tenant, and takes a caller's values only as arguments.
package listing

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/rowid"
)

// pageBytes bounds the memory that a list of very large rows takes.
const pageBytes = 8 << 20

// Query is a table and the conditions on its rows. It is a value: each method returns a narrower one.
type Query struct {
	db    *pg.DB
	table string
	where string
	args  []any
	// delicate is set once the best plan depends on the arguments.
	delicate bool
	// budget is the bytes of a page, past which it ends early.
	budget   int
	expected int // Rows to make room for.
}

// From is the caller's tenant's rows in the table.
func From(ctx context.Context, db *pg.DB, table string) Query {
	return Query{db: db, table: table, where: "tenant_id = ?", args: []any{auth.From(ctx).TenantID}, budget: pageBytes}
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
	q.where, q.args = q.where+" AND "+condition, slices.Concat(q.args, values)
	return q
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

// Search keeps the rows whose search column contains every word of any one of the texts that are not blank.
func (q Query) Search(texts ...string) Query {
	var alternatives []string
	var patterns []any
	for _, text := range texts {
		words := strings.Fields(text)
		for i := range words {
			words[i] = form.Fold(words[i])
		}
		slices.SortStableFunc(words, func(a, b string) int { return len(b) - len(a) })
		var conditions []string
		for i, word := range words {
			switch {
			case len(word) > 2:
				conditions, patterns = append(conditions, "search LIKE ?"), append(patterns, "%"+likeSpecials.Replace(word)+"%")
			case i == 0 && len(word) == 2 && strings.Trim(word, form.Alphanumerics) == "":
				conditions, patterns = append(conditions, "search LIKE ANY (?)"), append(patterns, withEachThird(word))
			case word != "": // It has no trigram, so LIKE would only tempt the planner to read the whole index.
				conditions, patterns = append(conditions, "strpos(search, ?) > 0"), append(patterns, word)
			}
		}
		if len(conditions) > 0 {
			alternatives = append(alternatives, strings.Join(conditions, " AND "))
		}
	}
	if len(alternatives) == 0 {
		return q
	}
	return q.Where("("+strings.Join(alternatives, " OR ")+")", patterns...)
}

// withEachThird lets an index of trigrams find two characters, by trying all that can follow them.
func withEachThird(pair string) (patterns []string) {
	for _, third := range " " + form.Alphanumerics {
		patterns = append(patterns, "%"+pair+string(third)+"%")
	}
	return patterns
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
