package chaos

import (
	"fmt"
	"slices"
	"strings"
)

// attemptsBeforeDeath is how often an engine must try a delivery before it may give it up.
const attemptsBeforeDeath = 6

// Findings describes each broken guarantee.
type Findings struct {
	Lost, OutOfOrder, Doubled []string
}

// Check finds what a history shows to be lost, out of order or done twice. It adds to the findings,
// and depends on nothing but the history.
func (f *Findings) Check(h History) {
	h.Writes = slices.Concat(h.Writes, tookEffect(h))
	f.checkEffects(h)
	f.checkCards(h)
	f.checkCommitOrder(h)
	for _, subscriber := range h.Subscribers {
		f.checkSubscriber(h, subscriber)
	}
	f.checkWebhook(h)
}

// tookEffect is the unanswered creates whose card exists. They are held to all that an acknowledged one is.
func tookEffect(h History) (writes []Write) {
	byTitle := groupBy(h.Cards, func(c Card) string { return c.Title })
	for _, w := range h.Unanswered {
		if cards := byTitle[w.Card.Title]; cards != nil {
			w.Card.ID, w.Subject = cards[0].ID, cardSubject+cards[0].ID
			writes = append(writes, w)
		}
	}
	return writes
}

func note(list *[]string, format string, args ...any) {
	*list = append(*list, fmt.Sprintf(format, args...))
}

// expect files a count that is too low as a loss, and one that is too high as a double effect.
func (f *Findings) expect(want, got int, what, of string) {
	if got < want {
		note(&f.Lost, "%s has %d %s instead of %d", of, got, what, want)
	} else if got > want {
		note(&f.Doubled, "%s has %d %s instead of %d", of, got, what, want)
	}
}

func groupBy[K comparable, T any](rows []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, row := range rows {
		groups[key(row)] = append(groups[key(row)], row)
	}
	return groups
}

// checkEffects wants one event for each write, one history entry for each write to the hub, and no others.
func (f *Findings) checkEffects(h History) {
	type cause struct{ requestID, subject string }
	events := groupBy(h.Events, func(e Event) cause { return cause{e.RequestID, e.Subject} })
	changes := groupBy(h.Changes, func(c Change) Change { return c })
	for _, w := range h.Writes {
		event, change := cause{w.ID, w.Subject}, Change{RequestID: w.ID, CardID: w.Card.ID, Action: w.Action}
		f.expect(1, len(events[event]), "events", "write "+w.ID)
		if w.Action != Publish {
			f.expect(1, len(changes[change]), "history entries", "write "+w.ID)
		}
		delete(events, event)
		delete(changes, change)
	}
	// Every request is accounted for, so whatever is left is a second effect of one, or a part of one that failed.
	for extra := range events {
		note(&f.Doubled, "request %s has an event on %s that no answer accounts for", extra.requestID, extra.subject)
	}
	for extra := range changes {
		note(&f.Doubled, "request %s has a history entry on card %s that no answer accounts for", extra.RequestID, extra.CardID)
	}
	for _, id := range h.Unreplayed {
		note(&f.Doubled, "request %s was treated as new after it had been answered", id)
	}
}

// checkCards wants each card as its last write left it. A card has only one writer.
func (f *Findings) checkCards(h History) {
	stored := groupBy(h.Cards, func(c Card) string { return c.ID })
	transitions := groupBy(h.Transitions, func(t Transition) string { return t.CardID })
	written := groupBy(h.Writes, func(w Write) string { return w.Card.ID })
	delete(written, "") // The publishes.
	for id, writes := range written {
		if want := writes[len(writes)-1].Card; !slices.Contains(stored[id], want) {
			note(&f.Lost, "the card %v is stored as %v", want, stored[id])
		}
		byAction := groupBy(writes, func(w Write) Action { return w.Action })
		f.expect(len(byAction[Create])+len(byAction[Move]), len(transitions[id]), "transitions", "card "+id)
	}
	for _, card := range h.Cards {
		if written[card.ID] == nil {
			note(&f.Doubled, "no answer accounts for the card %v", card)
		}
	}
}

