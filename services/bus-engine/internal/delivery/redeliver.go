package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/audit"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/dispatch"
	"github.com/nicetry/engines/services/bus-engine/internal/eventlog"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// Redeliver queues a dead delivery afresh, at its original place in its lane, or has an unfinished one's lane tried now.
func (s *Service) Redeliver(ctx context.Context, who auth.Principal, id ID) (Delivery, error) {
	one, err := s.searchFor(ctx, who, id)
	if err != nil {
		return Delivery{}, err
	}
	// The answer is read before the commit, so it shows the delivery as queued, however soon it is sent.
	return pg.Transact(ctx, s.Store.DB, func(ctx context.Context) (Delivery, error) {
		_, err := dispatch.Amend(ctx, s.Dispatcher, who.TenantID, id.Subscription, func(ctx context.Context, _ int64) ([]dispatch.Row, error) {
			found, err := s.find(ctx, one, id)
			if err != nil {
				return nil, err
			}
			return s.requeue(ctx, who, found)
		})
		if err != nil {
			return Delivery{}, pg.OrMissing(err, id.missing())
		}
		if err := audit.Record(ctx, s.Store, audit.Change{Action: "delivery.redelivered", Tenant: who.Tenant, Target: id.String()}); err != nil {
			return Delivery{}, err
		}
		return s.find(ctx, one, id)
	})
}

func (s *Service) requeue(ctx context.Context, who auth.Principal, d Delivery) (touched []dispatch.Row, err error) {
	switch d.Status {
	case Delivered:
		return nil, apierr.Conflict("the delivery has been delivered; to send its event again, replay it")
	case Delivering:
		return nil, apierr.Conflict("an attempt of the delivery is in flight")
	case Dead:
		revived, err := s.Store.ReviveDead(ctx, db.ReviveDeadParams{
			TenantID: who.TenantID, SubscriptionID: d.ID.Subscription, Positions: []int64{d.ID.Position}, Runs: []int64{d.ID.Run}, Now: s.Store.Now(),
		})
		if err == nil && len(revived) == 0 {
			err = apierr.Conflict("the event is already queued for %s, in another delivery", d.Consumer)
		}
		return []dispatch.Row{{Position: d.ID.Position, Subject: d.Subject}}, err
	default:
		woken, err := s.Store.WakeLane(ctx, db.WakeLaneParams{
			TenantID: who.TenantID, SubscriptionID: d.ID.Subscription, Position: d.ID.Position, Subject: d.Subject, Now: s.Store.Now(),
		})
		for _, row := range woken {
			touched = append(touched, dispatch.Row(row))
		}
		return touched, err
	}
}

// Redelivery selects the deliveries of a bulk redeliver.
type Redelivery struct {
	Consumer string        `json:"consumer" minLength:"1"`
	Statuses []Status      `json:"status,omitzero" enum:"dead,retrying" minItems:"1" maxItems:"2" doc:"[\"dead\"] unless given."`
	Since    *wire.Instant `json:"since,omitzero" doc:"The earliest createdAt, included."`
	Until    *wire.Instant `json:"until,omitzero" doc:"The latest createdAt, excluded."`
}

// Requeued is the answer to a bulk redeliver.
type Requeued struct {
	Requeued int `json:"requeued"`
}

// RedeliverAll works in chunks, oldest first. If it is interrupted, calling it again does the rest.
func (s *Service) RedeliverAll(ctx context.Context, who auth.Principal, request Redelivery) (result Requeued, err error) {
	since, until, err := eventlog.Window(request.Since, request.Until, "since", "until")
	if err != nil {
		return result, err
	}
	row, err := s.Subscriptions.Find(ctx, who, request.Consumer)
	if err != nil {
		return result, err
	}
	err = audit.Record(ctx, s.Store, audit.Change{Action: "subscription.redelivered", Tenant: who.Tenant, Target: row.Consumer, Detail: request})

	// The dead go first: they are the earlier ones of their lanes.
	var revived, woken int
	if err == nil && (request.Statuses == nil || slices.Contains(request.Statuses, Dead)) {
		revived, err = s.reviveAll(ctx, row, since, until)
	}
	if err == nil && slices.Contains(request.Statuses, Retrying) {
		woken, err = s.Dispatcher.WakeRetries(ctx, row.TenantID, row.ID, since, until)
	}
	return Requeued{Requeued: revived + woken}, pg.OrMissing(err, subscription.Missing(row.Consumer))
}

func (s *Service) reviveAll(ctx context.Context, row db.Subscription, since, until time.Time) (total int, err error) {
	chunk := db.ListDeadParams{TenantID: row.TenantID, SubscriptionID: row.ID, Since: since, Until: until, Most: dispatch.Chunk}
	for {
		dead, err := s.Store.ListDead(ctx, chunk)
		if err != nil || len(dead) == 0 {
			return total, err
		}
		revival := db.ReviveDeadParams{TenantID: row.TenantID, SubscriptionID: row.ID, Now: s.Store.Now()}
		for _, letter := range dead {
			revival.Positions, revival.Runs = append(revival.Positions, letter.Position), append(revival.Runs, letter.Run)
		}
		revived, err := dispatch.Amend(ctx, s.Dispatcher, row.TenantID, row.ID, func(ctx context.Context, _ int64) ([]db.ReviveDeadRow, error) {
			return s.Store.ReviveDead(ctx, revival)
		})
		if err != nil {
			return total, err
		}
		total, chunk.After = total+len(revived), dead[len(dead)-1].Position
	}
}
