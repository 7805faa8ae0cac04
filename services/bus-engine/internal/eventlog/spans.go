package eventlog

import (
	"context"

	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// spanSize is how many events share one summary of their times. See the table event_spans.
const spanSize = 1024

// noteStored closes spans in the background once there may be enough new events for one.
func (w *writer) noteStored(events int) {
	if w.unspanned.Add(int64(events)) >= spanSize {
		w.unspanned.Store(0)
		go w.closeSpans()
	}
}

// closeSpans ignores a failure, which only leaves searches by time more to read until the next call.
func (w *writer) closeSpans() {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	for err := error(nil); err == nil; {
		_, err = w.store.CloseSpan(ctx, db.CloseSpanParams{TenantID: w.tenantID, Size: spanSize})
	}
}
