package pg

import (
	"context"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// mostRows bounds one statement. Each takes a power of two, so an INSERT has only a few forms to prepare.
const mostRows = 32

// Inserts collects single-row INSERTs, and sends those of one statement together: Postgres then opens the table and
// its indexes once for many rows. It implements sqlc's DBTX, for statements that end with their one VALUES list.
type Inserts struct {
	*DB
	pending []pendingInsert
}

type pendingInsert struct {
	sql  string
	rows int
	args []any
}

// Exec holds the row back until Flush.
func (b *Inserts) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	at := slices.IndexFunc(b.pending, func(p pendingInsert) bool { return p.sql == sql })
	if at < 0 {
		at, b.pending = len(b.pending), append(b.pending, pendingInsert{sql: sql})
	}
	b.pending[at].rows++
	b.pending[at].args = append(b.pending[at].args, args...)
	return pgconn.CommandTag{}, nil
}

// Flush runs the statements in the order in which each was first used, and the rows of each in their own order.
func (b *Inserts) Flush(ctx context.Context) error {
	for _, insert := range b.pending {
		width := len(insert.args) / insert.rows
		for args := insert.args; len(args) > 0; {
			rows := min(1<<(bits.Len(uint(len(args)/width))-1), mostRows)
			if _, err := b.DB.Exec(ctx, widened(insert.sql, rows, width), args[:rows*width]...); err != nil {
				return err
			}
			args = args[rows*width:]
		}
	}
	b.pending = nil
	return nil
}

type widening struct {
	sql  string
	rows int
}

var (
	widenings sync.Map
	parameter = regexp.MustCompile(`\$\d+`)
)

// widened repeats the statement's VALUES list, with further parameters each time.
func widened(sql string, rows, width int) string {
	if text, ok := widenings.Load(widening{sql, rows}); ok {
		return text.(string)
	}
	head, values, _ := strings.Cut(sql, "VALUES")
	lists := make([]string, rows)
	for row := range lists {
		lists[row] = parameter.ReplaceAllStringFunc(values, func(name string) string {
			number, _ := strconv.Atoi(name[1:])
			return "$" + strconv.Itoa(row*width+number)
		})
	}
	text := head + "VALUES" + strings.Join(lists, ",")
	widenings.Store(widening{sql, rows}, text)
	return text
}
