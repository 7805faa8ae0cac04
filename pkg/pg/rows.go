package pg

import (
	"cmp"

	"github.com/jackc/pgx/v5"
)

// pipelinedRows ends its pipeline when its rows end, and reports the errors that follow them, such as the commit's.
type pipelinedRows struct {
	pgx.Rows
	results pgx.BatchResults
	err     error
}

func (r *pipelinedRows) Next() bool {
	if r.Rows.Next() {
		return true
	}
	r.Close()
	return false
}

func (r *pipelinedRows) Close() {
	if r.results != nil {
		r.Rows.Close()
		r.err, r.results = r.results.Close(), nil
	}
}

func (r *pipelinedRows) Err() error { return cmp.Or(r.Rows.Err(), r.err) }

// firstRow is a pgx.Row over the result of a pipelined query.
type firstRow struct {
	rows pgx.Rows
	err  error
}

func (r firstRow) Scan(into ...any) error {
	if r.err != nil {
		return r.err
	}
	if !r.rows.Next() {
		return cmp.Or(r.rows.Err(), pgx.ErrNoRows)
	}
	err := r.rows.Scan(into...)
	r.rows.Close()
	return cmp.Or(err, r.rows.Err())
}
