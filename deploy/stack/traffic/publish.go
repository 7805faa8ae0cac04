package traffic

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/auth"
)

// Publish sends the stream to the tenant's /events, and returns when all of it has been accepted.
func (s *Stream) Publish(ctx context.Context, tenant rest.Client) error {
	group, ctx := errgroup.WithContext(ctx)
	started := time.Now()
	for publisher := range s.shape.Publishers {
		group.Go(func() error { return s.publish(ctx, tenant, publisher, started) })
	}
	return group.Wait()
}

func (s *Stream) publish(ctx context.Context, tenant rest.Client, publisher int, started time.Time) error {
	conn := Dial(tenant)
	defer conn.Close()
	var body []byte
	for !s.stopped.Load() {
		end := int(s.claimed.Add(int64(s.shape.Batch)))
		first := end - s.shape.Batch
		if s.shape.Events > 0 {
			end = min(end, s.shape.Events)
		}
		if first >= end {
			break
		}
		sent := AwaitTurn(started, first, s.shape.Rate).Sub(s.epoch)
		body = body[:0]
		if s.shape.Batch > 1 {
			body = append(body, '[')
		}
		for n := first; n < end; n++ {
			if n > first {
				body = append(body, ',')
			}
			body = s.appendEvent(body, Slot{N: n, Publisher: publisher, Publishers: s.shape.Publishers}, sent)
		}
		if s.shape.Batch > 1 {
			body = append(body, ']')
		}
		if clients := s.shape.Clients; len(clients) > 0 {
			conn.Use(clients[first/s.shape.Batch%len(clients)])
		}
		if err := s.post(ctx, conn, body); err != nil {
			return err
		}
		s.accepted.Add(int64(end - first))
	}
	return nil
}

// AwaitTurn sleeps until the nth request of a load with that rate is due, and returns the time from
// which its latency counts. If the sender was busy when it was due, it counts from then, or a server
// that stalls would look fast. With a rate of 0 every request is due now.
func AwaitTurn(started time.Time, n, rate int) time.Time {
	if rate > 0 {
		due := started.Add(time.Duration(n) * time.Second / time.Duration(rate))
		early := time.Until(due)
		if early <= 0 {
			return due
		}
		time.Sleep(early)
	}
	return time.Now()
}

func (s *Stream) post(ctx context.Context, conn *Conn, body []byte) error {
	for ctx.Err() == nil {
		_, err := conn.Do(http.MethodPost, "/events", body, http.StatusAccepted)
		refusal, answered := errors.AsType[*StatusError](err)
		if err == nil || !s.shape.Retry || answered && refusal.Status < http.StatusInternalServerError {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return context.Cause(ctx)
}

// Conn is one kept-alive connection to each server it calls, for one goroutine.
type Conn struct {
	base     string
	client   fasthttp.Client
	request  fasthttp.Request
	response fasthttp.Response
}

// Dial returns a connection that sends the client's credential. It connects on first use.
func Dial(to rest.Client) *Conn {
	c := new(Conn)
	c.client.MaxIdemponentCallAttempts = 1
	c.client.ReadTimeout = time.Minute
	c.request.Header.SetContentType("application/json")
	c.Use(to)
	return c
}

// Use sends the next requests to another tenant or server.
func (c *Conn) Use(to rest.Client) {
	c.base = to.URL
	c.request.Header.Set(to.Header, to.Key)
	if to.Actor != "" {
		c.request.Header.Set(auth.HeaderActor, to.Actor)
	}
}

// StatusError is an answer with a status other than the one wanted.
type StatusError struct {
	Request string
	Status  int
	Body    string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d: %.1000s", e.Request, e.Status, e.Body)
}

// Do makes a request and returns the answer's body, which is valid until the next call.
func (c *Conn) Do(method, path string, body []byte, wantStatus int) ([]byte, error) {
	c.request.Header.SetMethod(method)
	c.request.SetRequestURI(c.base + path)
	c.request.SetBodyRaw(body)
	if err := c.client.Do(&c.request, &c.response); err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	if status := c.response.StatusCode(); status != wantStatus {
		return nil, &StatusError{Request: method + " " + path, Status: status, Body: string(c.response.Body())}
	}
	return c.response.Body(), nil
}

// Close drops the connection.
func (c *Conn) Close() { c.client.CloseIdleConnections() }
