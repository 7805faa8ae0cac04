package pg

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// NoRows reports whether a query for one row found none.
func NoRows(err error) bool { return errors.Is(err, pgx.ErrNoRows) }

// OrMissing replaces "no rows" with the error that says what is missing.
func OrMissing(err, missing error) error {
	if NoRows(err) {
		return missing
	}
	return err
}

// State is the error's SQLSTATE, or empty if it did not come from Postgres.
func State(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// Constraint is the name of the constraint that the error violated, or empty.
func Constraint(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.ConstraintName
	}
	return ""
}

// Deadlocked reports whether the transaction lost to a rival and may simply be run again.
func Deadlocked(err error) bool {
	state := State(err)
	return state == "40P01" || state == "40001"
}

// BadValue reports whether Postgres refused a value for what it is: NUL in text, or a number or time out of range.
func BadValue(err error) bool {
	switch State(err) {
	case "22021", "22P05", "22003", "22008":
		return true
	}
	return false
}

// Unavailable reports whether the database could not be reached or could not work just now, so that the same
// request may succeed later.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if state := State(err); state != "" {
		const connection, rollback, resources, intervention = "08", "40", "53", "57"
		const readOnly, idleTooLong = "25006", "25P03"
		for _, prefix := range []string{connection, rollback, resources, intervention, readOnly, idleTooLong} {
			if strings.HasPrefix(state, prefix) {
				return true
			}
		}
		return false
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, context.Canceled) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
