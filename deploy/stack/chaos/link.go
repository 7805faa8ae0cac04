package chaos

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

type linkState int

const (
	passing linkState = iota
	severed           // Connections are closed, new ones too.
	silent            // Connections stay open, and nothing passes.
	oneWay            // Requests pass and answers do not, so work is done that its sender never hears of.
)

// link is a TCP proxy on loopback that can fail as a network does. With several servers it is also
// their load balancer.
type link struct {
	name     string
	listener net.Listener
	servers  []string

	mu      sync.Mutex
	changed *sync.Cond
	state   linkState
	lag     time.Duration
	open    map[net.Conn]struct{}
}

func newLink(name string, servers ...string) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &link{name: name, listener: listener, servers: servers, open: map[net.Conn]struct{}{}}
	l.changed = sync.NewCond(&l.mu)
	go func() {
		for {
			client, err := listener.Accept()
			if err == nil {
				go l.forward(client)
			} else if errors.Is(err, net.ErrClosed) {
				return
			}
		}
	}()
	return l, nil
}

func (l *link) address() string { return l.listener.Addr().String() }

func (l *link) url() string { return "http://" + l.address() }

func (l *link) set(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == severed {
		for conn := range l.open {
			_ = conn.Close()
		}
	}
	l.changed.Broadcast()
}

// setLag delays whatever passes by a random time up to most.
func (l *link) setLag(most time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lag = most
}

func (l *link) close() {
	_ = l.listener.Close()
	l.set(severed)
}

func (l *link) forward(client net.Conn) {
	defer l.drop(client)
	if !l.admit(client) {
		return
	}
	for _, i := range rand.Perm(len(l.servers)) {
		server, err := net.Dial("tcp", l.servers[i])
		if err != nil {
			continue
		}
		if l.admit(server) {
			go l.pipe(client, server, true)
			l.pipe(server, client, false)
		}
		l.drop(server)
		return
	}
}

func (l *link) admit(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[conn] = struct{}{}
	return l.state != severed
}

func (l *link) drop(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, conn)
	_ = conn.Close()
}

// pipe holds back the end of a connection as it does its bytes.
func (l *link) pipe(to, from net.Conn, answers bool) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		count, err := from.Read(buffer)
		l.mu.Lock()
		for l.state == silent || l.state == oneWay && answers {
			l.changed.Wait()
		}
		lag := l.lag
		l.mu.Unlock()
		time.Sleep(rand.N(lag + 1))
		if _, writeErr := to.Write(buffer[:count]); err != nil || writeErr != nil {
			return
		}
	}
}
