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
)

// Publish sends the stream to the tenant's /events, and returns when all of it has been accepted.
func (s *Stream) Publish(ctx context.Context, tenant rest.Client) error {
	group, ctx := errgroup.WithContext(ctx)
	started := time.Since(s.epoch)
	for publisher := range s.shape.Publishers {
		group.Go(func() error { return s.publish(ctx, tenant, publisher, started) })
	}
	return group.Wait()
}

func (s *Stream) publish(ctx context.Context, tenant rest.Client, publisher int, started time.Duration) error {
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
		sent := s.awaitTurn(first, started)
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
		if err := s.post(ctx, conn, body); err != nil {
			return err
		}
		s.accepted.Add(int64(end - first))
	}
	return nil
}

// awaitTurn returns the time from which an event's latency counts. If every publisher was busy when
// the event was due, it counts from then, or a server that stalls would look fast.
func (s *Stream) awaitTurn(n int, started time.Duration) time.Duration {
	if s.shape.Rate > 0 {
		due := started + time.Duration(n)*time.Second/time.Duration(s.shape.Rate)
		early := due - time.Since(s.epoch)
		if early <= 0 {
			return due
		}
		time.Sleep(early)
	}
	return time.Since(s.epoch)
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

// Conn is one kept-alive connection, for one goroutine.
type Conn struct {
	base     string
	client   fasthttp.HostClient
	request  fasthttp.Request
	response fasthttp.Response
}

// Dial returns a connection that sends the client's credential. It connects on first use.
func Dial(to rest.Client) *Conn {
	c := &Conn{base: to.URL}
	c.request.SetRequestURI(to.URL)
	c.client.Addr = string(c.request.URI().Host())
	c.client.MaxIdemponentCallAttempts = 1
	c.client.ReadTimeout = time.Minute
	c.request.Header.SetContentType("application/json")
	c.request.Header.Set(to.Header, to.Key)
	return c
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
