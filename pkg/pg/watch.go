package pg

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	watchInterval = 200 * time.Millisecond
	// idleWatchTurns is how many turns pass between two pings while no query is running.
	idleWatchTurns = 50
)

var errSilent = errors.New("the database has stopped answering")

// Watch notices a database that goes silent without closing its connections, as a frozen host or a cut cable does.
// Queries have no deadline, since some rightly take minutes, so without it they would wait for TCP to give up. While
// the silence lasts they fail at once instead. It runs until ctx ends.
func (db *DB) Watch(ctx context.Context) {
	defer db.sockets.setSilent(false)
	config := db.pool.Config().ConnConfig.Config
	config.DialFunc = db.sockets.dial
	var conn *pgconn.PgConn
	defer func() {
		if conn != nil {
			_ = conn.Close(ctx)
		}
	}()

	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for turn, silent := 0, false; ; turn++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if use := db.pool.Stat(); use.AcquiredConns()+use.ConstructingConns() == 0 && !silent && turn%idleWatchTurns != 0 {
			continue
		}
		var err error
		asking, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		started := time.Now()
		if conn == nil || conn.IsClosed() {
			conn, err = pgconn.ConnectConfig(asking, &config)
		} else {
			err = conn.Ping(asking)
		}
		cancel()
		// A refusal is an answer, and the queries get theirs just as promptly.
		silent = err != nil && time.Since(started) >= config.ConnectTimeout
		db.sockets.setSilent(silent)
	}
}

// sockets is every connection that the pool has dialled and not closed.
type sockets struct {
	dial pgconn.DialFunc

	mu     sync.Mutex
	open   map[*socket]struct{}
	silent bool
}

type socket struct {
	net.Conn
	owner *sockets
}

func (s *sockets) dialTracked(ctx context.Context, network, address string) (net.Conn, error) {
	s.mu.Lock()
	silent := s.silent
	s.mu.Unlock()
	if silent {
		return nil, errSilent
	}
	conn, err := s.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	tracked := &socket{Conn: conn, owner: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[tracked] = struct{}{}
	return tracked, nil
}

func (s *sockets) setSilent(silent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.silent = silent; silent {
		for tracked := range s.open {
			_ = tracked.Conn.Close()
		}
	}
}

func (s *socket) Close() error {
	s.owner.mu.Lock()
	delete(s.owner.open, s)
	s.owner.mu.Unlock()
	return s.Conn.Close()
}
