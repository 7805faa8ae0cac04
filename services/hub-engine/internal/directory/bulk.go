package directory

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/bind"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// BulkContacts is the body of an import.
type BulkContacts struct {
	Items   []bulkItem `json:"items" minItems:"1" maxItems:"500"`
	MatchOn []string   `json:"match_on,omitzero" enum:"identity,phone,email" minItems:"1" maxItems:"3" doc:"All three unless given, tried in that order."`
	OnMatch string     `json:"on_match,omitzero" enum:"skip,update" doc:"skip unless given. update overwrites with what is not blank, and adds tags and identities."`
	DryRun  bool       `json:"dry_run,omitzero" doc:"Report what would happen, and write nothing."`
}

// bulkItem is a row, or the reason why it could not be read: a bad one must not refuse the whole body.
type bulkItem struct {
	fields ContactFields
	err    error
}

var readContactFields = bind.Item[ContactFields]()

func (item *bulkItem) UnmarshalJSON(text []byte) error {
	item.fields, item.err = readContactFields(text)
	return nil
}

func (bulkItem) Schema(registry huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{
		registry.Schema(reflect.TypeFor[ContactFields](), true, ""), {Description: "Anything else fails alone."},
	}}
}

// BulkReport is what became of each row.
type BulkReport struct {
	Created int          `json:"created"`
	Updated int          `json:"updated"`
	Skipped int          `json:"skipped"`
	Failed  int          `json:"failed"`
	Results []BulkResult `json:"results"`
}

// BulkResult is what became of one row.
type BulkResult struct {
	Index  int        `json:"index"`
	Status string     `json:"status" enum:"created,updated,skipped,failed" doc:"A match that would change nothing is skipped."`
	ID     *uuid.UUID `json:"id,omitzero" format:"uuid"`
	Error  string     `json:"error,omitzero"`
}

// ImportContacts creates the contacts that the tenant does not have yet. Rows also match the ones before them.
func (s *Service) ImportContacts(ctx context.Context, in BulkContacts) (BulkReport, error) {
	if in.MatchOn == nil {
		in.MatchOn = []string{byIdentity, byPhone, byEmail}
	}
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (report BulkReport, _ error) {
		drafts, faults, err := s.draft(ctx, w, in.Items)
		if err != nil {
			return report, err
		}
		matches, err := s.lockMatches(ctx, w, drafts...)
		if err != nil {
			return report, err
		}
		plan := importPlan{BulkContacts: in, holders: map[clue][]*plannedContact{}}
		for _, match := range matches {
			plan.add(&plannedContact{before: new(Contact(match)), after: Contact(match)})
		}

		counts := map[string]*int{"created": &report.Created, "updated": &report.Updated, "skipped": &report.Skipped, "failed": &report.Failed}
		for i, draft := range drafts {
			result := plan.result(draft, faults[i])
			result.Index = i
			*counts[result.Status]++
			report.Results = append(report.Results, result)
		}
		for _, planned := range plan.contacts {
			if planned.changed && !in.DryRun {
				if _, err := s.saveContact(ctx, w, planned.before, planned.after); err != nil {
					return report, err
				}
			}
		}
		return report, nil
	})
}

// draft reads each row as a new contact, and finds the faults that it has by itself.
func (s *Service) draft(ctx context.Context, w *journal.Tx, items []bulkItem) (drafts []Contact, faults []error, _ error) {
	drafts, faults = make([]Contact, len(items)), make([]error, len(items))
	var companyIDs []uuid.UUID
	for i, item := range items {
		if faults[i] = item.err; item.err == nil {
			drafts[i], faults[i] = item.fields.applied(w, newContact(w))
		}
		if id := drafts[i].CompanyID; id != nil {
			companyIDs = append(companyIDs, *id)
		}
	}
	companyIDs, err := s.queries.HoldCompanies(ctx, w.TenantID, companyIDs)
	for i, draft := range drafts {
		if faults[i] == nil && draft.CompanyID != nil && !slices.Contains(companyIDs, *draft.CompanyID) {
			faults[i] = form.NoSuch("company_id", "company")
		}
	}
	return drafts, faults, err
}

// importPlan is the contacts that an import touches, as they will be. A dry run makes the same plan.
type importPlan struct {
	BulkContacts
	contacts []*plannedContact
	holders  map[clue][]*plannedContact
}

