package traffic

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/event"
)

// signatureSample is how many events share one check of a signature, to keep the consumer cheap.
const signatureSample = 16

// Consumer receives deliveries on loopback and records them in their streams. It takes and ignores
// the events of a stream that it does not expect.
type Consumer struct {
	URL string

	server   fasthttp.Server
	streams  sync.Map // By id. A nil stream is one to refuse.
	secrets  sync.Map // By the path that a tenant's deliveries come to.
	hanging  atomic.Bool
	delay    atomic.Int64
	unserved atomic.Int64
	closed   chan struct{}
}

// Listen starts a consumer on a free port.
func Listen() (*Consumer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &Consumer{URL: "http://" + listener.Addr().String(), closed: make(chan struct{})}
	c.server.Handler = c.handle
	c.server.NoDefaultServerHeader, c.server.NoDefaultDate, c.server.NoDefaultContentType = true, true, true
	c.server.Logger = log.New(io.Discard, "", 0) // Senders that are killed break connections on purpose.
	go func() { _ = c.server.Serve(listener) }()
	return c, nil
}

// SetSecret sets the key that the tenant's deliveries must be signed with.
func (c *Consumer) SetSecret(slug, secret string) { c.secrets.Store("/"+slug+"/inbound", secret) }

func (c *Consumer) signed(exchange *fasthttp.RequestCtx) bool {
	secret, known := c.secrets.Load(string(exchange.Path()))
	signature := string(exchange.Request.Header.Peek(event.HeaderSignature))
	return known && event.Verify(signature, exchange.PostBody(), time.Now(), secret.(string)) == nil
}

// Expect makes the consumer record a stream's receipts, and returns the stream.
func (c *Consumer) Expect(stream *Stream) *Stream {
	c.streams.Store(stream.id, stream)
	return stream
}

// Hang makes the consumer read requests and never answer them.
func (c *Consumer) Hang() { c.hanging.Store(true) }

// Slow makes the consumer take that long over each answer.
func (c *Consumer) Slow(delay time.Duration) { c.delay.Store(int64(delay)) }

// Refuse makes the consumer answer 500 to a stream's events.
func (c *Consumer) Refuse(stream *Stream) { c.streams.Store(stream.id, nil) }

// Unserved is how many requests the consumer has refused or left unanswered.
func (c *Consumer) Unserved() int { return int(c.unserved.Load()) }

// Close stops the consumer, and answers the requests that it holds with 503.
func (c *Consumer) Close() {
	close(c.closed)
	// A sender may have dialled a connection that it never uses, which Shutdown would wait for.
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = c.server.ShutdownWithContext(ctx)
}

func (c *Consumer) handle(exchange *fasthttp.RequestCtx) {
	exchange.SetStatusCode(c.answer(exchange))
}

func (c *Consumer) answer(exchange *fasthttp.RequestCtx) int {
	if c.hanging.Load() {
		c.unserved.Add(1)
		<-c.closed
		return http.StatusServiceUnavailable
	}
	time.Sleep(time.Duration(c.delay.Load()))
	body := exchange.PostBody()
	m, ok := readMark(body)
	if !ok {
		return http.StatusBadRequest
	}
	entry, known := c.streams.Load(m.stream)
	if !known {
		return http.StatusNoContent
	}
	stream, expected := entry.(*Stream)
	if !expected {
		c.unserved.Add(1)
		return http.StatusInternalServerError
	}
	stream.receive(m, m.n%signatureSample == 0 && !c.signed(exchange))
	return http.StatusNoContent
}

// Subscribe registers the consumer on the bus under a name, subscribes it to the tenant's events of
// one pattern, and takes the secret. The client is the bus's admin.
func (c *Consumer) Subscribe(ctx context.Context, admin rest.Client, slug, name, pattern string) error {
	if err := admin.Register(ctx, name, rest.Registration{BaseURL: c.URL}); err != nil {
		return err
	}
	issued, err := admin.Provision(ctx, slug, rest.Plan{
		Engines:       []string{name},
		Subscriptions: []rest.Subscription{{Consumer: name, Types: []string{pattern}}},
	})
	c.SetSecret(slug, issued.Secrets[name])
	return err
}
