package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/wire"
)

const (
	// sharedSubjects is how many subjects all of a tenant's publishers write to.
	sharedSubjects = 32
	// liveCards is how many of its latest cards a writer goes on changing.
	liveCards = 4
	// burst is enough creates at once for some to wait for a commit, and share the next.
	burst       = 4
	cardSubject = "card:"
	// repeatOneIn is how rarely a writer sends an answered request again, and remembered is how far back it looks.
	repeatOneIn, remembered = 10, 50
)

// writer is a client that makes one write at a time, and retries it until it is acknowledged.
type writer struct {
	run      *run
	tenant   *tenant
	replicas []*replica
	random   *rand.Rand
	cards    []Card
	answered []exchange
}

type exchange struct {
	request
	answer
}

// writeFunc makes a write, and returns the id of one of its events' requests if it is sure to have one.
type writeFunc func(*writer, context.Context) (string, error)

func (r *run) newWriter(t *tenant, replicas ...*replica) *writer {
	return &writer{run: r, tenant: t, replicas: replicas, random: r.newRandom()}
}

// work writes until told to stop, pausing for about gap after each answer.
func (w *writer) work(ctx context.Context, stop <-chan struct{}, gap time.Duration, write writeFunc) (err error) {
	for err == nil {
		select {
		case <-stop:
			return nil
		case <-time.After(between(w.random, 0, 2*gap)):
		}
		if len(w.answered) > 0 && w.random.IntN(repeatOneIn) == 0 {
			err = w.repeat(ctx, pick(w.random, w.answered))
		} else {
			_, err = write(w, ctx)
		}
	}
	return err
}

// repeat sends a request that later ones have followed, so that doing it again would show.
func (w *writer) repeat(ctx context.Context, first exchange) error {
	again, err := w.run.send(ctx, first.request)
	if err != nil {
		return err
	}
	replayed := again.header.Get(idempotency.ReplayedHeader) == "true" && bytes.Equal(again.body, first.answer.body)
	if !first.keyed {
		var receipt struct{ Accepted, Duplicates int }
		replayed = json.Unmarshal(again.body, &receipt) == nil && receipt.Accepted == 0 && receipt.Duplicates > 0
	}
	if !replayed {
		w.tenant.unreplayed(first.id)
	}
	return nil
}

func (w *writer) request(to rest.Client, method, path string, want ...int) request {
	return request{replicas: w.replicas, method: method, path: "/" + w.tenant.slug + path, key: to.Key, id: ulid.Make().String(), want: want}
}

// send returns the tick of the first attempt with the answer.
func (w *writer) send(ctx context.Context, q request) (sent int, a answer, err error) {
	sent = w.tenant.tick()
	if a, err = w.run.send(ctx, q); err == nil && q.method == http.MethodPost {
		w.answered = append(last(w.answered, remembered-1), exchange{q, a})
	}
	return sent, a, err
}

func last[T any](rows []T, count int) []T { return rows[max(0, len(rows)-count):] }

// publish sends a few events with their own ids, some in a row on one subject.
func (w *writer) publish(ctx context.Context) (string, error) {
	var events []event.Envelope
	var writes []Write
	var subject string
	for i := range 1 + w.random.IntN(4) {
		if i == 0 || w.random.IntN(2) == 0 {
			subject = "contact:1:" + strconv.Itoa(w.random.IntN(sharedSubjects))
		}
		id := ulid.Make().String()
		events = append(events, event.Envelope{
			ID: id, RequestID: id, Type: "whatsapp.message.received", Subject: subject, Data: wire.Object(`{"text":"hola"}`),
		})
		writes = append(writes, Write{ID: id, Action: Publish, Subject: subject})
	}
	q := w.request(w.tenant.bus, http.MethodPost, "/events", http.StatusAccepted)
	q.body = events
	sent, _, err := w.send(ctx, q)
	if err == nil {
		w.tenant.acknowledged(sent, writes...)
	}
	return writes[0].ID, err
}

