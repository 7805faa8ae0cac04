// Package webhook tells a tenant's own endpoints that something changed: their subscriptions, the guard on where
// those may point, and the signed deliveries with their retries and their log.
package webhook

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/secret"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

const (
	secretPrefix     = "whsec_"
	mask             = "********"
	maxSubscriptions = 50
	maxHeaderBytes   = 8000
)

// Sealed is where subscriptions keep sealed values.
var Sealed = []secret.Column{{Table: "subscriptions", Name: "sealed_secret"}, {Table: "subscriptions", Name: "sealed_headers"}}

// Subscription is an endpoint, and the events it wants.
type Subscription struct {
	TenantID         uuid.UUID  `json:"-"`
	ID               uuid.UUID  `json:"id" format:"uuid"`
	URL              string     `json:"url"`
	EventTypes       []string   `json:"event_types"`
	Headers          db.Headers `json:"headers" doc:"With masked values."`
	SealedHeaders    []byte     `json:"-"`
	SealedSecret     []byte     `json:"-"`
	HeadersChangedAt *time.Time `json:"headers_changed_at"`
	SecretRotatedAt  *time.Time `json:"secret_rotated_at"`
	CreatedAt        time.Time  `json:"created_at"`
	UpdatedAt        time.Time  `json:"updated_at"`
}

// Version implements journal.Row.
func (s Subscription) Version() (uuid.UUID, time.Time) { return s.ID, s.UpdatedAt }

// origin is the URL's scheme, host and port.
func (s *Subscription) origin() string {
	target, err := url.Parse(s.URL)
	if err != nil {
		return ""
	}
	return target.Scheme + "://" + strings.ToLower(target.Host)
}

// forHistory has a fingerprint in place of the URL's path and query, where many receivers put a secret. Nil stays nil.
func (s *Subscription) forHistory() *Subscription {
	if s == nil {
		return nil
	}
	logged := *s
	logged.URL = s.origin() + "/#" + secret.HashOf(s.URL).Fingerprint()
	return &logged
}

// KeyedSubscription is a subscription with the secret that signs its deliveries, shown this once.
type KeyedSubscription struct {
	Subscription
	Secret string `json:"secret"`
}

// SubscriptionPatch is the body of a patch.
type SubscriptionPatch struct {
	form.ReadOnly
	HeadersChangedAt form.Ignored         `json:"headers_changed_at,omitzero" readOnly:"true"`
	SecretRotatedAt  form.Ignored         `json:"secret_rotated_at,omitzero" readOnly:"true"`
	URL              wire.Opt[string]     `json:"url,omitzero" maxLength:"2000" doc:"https, to a public address."`
	EventTypes       wire.Opt[[]string]   `json:"event_types,omitzero" maxItems:"100" maxLength:"100" doc:"Such as card.moved or card.*. Empty is all."`
	Headers          wire.Opt[db.Headers] `json:"headers,omitzero" maxProperties:"20" doc:"Sent with each delivery. A masked value keeps the stored one."`
}

// NewSubscription is the body of a create.
type NewSubscription struct{ SubscriptionPatch }

// TransformSchema implements huma.SchemaTransformer.
func (NewSubscription) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return form.Requiring(s, "url")
}

var newestSubscriptions = listing.ByCreation(func(s Subscription) uuid.UUID { return s.ID }).Descending()

// List lists the subscriptions, newest first.
func (s *Service) List(ctx context.Context, in *listing.Request) (page.Page[Subscription], error) {
	return newestSubscriptions.Page(ctx, listing.From(ctx, s.journal.DB, "subscriptions"), in.Request, journal.Subscription)
}

// Get reads a subscription.
func (s *Service) Get(ctx context.Context, id uuid.UUID) (Subscription, error) {
	return s.find(ctx, journal.Target{ID: id})
}

func (s *Service) find(ctx context.Context, target journal.Target) (Subscription, error) {
	row, err := s.queries.GetSubscription(ctx, auth.From(ctx).TenantID, target.ID)
	return Subscription(row), target.Admit(journal.Subscription, Subscription(row), err)
}

// Create adds a subscription. It gets the events of every write that follows.
func (s *Service) Create(ctx context.Context, in NewSubscription) (KeyedSubscription, error) {
	return journal.Configure(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (created KeyedSubscription, err error) {
		if w.Webhooks() >= maxSubscriptions {
			return created, apierr.Conflict("a tenant can have at most %d subscriptions", maxSubscriptions)
		}
		created.Secret = secret.New(secretPrefix)
		created.Subscription = Subscription{
			TenantID: w.TenantID, ID: w.NewID(), EventTypes: []string{}, Headers: db.Headers{}, CreatedAt: w.Now,
			SealedHeaders: s.engine.Keyring.Seal([]byte("{}")), SealedSecret: s.engine.Keyring.Seal([]byte(created.Secret)),
		}
		if err := s.apply(w, &created.Subscription, in.SubscriptionPatch); err != nil {
			return created, err
		}
		created.Subscription, err = s.save(ctx, w, nil, created.Subscription)
		return created, err
	})
}

