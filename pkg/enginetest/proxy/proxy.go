// Package proxy stands between an engine and a server on loopback, so that a test or a benchmark can cut, freeze or
// lengthen the way between them.
package proxy

import (
	"net"
	"net/url"
	"sync"
	"time"
)

// Proxy forwards TCP connections to one server.
type Proxy struct {
	// URL is the server's URL with the proxy's address.
	URL string

	listener net.Listener
	server   string
	delay    time.Duration

	mu   sync.Mutex
	down bool
	open map[net.Conn]struct{}

	requests, answers sync.RWMutex // Held while that direction is frozen.
}

// Start forwards to the host of the URL until Close. Bytes take the delay to pass, in each direction.
func Start(serverURL string, delay time.Duration) (*Proxy, error) {
	location, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	p := &Proxy{server: location.Host, delay: delay, open: map[net.Conn]struct{}{}}
	if p.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	location.Host = p.listener.Addr().String()
	p.URL = location.String()
	go func() {
		for {
			client, err := p.listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client)
		}
	}()
	return p, nil
}

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}

// Cut closes every connection, and each new one until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = true
	for conn := range p.open {
		_ = conn.Close()
	}
}

// Restore ends a Cut.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = false
}

// Freeze holds all bytes back, with the connections still open, until thaw is called.
func (p *Proxy) Freeze() (thaw func()) {
	p.requests.Lock()
	thawAnswers := p.FreezeAnswers()
	return sync.OnceFunc(func() {
		p.requests.Unlock()
		thawAnswers()
	})
}

// FreezeAnswers is Freeze for the server's bytes only. With a Cut before the thaw, work is done that the client never
// hears of.
func (p *Proxy) FreezeAnswers() (thaw func()) {
	p.answers.Lock()
	return sync.OnceFunc(p.answers.Unlock)
}

func (p *Proxy) forward(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.server)
	if err != nil {
		return
	}
	defer server.Close()

	p.mu.Lock()
	down := p.down
	p.open[client], p.open[server] = struct{}{}, struct{}{}
	p.mu.Unlock()
	if !down {
		go p.pipe(server, client, &p.requests)
		p.pipe(client, server, &p.answers)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, client)
	delete(p.open, server)
}

// pipe reads ahead of what it writes, so that a delay costs latency and not bandwidth.
func (p *Proxy) pipe(to, from net.Conn, frozen *sync.RWMutex) {
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	chunks := make(chan chunk, 256)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 64<<10); ; {
			count, err := from.Read(buffer)
			if err != nil {
				return
			}
			chunks <- chunk{bytes: append([]byte(nil), buffer[:count]...), due: time.Now().Add(p.delay)}
		}
	}()
	awaitThaw := func() {
		frozen.RLock()
		defer frozen.RUnlock()
	}
	defer to.Close()
	defer awaitThaw() // A frozen link does not pass on a close either.
	for next := range chunks {
		time.Sleep(time.Until(next.due))
		awaitThaw()
		if _, err := to.Write(next.bytes); err != nil {
			_ = from.Close()
		}
	}
}
