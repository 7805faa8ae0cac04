package chaos

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// soundHistory has a card that is created and moved, a batch of two, and a publish that overlaps the
// batch. On the way one attempt fails, one event comes twice, and one ends as a dead letter. The
// webhook discards the move, and a create that got no answer has left nothing.
func soundHistory() History {
	created, moved := Card{ID: "1", Title: "a", StageID: "todo"}, Card{ID: "1", Title: "a", StageID: "done"}
	h := History{
		Subscribers: []string{"agents"},
		Writes: []Write{
			{ID: "create", Action: Create, Subject: "card:1", Card: created, Sent: 1, Acked: 2},
			{ID: "move", Action: Move, Subject: "card:1", Card: moved, Sent: 3, Acked: 4},
			{ID: "first", Action: Publish, Subject: "chat", Sent: 5, Acked: 7},
			{ID: "second", Action: Publish, Subject: "chat", Sent: 5, Acked: 7},
			{ID: "rival", Action: Publish, Subject: "chat", Sent: 6, Acked: 8},
		},
		Cards:       []Card{moved},
		Transitions: []Transition{{"1"}, {"1"}},
		Changes:     []Change{{"create", "1", Create}, {"move", "1", Move}},
		Events: []Event{
			{"A", "create", "card:1"}, {"B", "move", "card:1"}, {"C", "rival", "chat"}, {"D", "first", "chat"}, {"E", "second", "chat"},
		},
		Receipts: []Receipt{
			{"agents", "A", false},
			{"agents", "C", true},
			{"agents", "A", true},
			{"agents", "B", true},
			{"agents", "A", true},
			{"agents", "D", false},
			{"agents", "E", true},
			{"webhook", "A", true},
			{"webhook", "B", false},
		},
		Webhooks:   []Webhook{{"A", "delivered", 1}, {"B", "discarded", 6}},
		Unanswered: []Write{{ID: "unsure", Action: Create, Card: Card{Title: "b", StageID: "todo"}, Sent: 9, Acked: 99}},
	}
	for _, e := range h.Events {
		h.Deliveries = append(h.Deliveries, Delivery{EventID: e.ID, Consumer: "agents", Status: "delivered", Attempts: 1})
	}
	h.Deliveries[3].Status, h.Deliveries[3].Attempts = "dead", 6
	return h
}

func swap[T any](rows []T, i, j int) { rows[i], rows[j] = rows[j], rows[i] }

func TestTheCheckerPassesASoundHistory(t *testing.T) {
	t.Parallel()
	var found Findings
	found.Check(soundHistory())
	assert.Zero(t, found)
}

// eachSpoiled checks that every way to spoil the sound history is found, and only as that kind of fault.
func eachSpoiled(t *testing.T, kind func(*Findings) *[]string, spoilers map[string]func(*History)) {
	for name, spoil := range spoilers {
		t.Run(name, func(t *testing.T) {
			h := soundHistory()
			spoil(&h)
			var found Findings
			found.Check(h)
			assert.NotEmpty(t, *kind(&found))
			assert.Error(t, (&Report{Findings: found}).Err())
			*kind(&found) = nil
			assert.Zero(t, found)
		})
	}
}

