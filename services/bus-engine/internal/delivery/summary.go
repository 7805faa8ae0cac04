package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
	"github.com/nicetry/engines/services/bus-engine/internal/subscription"
)

// Summary counts deliveries by status.
type Summary struct {
	Pending         int64      `json:"pending"`
	Retrying        int64      `json:"retrying"`
	Delivering      int64      `json:"delivering"`
	Delivered       int64      `json:"delivered"`
	Dead            int64      `json:"dead"`
	OldestPendingAt *time.Time `json:"oldestPendingAt" doc:"When the oldest unfinished delivery was queued."`
}

func (s *Summary) add(b db.ListBacklogsRow) {
	s.Pending += b.Pending - (b.Sending - b.RetriesSending)
	s.Retrying += b.Retrying - b.RetriesSending
	s.Delivering += b.Sending
	s.Delivered += b.Delivered
	s.Dead += b.Dead
	if oldest := b.OldestQueuedAt; !oldest.IsZero() && (s.OldestPendingAt == nil || oldest.Before(*s.OldestPendingAt)) {
		s.OldestPendingAt = &oldest
	}
}

// Summarize counts the deliveries to one consumer or, if it is empty, all that the principal may see.
func (s *Service) Summarize(ctx context.Context, who auth.Principal, consumer string) (summary Summary, err error) {
	backlogs, err := s.backlogs(ctx, who, consumer)
	for _, backlog := range backlogs {
		summary.add(backlog)
	}
	return summary, err
}

func (s *Service) backlogs(ctx context.Context, who auth.Principal, consumer string) ([]db.ListBacklogsRow, error) {
	consumer = cmp.Or(consumer, who.Engine)
	if err := subscription.Permit(who, consumer); err != nil {
		return nil, err
	}
	all, err := s.Store.ListBacklogs(ctx, []uuid.UUID{who.TenantID})
	if err != nil || consumer == "" {
		return all, err
	}
	if i := slices.IndexFunc(all, func(b db.ListBacklogsRow) bool { return b.Consumer == consumer }); i >= 0 {
		return all[i : i+1], nil
	}
	// A mistyped name must not look like a consumer with no dead letters.
	_, err = s.Store.GetEngine(ctx, consumer)
	return nil, pg.OrMissing(err, subscription.MissingEngine(consumer))
}
