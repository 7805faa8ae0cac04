// Package event is what both sides of the bus agree on: the envelope, the patterns that select types, and the
// headers and signature of a delivery.
package event

import (
	"time"

	"github.com/nicetry/engines/pkg/wire"
)

// MaxBatch is the most events that one publish may carry.
const MaxBatch = 100

// The headers of a delivery, besides X-Request-Id and X-Actor.
const (
	HeaderBusEventID = "X-Bus-Event-Id"
	HeaderEventID    = "X-Event-Id"
	HeaderTimestamp  = "X-Event-Timestamp"
	HeaderAttempt    = "X-Bus-Delivery-Attempt"
	HeaderSignature  = "X-Bus-Signature"
)

// Envelope is an event. A publisher must set Type and Subject, and the bus fills in the rest.
type Envelope struct {
	ID        string      `json:"id,omitzero" required:"true" doc:"A ULID, unique in the tenant. Consumers deduplicate by it."`
	Tenant    string      `json:"tenant,omitzero" required:"true"`
	Type      string      `json:"type" doc:"<engine>.<entity>.<verb>"`
	Version   int32       `json:"version,omitzero" required:"true" doc:"The version of the type's schema."`
	Time      time.Time   `json:"time,omitzero" required:"true" doc:"When it happened at the source."`
	Source    string      `json:"source,omitzero" required:"true" doc:"The engine that published it."`
	Subject   string      `json:"subject" doc:"The entity it is about. Events of one subject are delivered in order."`
	Actor     string      `json:"actor,omitzero" required:"true"`
	RequestID string      `json:"requestId,omitzero" required:"true"`
	Data      wire.Object `json:"data,omitzero" required:"true"`
	Replay    bool        `json:"replay,omitzero" doc:"Present in a delivery that a replay caused."`
}
