package listing

import (
	"context"
	"strconv"

	"github.com/tidwall/gjson"
)

const (
	leastSample = 1000
	// fewestInSample is the matches below which a sample says nothing of how common they are.
	fewestInSample = 3
)

// sift fetches a page of a query with a sieve. Common matches are found soonest by walking the rows in order, and rare
// ones by reading them all from the sieve's index. The planner can only guess which it has, and a wrong guess walks the
// whole tenant. So every walk here has a length: a short one, then one that may fill the page, and then the index.
func (o Order[T]) sift(ctx context.Context, q Query, order string, limit int) (rows []T, cut bool, err error) {
	from, pageOf := "SELECT "+o.columns+" FROM (SELECT * ", order+strconv.Itoa(limit)
	walk := func(length int) (done bool) {
		statement := clause{from + "FROM " + q.table + " WHERE " + q.where.sql + order + strconv.Itoa(length) + ") walked WHERE true", q.where.args}
		rows, cut, err = read[T](ctx, q, statement.then(q.sieve.sql+pageOf, q.sieve.args...))
		return err != nil || cut || len(rows) == limit
	}
	sample := max(leastSample, 10*limit)
	if walk(sample) {
		return rows, cut, err
	}
	var length int
	if len(rows) >= fewestInSample {
		length = 2 * sample * limit / len(rows)
	} else { // The first rows may be unlike the rest, as after an import. A walk is worth a part of what the index would cost.
		if length, err = q.estimate(ctx); err != nil {
			return nil, false, err
		}
		length /= 2
	}
	if length > sample && walk(length) {
		return rows, cut, err
	}
	all := q.rows()
	return read[T](ctx, q, clause{from + all.sql + " OFFSET 0) matches" + pageOf, all.args})
}

// estimate is how many rows the planner expects the query to have.
func (q Query) estimate(ctx context.Context) (int, error) {
	plans, err := Select[struct{ JSON string }](ctx, q, "EXPLAIN (FORMAT JSON) SELECT FROM (SELECT "+Rows+" OFFSET 0) matches")
	if err != nil {
		return 0, err
	}
	return int(gjson.Get(plans[0].JSON, "0.Plan.Plan Rows").Int()), nil
}
