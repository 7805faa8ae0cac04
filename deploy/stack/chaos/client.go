package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/idempotency"
)

const (
	// attemptTimeout is short, so that a frozen replica wakes up with requests that another has since served.
	attemptTimeout = 3 * time.Second
	retryPause     = 100 * time.Millisecond
)

var httpClient = &http.Client{Timeout: attemptTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// request is the same in every attempt, whichever of the replicas gets it.
type request struct {
	replicas     []*replica
	method, path string
	key, id      string
	keyed        bool // The id is also the Idempotency-Key.
	ifMatch      string
	body         any
	want         []int // The statuses that are an answer.
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// send retries until it has an answer. A status that is neither wanted nor a reason to retry is an error.
func (r *run) send(ctx context.Context, q request) (a answer, err error) {
	err = await(ctx, "an answer to "+q.id, func(ctx context.Context) (bool, error) {
		to, started := q.replicas[rand.IntN(len(q.replicas))], time.Now()
		var failure error
		if a, failure = q.attempt(ctx, to); failure == nil && slices.Contains(q.want, a.status) {
			return true, nil
		}
		r.failures.add(a.status, time.Since(started))
		r.log.Info("attempt failed", "requestId", q.id, "replica", to.name, "status", a.status, "error", failure)
		if failure == nil && !a.temporary() {
			return false, a.unexpected(q, to)
		}
		pause(ctx, retryPause)
		return false, nil
	})
	return a, err
}

func (q request) attempt(ctx context.Context, to *replica) (answer, error) {
	var body bytes.Buffer
	if q.body != nil {
		if err := json.NewEncoder(&body).Encode(q.body); err != nil {
			return answer{}, err
		}
	}
	call, err := http.NewRequestWithContext(ctx, q.method, to.front.URL+q.path, &body)
	if err != nil {
		return answer{}, err
	}
	call.Header.Set("Content-Type", "application/json")
	call.Header.Set(auth.HeaderEngineKey, q.key)
	call.Header.Set(auth.HeaderActor, "agent:chaos")
	call.Header.Set(auth.HeaderRequestID, q.id)
	if q.keyed {
		call.Header.Set(idempotency.Header, q.id)
	}
	if q.ifMatch != "" {
		call.Header.Set("If-Match", q.ifMatch)
	}
	response, err := httpClient.Do(call)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{status: response.StatusCode, header: response.Header, body: text}, err
}

func (a answer) unexpected(q request, from *replica) error {
	return fmt.Errorf("%s answered %s %s with %d: %s", from.name, q.method, q.path, a.status, a.body)
}

// temporary includes a 500, which fails the run in the end but should not cut it short.
func (a answer) temporary() bool {
	var refusal struct{ Code string }
	return a.status == http.StatusServiceUnavailable || a.status == http.StatusInternalServerError ||
		json.Unmarshal(a.body, &refusal) == nil && refusal.Code == apierr.CodeIdempotencyInProgress
}

// failures tallies the attempts that had to be made again.
type failures struct {
	mu       sync.Mutex
	byStatus map[int]int // 0 is no answer at all.
	slowest  time.Duration
}

func (f *failures) add(status int, took time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byStatus[status]++
	f.slowest = max(f.slowest, took)
}

func (f *failures) count(status int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.byStatus[status]
}

// takeSlowest is the longest failed attempt since the last call.
func (f *failures) takeSlowest() (slowest time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	slowest, f.slowest = f.slowest, 0
	return slowest
}