type plannedContact struct {
	before  *Contact // Nil for a new one.
	after   Contact
	changed bool
}

func (p *importPlan) add(contact *plannedContact) {
	p.contacts = append(p.contacts, contact)
	p.index(contact)
}

func (p *importPlan) index(contact *plannedContact) {
	for _, clue := range contact.after.clues() {
		p.holders[clue] = append(p.holders[clue], contact)
	}
}

func (p *importPlan) result(draft Contact, fault error) BulkResult {
	var status string
	var contact *plannedContact
	if fault == nil {
		status, contact, fault = p.take(draft)
	}
	switch {
	case fault != nil:
		return BulkResult{Status: "failed", Error: everyProblem(fault)}
	case p.DryRun && contact.before == nil:
		return BulkResult{Status: status}
	default:
		return BulkResult{Status: status, ID: &contact.after.ID}
	}
}

func everyProblem(err error) string {
	refusal, ok := errors.AsType[*apierr.Error](err)
	if !ok || len(refusal.Details) < 2 {
		return err.Error()
	}
	var messages []string
	for _, detail := range refusal.Details[:min(len(refusal.Details), 10)] {
		messages = append(messages, detail.Message)
	}
	return strings.Join(messages, "; ")
}

func (p *importPlan) take(draft Contact) (status string, _ *plannedContact, _ error) {
	clues := slices.DeleteFunc(draft.clues(), func(c clue) bool { return !slices.Contains(p.MatchOn, c.by) })
	if len(clues) == 0 {
		return "", nil, errors.New("the row has nothing to match on, so importing it again would repeat it: it needs a valid one of " + strings.Join(p.MatchOn, ", "))
	}
	at := slices.IndexFunc(clues, func(c clue) bool { return len(p.holders[c]) > 0 })
	if at < 0 {
		created := &plannedContact{after: draft, changed: true}
		if err := p.refuseTaken(created, draft); err != nil {
			return "", nil, err
		}
		p.add(created)
		return "created", created, nil
	}

	matched := p.holders[clues[at]]
	match := matched[0]
	if by := clues[at].by; by != byIdentity && contradicts(match.after, draft) {
		return "", nil, errors.New("a contact has this " + by + " but another identity on the same channel, so may be someone else; match on identity alone to add the row")
	}
	if p.OnMatch != "update" {
		return "skipped", match, nil
	}
	if len(matched) > 1 {
		return "", nil, errors.New("several contacts have this " + clues[at].by + "; merge them first")
	}
	after := overwritten(match.after, draft)
	if err := errors.Join(p.refuseTaken(match, draft), after.check()); err != nil {
		return "", nil, err
	}
	if reflect.DeepEqual(after, match.after) {
		return "skipped", match, nil
	}
	for _, clue := range match.after.clues() {
		p.holders[clue] = slices.DeleteFunc(p.holders[clue], func(holder *plannedContact) bool { return holder == match })
	}
	match.after, match.changed = after, true
	p.index(match)
	return "updated", match, nil
}

func (p *importPlan) refuseTaken(contact *plannedContact, draft Contact) error {
	for _, identity := range draft.Identities {
		key := keyOf(identity)
		if owners := p.holders[clue{by: byIdentity, identity: key}]; len(owners) > 0 && owners[0] != contact {
			return key.taken(owners[0].after.ID)
		}
	}
	return nil
}

// overwritten is united with the other's values winning.
func overwritten(contact, other Contact) Contact {
	winner, after := united(other, contact), united(contact, other)
	after.Name, after.Notes, after.CompanyID = winner.Name, winner.Notes, winner.CompanyID
	after.Phone, after.PhoneKey, after.Email, after.EmailKey = winner.Phone, winner.PhoneKey, winner.Email, winner.EmailKey
	return after
}

// contradicts reports whether the two are different people on one channel, whatever phone or email they share.
func contradicts(contact, other Contact) bool {
	return slices.ContainsFunc(other.Identities, func(theirs Identity) bool {
		return keyOf(theirs).in(contact.Identities) < 0 && slices.ContainsFunc(contact.Identities, func(own Identity) bool {
			return own.Channel == theirs.Channel && own.AccountID == theirs.AccountID
		})
	})
}
