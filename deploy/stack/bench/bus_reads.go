package bench

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nicetry/engines/pkg/page"
)

// busReads has every filter, with values that match nearly everything, little and nothing.
var busReads = []string{
	"/events",
	"/events?limit=500",
	"/events?order=asc",
	"/events?cursor={next}",
	"/events?type=hub.card.moved",
	"/events?type=" + rareType,
	"/events?type=hub.card.deleted",
	"/events?type=hub.card.*",
	"/events?type=hub.company.*",
	"/events?type=*.*.completed",
	"/events?type=billing.*",
	"/events?subject={busy}",
	"/events?subject={quiet}",
	"/events?subject=card:none",
	"/events?source=hub",
	"/events?source=whatsapp",
	"/events?source=billing",
	"/events?since={early}",
	"/events?since={late}",
	"/events?since={late}&order=asc",
	"/events?since={future}",
	"/events?until={early}",
	"/events?until={late}",
	"/events?since={middle}&until={middle+1h}",
	"/events?since={early}&until={middle}",
	"/events?type=" + rareType + "&subject={busy}",
	"/events?type=hub.card.*&until={early}",
	"/events?type=hub.company.*&since={middle}",
	"/events?source=whatsapp&since={middle}&until={middle+1h}",
	"/events/{event}",
	"/deliveries",
	"/deliveries?order=asc",
	"/deliveries?status=delivered",
	"/deliveries?status=pending",
	"/deliveries?status=retrying",
	"/deliveries?status=delivering",
	"/deliveries?status=dead",
	"/deliveries?consumer=" + mainConsumer,
	"/deliveries?consumer=paused",
	"/deliveries?consumer=failing",
	"/deliveries?consumer=" + mainConsumer + "&status=dead",
	"/deliveries?consumer=paused&status=delivered",
	"/deliveries?eventId={event}",
	"/deliveries?subject={busy}",
	"/deliveries?subject={quiet}",
	"/deliveries?type=hub.card.moved",
	"/deliveries?type=" + rareType,
	"/deliveries?type=hub.card.deleted",
	"/deliveries?type=hub.card.moved&consumer=paused",
	"/deliveries?type=hub.card.moved&status=dead",
	"/deliveries/{delivery}",
	"/deliveries/summary",
	"/deliveries/summary?consumer=" + mainConsumer,
}

func (s *session) reads(ctx context.Context, h *history) error {
	if err := h.settle(ctx); err != nil {
		return err
	}
	values, err := h.placeholders(ctx)
	if err != nil {
		return err
	}
	all := append(expand(busReads, values), read{label: "/metrics", path: "/metrics", admin: true})
	return s.timeReads(ctx, h.server, all, 50)
}

// placeholders finds values for the names in braces.
func (h *history) placeholders(ctx context.Context) (*strings.Replacer, error) {
	firstPage, err := h.tenant.Send(ctx, http.MethodGet, "/events", nil)
	if err != nil {
		return nil, err
	}
	var oldest []struct{ ID, EventID string }
	if err := h.tenant.Get(ctx, "/deliveries?order=asc&limit=1", &oldest); err != nil {
		return nil, err
	}
	if len(oldest) == 0 {
		return nil, errors.New("the bus lists no delivery")
	}
	instant := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	return strings.NewReplacer(
		"{next}", url.QueryEscape(firstPage.Header.Get(page.NextCursorHeader)),
		"{event}", oldest[0].EventID,
		"{delivery}", oldest[0].ID,
		"{busy}", h.stream.Subject(0),
		"{quiet}", h.stream.Subject(200*publishers),
		"{early}", instant(h.at(0.05)),
		"{middle}", instant(h.at(0.5)),
		"{middle+1h}", instant(h.at(0.5).Add(time.Hour)),
		"{late}", instant(h.at(0.999)),
		"{future}", instant(h.at(2)),
	), nil
}