// writeCard creates a card, or changes one of the writer's own.
func (w *writer) writeCard(ctx context.Context) (string, error) {
	choice := w.random.IntN(5)
	if choice == 4 {
		return "", w.createUnkeyed(ctx)
	}
	if choice == 0 || len(w.cards) == 0 {
		return w.create(ctx)
	}
	card := &w.cards[w.random.IntN(len(w.cards))]
	if choice == 1 {
		return w.rename(ctx, card)
	}
	return w.move(ctx, card)
}

func (w *writer) create(ctx context.Context) (string, error) {
	q := w.request(w.tenant.hub, http.MethodPost, "/cards", http.StatusCreated)
	q.body = map[string]string{"pipeline_id": w.tenant.board.ID, "title": q.id}
	w.cards = append(last(w.cards, liveCards-1), Card{Title: q.id, StageID: w.tenant.board.Stages[0].ID})
	return w.change(ctx, q, Create, &w.cards[len(w.cards)-1])
}

// createUnkeyed sends a few creates at once and without a key, as only those share a commit. None can be retried.
func (w *writer) createUnkeyed(ctx context.Context) error {
	to := pick(w.random, w.replicas)
	var creates errgroup.Group
	for range burst {
		q := w.request(w.tenant.hub, http.MethodPost, "/cards")
		q.body = map[string]string{"pipeline_id": w.tenant.board.ID, "title": q.id}
		creates.Go(func() error {
			write, sent := Write{ID: q.id, Action: Create, Card: Card{Title: q.id, StageID: w.tenant.board.Stages[0].ID}}, w.tenant.tick()
			a, failure := q.attempt(ctx, to)
			if failure != nil || a.temporary() {
				w.tenant.unanswered(sent, write)
				return nil
			}
			if a.status != http.StatusCreated {
				return a.unexpected(q, to)
			}
			err := json.Unmarshal(a.body, &struct{ ID *string }{&write.Card.ID})
			write.Subject = cardSubject + write.Card.ID
			w.tenant.acknowledged(sent, write)
			return err
		})
	}
	return creates.Wait()
}

func (w *writer) move(ctx context.Context, card *Card) (string, error) {
	others := slices.DeleteFunc(slices.Clone(w.tenant.board.Stages), func(s rest.Stage) bool { return s.ID == card.StageID })
	card.StageID = pick(w.random, others).ID
	q := w.request(w.tenant.hub, http.MethodPost, "/cards/"+card.ID+"/move", http.StatusOK)
	q.body = map[string]string{"stage_id": card.StageID}
	return w.change(ctx, q, Move, card)
}

// rename relies on If-Match, as Idempotency-Key covers only a POST. Nobody else changes the card, so a
// 412 says that an earlier attempt took effect, and the checker holds the hub to that.
func (w *writer) rename(ctx context.Context, card *Card) (string, error) {
	read, err := w.run.send(ctx, w.request(w.tenant.hub, http.MethodGet, "/cards/"+card.ID, http.StatusOK))
	if err != nil {
		return "", err
	}
	q := w.request(w.tenant.hub, http.MethodPatch, "/cards/"+card.ID, http.StatusOK, http.StatusPreconditionFailed)
	card.Title = q.id
	q.body, q.ifMatch = map[string]string{"title": card.Title}, read.header.Get("ETag")
	return w.change(ctx, q, Update, card)
}

func (w *writer) change(ctx context.Context, q request, action Action, card *Card) (string, error) {
	q.keyed = true
	sent, a, err := w.send(ctx, q)
	if err == nil && action == Create {
		var created Card
		err = json.Unmarshal(a.body, &created)
		card.ID = created.ID
	}
	if err == nil {
		w.tenant.acknowledged(sent, Write{ID: q.id, Action: action, Subject: cardSubject + card.ID, Card: *card})
	}
	return q.id, err
}