func TestTheCheckerFindsALoss(t *testing.T) {
	t.Parallel()
	eachSpoiled(t, func(f *Findings) *[]string { return &f.Lost }, map[string]func(*History){
		"of a card":                          func(h *History) { h.Cards = nil },
		"of a card's last write":             func(h *History) { h.Cards[0].StageID = "todo" },
		"of a transition":                    func(h *History) { h.Transitions = h.Transitions[:1] },
		"of a history entry":                 func(h *History) { h.Changes = h.Changes[:1] },
		"of a publish":                       func(h *History) { h.Events, h.Receipts = h.Events[:4], slices.Delete(h.Receipts, 6, 7) },
		"of a receipt":                       func(h *History) { h.Receipts = slices.Delete(h.Receipts, 6, 7) },
		"of an event that was only refused":  func(h *History) { h.Receipts[6].Accepted = false },
		"of everything for one subscriber":   func(h *History) { h.Subscribers = append(h.Subscribers, "loops") },
		"of a delivery's record":             func(h *History) { h.Deliveries = h.Deliveries[1:] },
		"of a dead letter":                   func(h *History) { h.Deliveries[3].Status = "delivered" },
		"of a dead letter's attempts":        func(h *History) { h.Deliveries[3].Attempts = 5 },
		"of an event after it was delivered": func(h *History) { h.Receipts = append(h.Receipts, Receipt{"agents", "F", true}) },
		"of a webhook":                       func(h *History) { h.Receipts[7].Accepted = false },
		"of a webhook's record":              func(h *History) { h.Webhooks = h.Webhooks[1:] },
		"of a webhook's attempts":            func(h *History) { h.Webhooks[1].Attempts = 5 },
		"of part of an unanswered create":    func(h *History) { h.Cards = append(h.Cards, Card{ID: "2", Title: "b", StageID: "todo"}) },
		"between the hub and the bus": func(h *History) {
			h.Events, h.Receipts = slices.Delete(h.Events, 1, 2), slices.Delete(h.Receipts, 3, 4)
		},
	})
}

func TestTheCheckerFindsASwap(t *testing.T) {
	t.Parallel()
	eachSpoiled(t, func(f *Findings) *[]string { return &f.OutOfOrder }, map[string]func(*History){
		"of two first receipts":       func(h *History) { swap(h.Receipts, 0, 3) },
		"past an event that failed":   func(h *History) { swap(h.Receipts, 2, 3) },
		"past a future dead letter":   func(h *History) { swap(h.Receipts, 5, 6) },
		"between the hub and the bus": func(h *History) { swap(h.Events, 0, 1); swap(h.Receipts, 0, 3) },
		"within a batch":              func(h *History) { swap(h.Events, 3, 4); swap(h.Receipts, 5, 6) },
		"of publishes made in turn":   func(h *History) { h.Writes[4].Sent, h.Writes[4].Acked = 8, 9 },
	})
}

func TestTheCheckerFindsADoubleEffect(t *testing.T) {
	t.Parallel()
	emit := func(h *History, e Event) {
		h.Events, h.Receipts = append(h.Events, e), append(h.Receipts, Receipt{"agents", e.ID, true}, Receipt{"webhook", e.ID, true})
		h.Webhooks = append(h.Webhooks, Webhook{EventID: e.ID, Status: "delivered", Attempts: 1})
		h.Deliveries = append(h.Deliveries, Delivery{EventID: e.ID, Consumer: "agents", Status: "delivered", Attempts: 1})
	}
	eachSpoiled(t, func(f *Findings) *[]string { return &f.Doubled }, map[string]func(*History){
		"in a second card":            func(h *History) { h.Cards = append(h.Cards, Card{ID: "2", Title: "a"}) },
		"in a second card's history":  func(h *History) { h.Changes = append(h.Changes, Change{"create", "2", Create}) },
		"in a second card's event":    func(h *History) { emit(h, Event{"F", "create", "card:2"}) },
		"in a second history entry":   func(h *History) { h.Changes = append(h.Changes, h.Changes[1]) },
		"in a second transition":      func(h *History) { h.Transitions = append(h.Transitions, Transition{"1"}) },
		"in a second event":           func(h *History) { emit(h, Event{"F", "move", "card:1"}) },
		"in a second delivery":        func(h *History) { h.Deliveries = append(h.Deliveries, h.Deliveries[0]) },
		"in a second webhook":         func(h *History) { h.Webhooks = append(h.Webhooks, h.Webhooks[0]) },
		"in a repeat answered as new": func(h *History) { h.Unreplayed = []string{"move"} },
	})
}
