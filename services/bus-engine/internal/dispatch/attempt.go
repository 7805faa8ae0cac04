package dispatch

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/sender"
)

// maxUnsaved bounds what a crash can make the next owner repeat. Sending stops there until a flush succeeds.
const maxUnsaved = 2048

// outcome is an attempt that was made.
type outcome struct {
	sender.Result
	position, run int64
	subject       string
	attempt       int32
	startedAt     time.Time
	retryAt       time.Time // Zero if the delivery has ended, well or badly.
}

// mayStart checks the lease by the clock, because a process that was frozen may run this before its timers.
// The lock must be held.
func (o *owner) mayStart(now time.Time) bool {
	return o.settings.active && !o.stopping && o.trusted(now) && now.Before(o.sendUntil) && o.leased.Err() == nil &&
		len(o.window.outcomes) < maxUnsaved
}

// launch puts a goroutine to work on each ready lane, up to the subscription's concurrency. The lock must be held.
func (o *owner) launch() {
	for now := time.Now(); o.running < o.settings.concurrency && o.mayStart(now); o.running++ {
		l := o.window.start(now)
		if l == nil {
			return
		}
		first, current := l.jobs[0], o.settings
		o.attempts.Go(func() { o.work(l, first, current) })
	}
}

// work makes attempts for as long as a lane is ready.
func (o *owner) work(l *lane, next job, current settings) {
	for l != nil {
		result, err := o.attempt(l.subject, &next, &current)

		o.mu.Lock()
		if err != nil {
			o.window.abandon(l)
		} else {
			o.window.finish(l, result)
		}
		l = nil
		if now := time.Now(); o.running <= o.settings.concurrency && o.mayStart(now) {
			l = o.window.start(now)
		}
		if l != nil {
			next, current = l.jobs[0], o.settings
		} else {
			o.running--
		}
		if len(o.window.outcomes) == 1 || o.running == 0 || o.needsTurn() {
			o.turnDue.Wake()
		}
		o.mu.Unlock()
	}
}

// attempt returns an error if the attempt does not count, because it was not made or its lease ended under it.
func (o *owner) attempt(subject string, j *job, current *settings) (outcome, error) {
	if j.envelope == nil {
		release, err := o.load(j, current)
		defer release()
		if err != nil {
			return outcome{}, err
		}
	}
	body := j.envelope
	if j.run != 0 {
		body = slices.Concat(body[:len(body)-1], []byte(`,"replay":true}`))
	}

	result := outcome{position: j.position, run: j.run, subject: subject, attempt: j.attempts + 1, startedAt: o.store.Now()}
	id := []string{j.eventID.String()}
	result.Result = o.sender.Post(o.leased, current.inbound, http.Header{
		event.HeaderBusEventID: id,
		event.HeaderEventID:    id,
		event.HeaderTimestamp:  {j.eventTime.Format(time.RFC3339Nano)},
		event.HeaderAttempt:    {strconv.Itoa(int(result.attempt))},
		event.HeaderSignature:  {event.Sign(body, result.startedAt, current.secrets(result.startedAt)...)},
		auth.HeaderRequestID:   {j.requestID},
		auth.HeaderActor:       {"bus:" + event.Owner(j.eventType)},
		"User-Agent":           userAgent,
	}, body)
	if err := o.leased.Err(); err != nil {
		return outcome{}, err
	}

	current.metrics.duration.Observe(result.Duration.Seconds())
	switch {
	case result.Delivered():
		current.metrics.delivered.Inc()
	case o.schedule.Exhausted(int(result.attempt)):
		current.metrics.dead.Inc()
		o.log.Warn("dead letter", "tenant", current.tenant, "consumer", current.consumer, "eventId", id[0],
			"requestId", j.requestID, "error", result.Error)
	default:
		current.metrics.failed.Inc()
		result.retryAt = o.store.Now().Add(o.schedule.Wait(int(result.attempt), result.RetryAfter))
	}
	return result, nil
}

var userAgent = []string{"bus-engine"}
