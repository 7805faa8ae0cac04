package card

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/board"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

const maxCriteriaBytes = 100_000

// Values is what a caller can set in a card, as far as its kind allows.
type Values struct {
	form.ReadOnly
	StageEnteredAt form.Ignored `json:"stage_entered_at,omitzero" readOnly:"true"`
	ContactName    form.Ignored `json:"contact_name,omitzero" readOnly:"true"`
	OwnerName      form.Ignored `json:"owner_name,omitzero" readOnly:"true"`

	Title             wire.Opt[string]           `json:"title,omitzero" maxLength:"1000"`
	ContactID         wire.Opt[uuid.UUID]        `json:"contact_id,omitzero" format:"uuid"`
	OwnerID           wire.Opt[uuid.UUID]        `json:"owner_id,omitzero" format:"uuid" doc:"A user."`
	CompanyID         wire.Opt[uuid.UUID]        `json:"company_id,omitzero" format:"uuid"`
	Tags              wire.Opt[[]string]         `json:"tags,omitzero" maxItems:"100" maxLength:"100"`
	Notes             wire.Opt[string]           `json:"notes,omitzero" maxLength:"100000"`
	Amount            wire.Opt[wire.Decimal]     `json:"amount,omitzero"`
	Currency          wire.Opt[string]           `json:"currency,omitzero" pattern:"^\\s*([A-Za-z]{3})?\\s*$" patternDescription:"three letters, such as USD"`
	StartDate         wire.Opt[wire.Instant]     `json:"start_date,omitzero"`
	DueDate           wire.Opt[wire.Instant]     `json:"due_date,omitzero"`
	Priority          wire.Opt[string]           `json:"priority,omitzero" enum:"low,medium,high,urgent"`
	Source            wire.Opt[string]           `json:"source,omitzero" enum:"whatsapp,instagram,web,manual,referido"`
	Qualification     wire.Opt[db.Qualification] `json:"qualification,omitzero"`
	Interest          wire.Opt[string]           `json:"interest,omitzero" maxLength:"10000"`
	AssignedAt        wire.Opt[wire.Instant]     `json:"assigned_at,omitzero" doc:"Follows owner_id unless given."`
	LastContactAt     wire.Opt[wire.Instant]     `json:"last_contact_at,omitzero" doc:"Entries move it forward."`
	Temperature       wire.Opt[string]           `json:"temperature,omitzero" enum:"frio,tibio,caliente"`
	ExpectedCloseDate wire.Opt[wire.Date]        `json:"expected_close_date,omitzero"`
	Loss
	Fields wire.Opt[wire.Object] `json:"fields,omitzero" doc:"The kind's custom fields. A patch merges by key, and null removes one."`
}

// Loss is why a card was lost.
type Loss struct {
	LostReasonCode wire.Opt[string] `json:"lost_reason_code,omitzero" maxLength:"100" doc:"One of the kind's field_options."`
	LostReason     wire.Opt[string] `json:"lost_reason,omitzero" maxLength:"10000"`
}

// edit checks changes to a card against its kind. Only what changes is checked, so a client may send back all that
// it read, and a card from before a rule stays editable.
type edit struct {
	form.Form
	kind    *board.Kind
	zone    *time.Location
	changed []string
}

func set[T any](e *edit, field string, column **T, sent wire.Opt[T]) {
	if value := sent.Ptr(); sent.Sent && !reflect.DeepEqual(value, *column) {
		*column = value
		e.note(field, value != nil)
	}
}

func (e *edit) note(field string, filled bool) {
	e.changed = append(e.changed, field)
	switch {
	case filled && !e.kind.Has(field):
		e.Add(apierr.Path{field}, apierr.UnknownField, "is not a field of the kind %s, which has %s", e.kind.Slug, strings.Join(e.kind.Fields(), ", "))
	case !filled && e.kind.Requires(field):
		e.Missing(field)
	}
}