// checkCommitOrder holds the bus's order of a subject to what the clients know of it: a write follows
// those acknowledged before it was sent, and those before it in its batch. Others may go either way.
func (f *Findings) checkCommitOrder(h History) {
	place := map[string]int{}
	for i, w := range h.Writes {
		place[w.ID] = i
	}
	for subject, events := range groupBy(h.Events, func(e Event) string { return e.Subject }) {
		var lastSent Write
		lastOfBatch := map[int]int{}
		for _, e := range events {
			i, known := place[e.RequestID]
			if !known {
				continue
			}
			w := h.Writes[i]
			if w.Acked < lastSent.Sent {
				note(&f.OutOfOrder, "%s: the bus has write %s after the later %s", subject, w.ID, lastSent.ID)
			} else if previous := lastOfBatch[w.Sent]; i < previous {
				note(&f.OutOfOrder, "%s: the bus has write %s after %s, which follows it in their batch", subject, w.ID, h.Writes[previous].ID)
			}
			lastOfBatch[w.Sent] = i
			if w.Sent > lastSent.Sent {
				lastSent = w
			}
		}
	}
}

// checkSubscriber wants each event accepted or dead, and none to arrive before the earlier ones of its
// subject were accepted. A dead letter holds its subject back only until it first arrives, if it does.
func (f *Findings) checkSubscriber(h History, subscriber string) {
	firstCame, firstAccepted := map[string]int{}, map[string]int{}
	for i, receipt := range slices.Backward(h.Receipts) {
		if receipt.Subscriber != subscriber {
			continue
		}
		firstCame[receipt.EventID] = i + 1
		if receipt.Accepted {
			firstAccepted[receipt.EventID] = i + 1
		}
	}
	deliveries := groupBy(h.Deliveries, func(d Delivery) [2]string { return [2]string{d.Consumer, d.EventID} })
	heldUntil := map[string]int{} // By subject.
	for _, e := range h.Events {
		name, records := "event "+e.ID+" for "+subscriber, deliveries[[2]string{subscriber, e.ID}]
		f.expect(1, len(records), "deliveries", name)
		came, released := firstCame[e.ID], firstAccepted[e.ID]
		if slices.ContainsFunc(records, func(d Delivery) bool { return d.Status == "dead" && d.Attempts >= attemptsBeforeDeath }) {
			released = came
		} else if released == 0 {
			note(&f.Lost, "%s was never accepted, and is not dead after %d attempts: %v", name, attemptsBeforeDeath, records)
		}
		if came != 0 && came < heldUntil[e.Subject] {
			note(&f.OutOfOrder, "%s overtook an earlier one of %s", name, e.Subject)
		}
		heldUntil[e.Subject] = max(heldUntil[e.Subject], released)
		delete(firstCame, e.ID)
	}
	for id := range firstCame {
		note(&f.Lost, "event %s reached %s, but the bus does not have it", id, subscriber)
	}
}

// checkWebhook wants each event of a card, under the id that it has on the bus, accepted or discarded.
func (f *Findings) checkWebhook(h History) {
	receipts := groupBy(h.Receipts, func(r Receipt) Receipt { return r })
	deliveries := groupBy(h.Webhooks, func(w Webhook) string { return w.EventID })
	for _, e := range h.Events {
		if !strings.HasPrefix(e.Subject, cardSubject) {
			continue
		}
		name, records := "event "+e.ID+" for the webhook", deliveries[e.ID]
		f.expect(1, len(records), "deliveries", name)
		discarded := slices.ContainsFunc(records, func(w Webhook) bool { return w.Status == "discarded" && w.Attempts >= attemptsBeforeDeath })
		if !discarded && receipts[Receipt{Subscriber: webhook.name, EventID: e.ID, Accepted: true}] == nil {
			note(&f.Lost, "%s was never accepted, and is not discarded after %d attempts: %v", name, attemptsBeforeDeath, records)
		}
		delete(deliveries, e.ID)
	}
	for id := range deliveries {
		note(&f.Lost, "the webhook has the event %s, but the bus does not", id)
	}
}
