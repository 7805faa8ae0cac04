// Package sender makes one delivery attempt: a JSON POST to a receiver that may be slow, broken or hostile. The bus's
// deliveries and an engine's webhooks share it.
package sender

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// Timeout covers the whole exchange, from the dial to the last byte read.
	Timeout = 10 * time.Second
	// MaxExcerpt is how much of a failed response is kept.
	MaxExcerpt = 1024
	// maxDrain is how much of a response is read in order to reuse its connection.
	maxDrain = 64 << 10
)

// Dial opens the sender's connections, and is where an address check belongs.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Sender posts to receivers over kept-alive connections. It follows no redirect and uses no proxy.
type Sender struct {
	transport *http.Transport
	timeout   time.Duration
}

// New returns a sender whose attempts last at most timeout.
func New(dial Dial, timeout time.Duration) *Sender {
	return &Sender{timeout: timeout, transport: &http.Transport{
		DialContext:            dial,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        time.Minute,
		TLSHandshakeTimeout:    timeout,
		MaxResponseHeaderBytes: 64 << 10,
	}}
}

// Close drops the idle connections.
func (s *Sender) Close() { s.transport.CloseIdleConnections() }

// Result is how an attempt went. Its texts are safe to store.
type Result struct {
	Status     int    // 0 if no response came.
	Error      string // Empty only for a 2xx that came in time.
	Excerpt    string // The start of a failed response.
	RetryAfter time.Duration
	Duration   time.Duration
}

// Delivered reports whether the receiver took the body.
func (r Result) Delivered() bool { return r.Error == "" }

var jsonContent = []string{"application/json"}

// Post sends the body once. It takes over the header, whose names must be in canonical form.
func (s *Sender) Post(ctx context.Context, target *url.URL, header http.Header, body []byte) Result {
	started := time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()

	header["Content-Type"] = jsonContent
	if _, set := header["Idempotency-Key"]; !set {
		// An empty entry is not sent, and lets the transport redial when the receiver has closed an idle connection.
		header["Idempotency-Key"] = nil
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request := http.Request{
		Method: http.MethodPost, URL: target, Header: header, ContentLength: int64(len(body)), GetBody: open,
	}
	request.Body, _ = open()

	result, err := s.exchange(request.WithContext(ctx))
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		result.Error = fmt.Sprintf("no complete answer within %s", s.timeout)
	case err != nil:
		result.Error = Storable(fmt.Sprintf("%.500s", err))
	}
	result.Duration = time.Since(started)
	return result
}

func (s *Sender) exchange(request *http.Request) (Result, error) {
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return Result{}, err
	}
	defer response.Body.Close()

	result := Result{Status: response.StatusCode}
	if response.StatusCode == http.StatusSwitchingProtocols { // Its body is the raw connection, which no deadline ends.
		response.Body, response.ContentLength = http.NoBody, 0
	}
	if response.StatusCode/100 != 2 {
		excerpt, _ := io.ReadAll(io.LimitReader(response.Body, MaxExcerpt))
		result.Error = "the receiver answered " + strconv.Itoa(response.StatusCode)
		result.Excerpt = Storable(string(excerpt))
		result.RetryAfter = RetryAfter(response.Header.Get("Retry-After"))
	}
	if response.ContentLength != 0 {
		// The status has said all there is to say, so a body that breaks off or is too long changes nothing. But the
		// timeout covers it too.
		if _, err := io.CopyN(io.Discard, response.Body, maxDrain); result.Delivered() && errors.Is(err, context.DeadlineExceeded) {
			return result, err
		}
	}
	return result, nil
}

// RetryAfter reads that header, in seconds or as a date. Anything else is 0.
func RetryAfter(header string) time.Duration {
	// A number too large comes back as the largest one, which is still a request to wait.
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// Storable makes a stranger's bytes fit a Postgres text column.
func Storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