// Update changes a subscription. Deliveries that are waiting go to the new URL.
func (s *Service) Update(ctx context.Context, target journal.Target, in SubscriptionPatch) (Subscription, error) {
	return s.edit(ctx, target, func(w *journal.Tx, subscription *Subscription) error { return s.apply(w, subscription, in) })
}

// RotateSecret replaces the secret. Every attempt that follows is signed with the new one.
func (s *Service) RotateSecret(ctx context.Context, id uuid.UUID) (rotated KeyedSubscription, err error) {
	rotated.Secret = secret.New(secretPrefix)
	rotated.Subscription, err = s.edit(ctx, journal.Target{ID: id}, func(w *journal.Tx, subscription *Subscription) error {
		subscription.SealedSecret, subscription.SecretRotatedAt = s.engine.Keyring.Seal([]byte(rotated.Secret)), new(w.Now)
		return nil
	})
	return rotated, err
}

// Delete deletes a subscription and its deliveries.
func (s *Service) Delete(ctx context.Context, target journal.Target) error {
	return s.journal.Reconfigure(ctx, func(ctx context.Context, w *journal.Tx) error {
		subscription, err := s.find(ctx, target)
		if err != nil {
			return err
		}
		w.Deleted(journal.Subscription, *subscription.forHistory())
		return s.queries.DeleteSubscription(ctx, w.TenantID, target.ID)
	})
}

// CheckURL must pass before a Create or an Update. It may wait for DNS, so it is for use outside any transaction.
func (s *Service) CheckURL(ctx context.Context, sent wire.Opt[string]) error {
	if text := form.Line(sent).Ptr(); text != nil {
		if err := s.guard.CheckURL(ctx, *text); errors.Is(err, ErrLookupFailed) {
			return apierr.New(http.StatusServiceUnavailable, apierr.CodeUnavailable, "url %s; try again", err)
		} else if err != nil {
			return apierr.Invalid("url", "%s", err)
		}
	}
	return nil
}

func (s *Service) edit(ctx context.Context, target journal.Target, change func(*journal.Tx, *Subscription) error) (Subscription, error) {
	return journal.Configure(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Subscription, error) {
		before, err := s.find(ctx, target)
		if err != nil {
			return before, err
		}
		after := before
		w.After(before)
		if err := change(w, &after); err != nil {
			return before, err
		}
		return s.save(ctx, w, &before, after)
	})
}

func (s *Service) save(ctx context.Context, w *journal.Tx, before *Subscription, after Subscription) (Subscription, error) {
	after.UpdatedAt = w.After(after)
	if !journal.Saved(w, journal.Subscription, before.forHistory(), *after.forHistory()) {
		return *before, nil
	}
	return after, s.queries.PutSubscription(ctx, db.PutSubscriptionParams(after))
}

func (s *Service) apply(w *journal.Tx, subscription *Subscription, in SubscriptionPatch) error {
	var f form.Form
	origin := subscription.origin()
	form.Need(&f, "url", &subscription.URL, form.Line(in.URL))
	// Sealed values never follow the URL to another server, which could be the caller's own.
	elsewhere := subscription.origin() != origin
	if elsewhere && !in.Headers.Sent && len(subscription.Headers) > 0 {
		f.Refuse("headers", "must be sent again, with their real values, when the URL's host changes")
	}
	if in.EventTypes.Sent {
		subscription.EventTypes = form.Distinct(in.EventTypes.Value)
	}
	known := journal.EventTypes()
	for i, pattern := range in.EventTypes.Value {
		if !slices.ContainsFunc(known, event.Pattern(strings.TrimSpace(pattern)).Matches) {
			f.Add(apierr.Path{"event_types", i}, apierr.InvalidValue, "must be an entity and *, as in card.*, or one of %s", strings.Join(known, ", "))
		}
	}
	if !in.Headers.Sent {
		return f.Err()
	}

	stored, err := s.openHeaders(subscription.SealedHeaders)
	if err != nil {
		return err
	}
	keepable := stored
	if elsewhere {
		keepable = nil
	}
	headers := checkHeaders(&f, in.Headers.Value, keepable)
	if !maps.Equal(headers, stored) {
		text, _ := wire.Marshal(headers) // Strings cannot fail to encode.
		subscription.SealedHeaders, subscription.HeadersChangedAt, subscription.Headers = s.engine.Keyring.Seal(text), new(w.Now), db.Headers{}
		for name := range headers {
			subscription.Headers[name] = mask
		}
	}
	return f.Err()
}
