package chaos

import (
	"math"
	"slices"
	"sync"
)

// History is all that the checker knows of one tenant: what its clients and subscribers saw during
// the run, and what the APIs showed at the end. Times are ticks of one counter.
type History struct {
	Subscribers []string  // Each takes every event.
	Writes      []Write   // In the order they were acknowledged, and a batch in its own order.
	Receipts    []Receipt // In the order they came.
	// Unreplayed names the requests that were sent again after their answer, and treated as new.
	Unreplayed []string
	// Unanswered is the creates that had no key and got no answer, so may have taken effect or not.
	Unanswered []Write

	Cards       []Card
	Transitions []Transition
	Changes     []Change
	Events      []Event // In the order the bus committed them.
	Deliveries  []Delivery
	Webhooks    []Webhook
}

// Action is what a write does. Those on cards are named as in the hub's history.
type Action string

// The writes that clients make.
const (
	Publish Action = "publish"
	Create  Action = "create"
	Update  Action = "update"
	Move    Action = "move"
)

// Write is an acknowledged write. Its ID is the request id of its history entry and of its event.
type Write struct {
	ID          string
	Action      Action
	Subject     string
	Card        Card `json:",omitzero"` // As the write should have left it.
	Sent, Acked int  // Its first attempt, and its answer. The events of a batch share them.
}

// Receipt is a well-signed delivery that reached a subscriber, which then accepted or failed it.
type Receipt struct {
	Subscriber, EventID string
	Accepted            bool
}

// Card is a row of the hub's /cards.
type Card struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	StageID string `json:"stage_id"`
}

// Transition is a row of the hub's /cards/stage-transitions.
type Transition struct {
	CardID string `json:"card_id"`
}

// Change is a row of the hub's /changes.
type Change struct {
	RequestID string `json:"request_id"`
	CardID    string `json:"entity_id"`
	Action    Action `json:"action"`
}

// Event is a row of the bus's /events.
type Event struct {
	ID, RequestID, Subject string
}

// Delivery is a row of the bus's /deliveries.
type Delivery struct {
	EventID, Consumer, Status string
	Attempts                  int
}

// Webhook is a row of the hub's /subscriptions/{id}/deliveries.
type Webhook struct {
	EventID  string `json:"event_id"`
	Status   string `json:"status"`
	Attempts int    `json:"attempts"`
}

// recorder writes a History while the run goes on.
type recorder struct {
	mu       sync.Mutex
	history  History
	clock    int
	accepted map[[2]string]bool // By subscriber and write.
}

func (r *recorder) tick() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock++
	return r.clock
}

func (r *recorder) acknowledged(sent int, writes ...Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock++
	for _, write := range writes {
		write.Sent, write.Acked = sent, r.clock
		r.history.Writes = append(r.history.Writes, write)
	}
}

func (r *recorder) unanswered(sent int, write Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	write.Sent, write.Acked = sent, math.MaxInt
	r.history.Unanswered = append(r.history.Unanswered, write)
}

func (r *recorder) unreplayed(requestID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Unreplayed = append(r.history.Unreplayed, requestID)
}

func (r *recorder) received(receipt Receipt, writeID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Receipts = append(r.history.Receipts, receipt)
	if receipt.Accepted {
		r.accepted[[2]string{receipt.Subscriber, writeID}] = true
	}
}

// arrived reports whether every subscriber has accepted the write's event.
func (r *recorder) arrived(writeID string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.ContainsFunc(r.history.Subscribers, func(name string) bool { return !r.accepted[[2]string{name, writeID}] })
}

func (r *recorder) snapshot() History {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.history
}
