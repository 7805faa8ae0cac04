package bench

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/deploy/stack/traffic"
)

const connections = 32

// request sends the nth request of a load.
type request func(conn *traffic.Conn, n int) error

// hammer keeps every connection busy while more says so, and returns how many requests were answered.
func hammer(ctx context.Context, to rest.Client, more func(n int) bool, send request) (int, error) {
	group, ctx := errgroup.WithContext(ctx)
	var next, answered atomic.Int64
	for range connections {
		group.Go(func() error {
			conn := traffic.Dial(to)
			defer conn.Close()
			for ctx.Err() == nil {
				n := int(next.Add(1)) - 1
				if !more(n) {
					return nil
				}
				if err := send(conn, n); err != nil {
					return err
				}
				answered.Add(1)
			}
			return context.Cause(ctx)
		})
	}
	err := group.Wait()
	return int(answered.Load()), err
}

func times(count int) func(int) bool { return func(n int) bool { return n < count } }

func during(duration time.Duration) func(int) bool {
	end := time.Now().Add(duration)
	return func(int) bool { return time.Now().Before(end) }
}
