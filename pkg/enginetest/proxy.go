package enginetest

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy stands between an engine and a server on loopback, so that a test can take the server away.
type Proxy struct {
	// URL is the server's URL with the proxy's address.
	URL string

	mu     sync.Mutex
	down   bool
	open   []net.Conn
	frozen sync.RWMutex
}

// NewProxy forwards to the host of the URL until the test ends.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	t.Helper()
	location, err := url.Parse(serverURL)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := location.Host
	location.Host = listener.Addr().String()

	p := &Proxy{URL: location.String()}
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client, server)
		}
	}()
	return p
}

// Cut closes every connection, and each new one until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.open {
		_ = conn.Close()
	}
	p.down, p.open = true, nil
}

// Restore ends a Cut.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = false
}

// Freeze holds all bytes back, with the connections still open, until thaw is called.
func (p *Proxy) Freeze() (thaw func()) {
	p.frozen.Lock()
	return sync.OnceFunc(p.frozen.Unlock)
}

func (p *Proxy) forward(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()

	p.mu.Lock()
	down := p.down
	p.open = append(p.open, client, server)
	p.mu.Unlock()
	if !down {
		go p.pipe(server, client)
		p.pipe(client, server)
	}
}

func (p *Proxy) pipe(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		count, err := from.Read(buffer)
		p.frozen.RLock()
		p.frozen.RUnlock() //nolint:staticcheck // passing through is all that the lock is for
		if _, writeErr := to.Write(buffer[:count]); err != nil || writeErr != nil {
			return
		}
	}
}
