package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// readCalls is enough for Postgres to switch a prepared statement to its generic plan.
const readCalls = 11

// read is a GET worth timing.
type read struct {
	label string // The path, unless that is too long to print.
	path  string
	admin bool // An admin's route, which MCP does not reach.
}

// settle gives the tables the statistics and visibility maps that autovacuum would have given them,
// had the rows arrived over weeks.
func (running *server) settle(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, running.databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "VACUUM ANALYZE")
	return err
}

// timeReads prints the median and the slowest call of each read, and judges the worst median.
func (s *session) timeReads(ctx context.Context, running *server, reads []read, limitMS float64) error {
	s.printf("  %-58s %5s  %15s  %15s\n", "ms, median and slowest of "+strconv.Itoa(readCalls), "rows", "REST", "MCP")
	var worst time.Duration
	var worstLabel string
	for _, r := range reads {
		var body []byte
		ways := []func() error{func() error {
			client := running.tenant
			if r.admin {
				client = running.Admin
			}
			response, err := client.Send(ctx, http.MethodGet, r.path, nil)
			body = response.Body
			return err
		}}
		if !r.admin {
			ways = append(ways, func() error {
				_, err := running.tenant.SendOverMCP(ctx, http.MethodGet, r.path, nil)
				return err
			})
		}
		var columns []byte
		for _, call := range ways {
			times, err := timeCalls(call)
			if err != nil {
				return err
			}
			median := percentile(times, 50)
			if median > worst {
				worst, worstLabel = median, r.label
			}
			columns = fmt.Appendf(columns, "  %7.1f %7.1f", milliseconds(median), milliseconds(slices.Max(times)))
		}
		s.printf("  %-58s %5s%s\n", r.label, countRows(body), columns)
	}
	s.under("worst median ("+worstLabel+")", milliseconds(worst), limitMS, "ms")
	return nil
}

func timeCalls(call func() error) ([]time.Duration, error) {
	times := make([]time.Duration, readCalls)
	for i := range times {
		started := time.Now()
		if err := call(); err != nil {
			return nil, err
		}
		times[i] = time.Since(started)
	}
	return times, nil
}

// countRows is the length of a list, and empty for any other answer.
func countRows(body []byte) string {
	var rows []json.RawMessage
	if json.Unmarshal(body, &rows) != nil {
		return ""
	}
	return strconv.Itoa(len(rows))
}

// expand fills in the names in braces, and keeps each template as the label.
func expand(templates []string, values *strings.Replacer) (reads []read) {
	for _, template := range templates {
		reads = append(reads, read{label: template, path: values.Replace(template)})
	}
	return reads
}