// applied is the card with the values that were sent. A new card must end up with all that its kind requires.
func (in *Values) applied(w *journal.Tx, kind *board.Kind, row Row, isNew bool) (Row, error) {
	e := &edit{kind: kind, zone: w.Zone}
	set(e, "title", &row.Title, form.Line(in.Title))
	set(e, "contact_id", &row.ContactID, in.ContactID)
	set(e, "owner_id", &row.OwnerID, in.OwnerID)
	set(e, "company_id", &row.CompanyID, in.CompanyID)
	set(e, "notes", &row.Notes, in.Notes)
	set(e, "amount", &row.Amount, in.Amount)
	set(e, "currency", &row.Currency, form.Map(form.Line(in.Currency), strings.ToUpper))
	set(e, "start_date", &row.StartDate, form.Time(in.StartDate, w.Zone))
	set(e, "due_date", &row.DueDate, form.Time(in.DueDate, w.Zone))
	set(e, "priority", &row.Priority, in.Priority)
	set(e, "source", &row.Source, in.Source)
	set(e, "qualification", &row.Qualification, form.Map(in.Qualification, e.qualification))
	set(e, "interest", &row.Interest, in.Interest)
	set(e, "assigned_at", &row.AssignedAt, form.Time(in.AssignedAt, w.Zone))
	// In an outdated row that is sent back whole, an earlier value only means that an entry came after the read.
	if at := form.Time(in.LastContactAt, w.Zone); !in.Outdated(row.UpdatedAt) || row.LastContactAt == nil || at.Value.After(*row.LastContactAt) {
		set(e, "last_contact_at", &row.LastContactAt, at)
	}
	set(e, "temperature", &row.Temperature, in.Temperature)
	set(e, "expected_close_date", &row.ExpectedCloseDate, in.ExpectedCloseDate)
	in.applyLoss(e, &row)
	tags := row.Tags
	if form.Tags(&row.Tags, in.Tags); !slices.Equal(tags, row.Tags) {
		e.note("tags", len(row.Tags) > 0)
	}
	row.Fields = e.customFields(row.Fields, in.Fields, isNew)

	if slices.Contains(e.changed, "owner_id") && !slices.Contains(e.changed, "assigned_at") {
		if row.AssignedAt = nil; row.OwnerID != nil {
			row.AssignedAt, e.changed = new(w.Now), append(e.changed, "assigned_at")
		}
	}
	if row.StartDate != nil && row.DueDate != nil && row.StartDate.After(*row.DueDate) {
		e.Refuse("start_date", "(%s) must not be after due_date (%s)", row.StartDate.Format(time.RFC3339), row.DueDate.Format(time.RFC3339))
	}
	for _, field := range kind.CoreFields.Required {
		if isNew && !slices.Contains(e.changed, field) {
			e.Missing(field)
		}
	}
	return row, e.Err()
}

func (in Loss) applyLoss(e *edit, row *Row) {
	set(e, "lost_reason", &row.LostReason, in.LostReason)
	set(e, "lost_reason_code", &row.LostReasonCode, form.Line(in.LostReasonCode))
	if code := row.LostReasonCode; code != nil && e.kind.Has("lost_reason_code") && !slices.Contains(e.kind.LostReasonCodes(), *code) {
		e.Refuse("lost_reason_code", "must be one of %s", strings.Join(e.kind.LostReasonCodes(), ", "))
	}
}

// undone is the loss of a card that leaves a lost stage for one that is not: its reasons go, unless they are sent.
func (in Loss) undone(kind *board.Kind) Loss {
	for field, sent := range map[string]*wire.Opt[string]{"lost_reason": &in.LostReason, "lost_reason_code": &in.LostReasonCode} {
		if !sent.Sent && !kind.Requires(field) {
			sent.Sent, sent.Null = true, true
		}
	}
	return in
}

func (e *edit) qualification(sent db.Qualification) db.Qualification {
	if sent.Result == "" {
		e.Missing("qualification", "result")
	}
	if len(sent.Criteria) > maxCriteriaBytes {
		e.Add(apierr.Path{"qualification", "criteria"}, apierr.TooBig, "must be at most %d bytes", maxCriteriaBytes)
	}
	if sent.At != nil {
		sent.At = new(wire.At(sent.At.In(e.zone)))
	}
	return sent
}
