package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/busclient"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/outbox/internal/db"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/sender"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/pkg/worker"
)

const (
	// leaseTime outlasts one publish. The lease only saves work: every batch is the start of the queue and the bus
	// ignores an id that it has, so two replicas that overlap neither reorder nor repeat anything.
	leaseTime = busclient.Timeout + 2*time.Second
	// gatherTime lets a busy queue fill a batch, which costs both engines far less for each event.
	gatherTime = 5 * time.Millisecond
	// probeInterval is how often the bus is asked whether it is back, while any queue is backing off.
	probeInterval = 15 * time.Second
)

// batch is the start of a tenant's queue, and the link to send it with. It is empty if there is nothing to send now.
type batch struct {
	link   db.LeaseRow
	events []db.NextEventsRow
}

// record notes the result of a publish, in the transaction that fetches the next batch.
type record func(ctx context.Context) error

func (o *Outbox) drain(ctx context.Context, tenantID uuid.UUID) error {
	next, err := o.advance(ctx, tenantID, nil, true)
	for err == nil && len(next.events) > 0 {
		// A shutdown lets the publish in flight finish, and records it.
		working := context.WithoutCancel(ctx)
		result := o.publish(working, tenantID, next)
		if count := len(next.events); count > 1 && count < event.MaxBatch {
			worker.Pause(ctx, gatherTime)
		}
		next, err = o.advance(working, tenantID, result, ctx.Err() == nil)
	}
	return err
}

// advance records the last result, gives the lease up, and takes it again with the next batch if there is one.
// All of it is under the link's row lock, so a replica that a new event has woken either finds the lease free, or
// held by one that will look at the queue again.
func (o *Outbox) advance(ctx context.Context, tenantID uuid.UUID, result record, more bool) (batch, error) {
	return pg.Transact(ctx, o.engine.DB, func(ctx context.Context) (next batch, err error) {
		err = errors.Join(o.queries.LockLink(ctx, tenantID), o.queries.Release(ctx, tenantID, o.replica))
		if err == nil && result != nil {
			err = result(ctx)
		}
		if err != nil || !more {
			return next, err
		}
		now := o.engine.Now()
		if next.link, err = o.queries.Lease(ctx, o.replica, now.Add(leaseTime), tenantID, now); err != nil {
			return next, pg.OrMissing(err, nil)
		}
		next.events, err = o.queries.NextEvents(pg.Last(ctx), tenantID, event.MaxBatch)
		return next, err
	})
}

func (o *Outbox) publish(ctx context.Context, tenantID uuid.UUID, b batch) record {
	err := o.send(ctx, b)
	if err == nil {
		positions := make([]int64, len(b.events))
		for i, sent := range b.events {
			positions[i] = sent.Position
		}
		return func(ctx context.Context) error { return o.queries.Acknowledge(ctx, tenantID, positions) }
	}

	answer := answerOf(err)
	if answer.Status == http.StatusRequestEntityTooLarge && len(b.events) > 1 {
		b.events = b.events[:len(b.events)/2]
		return o.publish(ctx, tenantID, b)
	}
	o.engine.Log.WarnContext(ctx, "publishing to the bus failed", "tenant", b.link.Slug, "error", err)
	if refusals := refusedIn(b, answer); len(refusals) > 0 {
		return func(ctx context.Context) (err error) {
			for position, refusal := range refusals {
				err = errors.Join(err, o.queries.Park(ctx, sender.Storable(fmt.Sprintf("%.1000s", refusal)), tenantID, position))
			}
			return err
		}
	}

	now := o.engine.Now()
	failure := db.RecordFailureParams{TenantID: tenantID, Fingerprint: b.link.Fingerprint, Cause: sender.Storable(fmt.Sprintf("%.1000s", err))}
	failure.Outage = answer.Code == "" || answer.Status >= http.StatusInternalServerError
	if rejectsKey(answer) {
		failure.PausedAt = &now
	} else {
		failure.NextAttemptAt = new(now.Add(o.config.Schedule.Wait(int(b.link.Failures)+1, answer.RetryAfter)))
	}
	return func(ctx context.Context) error { return o.queries.RecordFailure(ctx, failure) }
}

func (o *Outbox) send(ctx context.Context, b batch) error {
	key, err := o.engine.Keyring.Open(b.link.SealedKey)
	if err != nil {
		return fmt.Errorf("opening the bus key: %w", err)
	}
	envelopes := make([]event.Envelope, len(b.events))
	for i, queued := range b.events {
		if err := wire.Unmarshal([]byte(queued.Envelope), &envelopes[i]); err != nil {
			return fmt.Errorf("reading a queued event: %w", err)
		}
	}
	_, err = o.client(b.link.Slug, string(key)).Publish(ctx, envelopes...)
	return err
}

// refusedIn gives the reason for each position that the bus itself named in a 400, or found too large alone.
func refusedIn(b batch, answer *busclient.Error) map[int64]string {
	refusals := map[int64]string{}
	if answer.Code == apierr.CodePayloadTooLarge {
		refusals[b.events[0].Position] = answer.Message
	}
	if answer.Status == http.StatusBadRequest {
		for _, detail := range answer.Details {
			if i := detail.Index; i != nil && *i >= 0 && *i < len(b.events) {
				refusals[b.events[*i].Position] = detail.Message
			}
		}
	}
	return refusals
}

// probe ends the backoffs once the bus answers again, so that a long outage is not followed by hours of waiting. A wait
// that the bus itself called for, as with a 429, runs its course.
func (o *Outbox) probe(ctx context.Context) error {
	now := o.engine.Now()
	if now.Sub(o.probedAt).Abs() < probeInterval {
		return nil
	}
	o.probedAt = now
	link, err := o.queries.AnyBackingOff(ctx, now)
	if err != nil {
		return pg.OrMissing(err, nil)
	}
	key, err := o.engine.Keyring.Open(link.SealedKey)
	if err != nil {
		return fmt.Errorf("opening a bus key: %w", err)
	}
	if _, err := o.client(link.Slug, string(key)).Whoami(ctx); err != nil && !rejectsKey(answerOf(err)) {
		return nil
	}
	return o.queries.EndBackoffs(ctx)
}

// answerOf is the answer behind a failed call, or an empty one if none came.
func answerOf(err error) *busclient.Error {
	answer, _ := errors.AsType[*busclient.Error](err)
	return cmp.Or(answer, &busclient.Error{})
}

// rejectsKey is true only of the bus's own word. A proxy's 403 says nothing about the key.
func rejectsKey(answer *busclient.Error) bool {
	return answer.Code != "" && (answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden)
}
