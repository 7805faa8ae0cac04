package activity

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// The states of an appointment. The first two are open, and the others final.
const (
	scheduled   = "programada"
	rescheduled = "reprogramada"
	completed   = "realizada"
	noShow      = "no_asistio"
	cancelled   = "cancelada"
)

// Appointment is a commitment about a card.
type Appointment struct {
	TenantID        uuid.UUID   `json:"-"`
	ID              uuid.UUID   `json:"id" format:"uuid"`
	CardID          uuid.UUID   `json:"card_id" format:"uuid"`
	Type            string      `json:"type" enum:"visita,reunion,llamada,videollamada"`
	Status          string      `json:"status" enum:"programada,reprogramada,realizada,no_asistio,cancelada"`
	ScheduledAt     time.Time   `json:"scheduled_at"`
	DurationMinutes *int32      `json:"duration_minutes"`
	OwnerID         *uuid.UUID  `json:"owner_id" format:"uuid" nullable:"true"`
	Location        *string     `json:"location"`
	Notes           *string     `json:"notes"`
	Outcome         *db.Outcome `json:"outcome"`
	CancelReason    *string     `json:"cancel_reason"`
	CreatedBy       *string     `json:"created_by"`
	UpdatedBy       *string     `json:"updated_by"`
	CreatedAt       time.Time   `json:"created_at"`
	UpdatedAt       time.Time   `json:"updated_at"`
}

// Version implements journal.Row.
func (a Appointment) Version() (uuid.UUID, time.Time) { return a.ID, a.UpdatedAt }

// become moves an open appointment to another state.
func (a *Appointment) become(status string) error {
	if a.Status != scheduled && a.Status != rescheduled {
		return apierr.Conflict("the appointment is already %s, which is final; create another one", a.Status)
	}
	a.Status = status
	return nil
}

// AppointmentFields is the parts of an appointment that a caller sets.
type AppointmentFields struct {
	form.ReadOnly
	Status       *string     `json:"status,omitzero" readOnly:"true"`
	Outcome      *db.Outcome `json:"outcome,omitzero" readOnly:"true"`
	CancelReason *string     `json:"cancel_reason,omitzero" readOnly:"true"`

	Type            wire.Opt[string]       `json:"type,omitzero" enum:"visita,reunion,llamada,videollamada"`
	ScheduledAt     wire.Opt[wire.Instant] `json:"scheduled_at,omitzero"`
	DurationMinutes wire.Opt[int32]        `json:"duration_minutes,omitzero" minimum:"1" maximum:"525600"`
	OwnerID         wire.Opt[uuid.UUID]    `json:"owner_id,omitzero" format:"uuid"`
	Location        wire.Opt[string]       `json:"location,omitzero" maxLength:"2000"`
	Notes           wire.Opt[string]       `json:"notes,omitzero" maxLength:"100000"`
}

// NewAppointment is the body of a create.
type NewAppointment struct {
	CardID uuid.UUID `json:"card_id" format:"uuid"`
	AppointmentFields
}

// TransformSchema implements huma.SchemaTransformer.
func (NewAppointment) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return form.Requiring(s, "type", "scheduled_at")
}

// AppointmentPatch is the body of a patch.
type AppointmentPatch struct {
	CardID *uuid.UUID `json:"card_id,omitzero" readOnly:"true"`
	AppointmentFields
}

func (in *AppointmentFields) apply(ctx context.Context, f *form.Form, w *journal.Tx, a *Appointment) {
	if !auth.From(ctx).Tenantless {
		const advice = "use /complete, /cancel, /no-show or /reschedule"
		form.Fixed(f, "status", a.Status, in.Status, advice)
		if in.Outcome != nil && !reflect.DeepEqual(in.Outcome, a.Outcome) {
			f.Refuse("outcome", "cannot be changed here: %s", advice)
		}
		form.Fixed(f, "cancel_reason", *cmp.Or(a.CancelReason, new("")), in.CancelReason, advice)
	}
	form.Need(f, "type", &a.Type, in.Type)
	form.Need(f, "scheduled_at", &a.ScheduledAt, form.Time(in.ScheduledAt, w.Zone))
	form.Set(&a.DurationMinutes, in.DurationMinutes)
	form.Set(&a.OwnerID, in.OwnerID)
	form.Set(&a.Location, form.Line(in.Location))
	form.Set(&a.Notes, in.Notes)
}

// Appointment reads an appointment.
func (s *Service) Appointment(ctx context.Context, id uuid.UUID) (Appointment, error) {
	row, err := s.queries.GetAppointment(ctx, auth.From(ctx).TenantID, id)
	return Appointment(row), journal.Appointment.Missing(err, id)
}

// CreateAppointment schedules an appointment.
func (s *Service) CreateAppointment(ctx context.Context, in NewAppointment) (Appointment, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Appointment, error) {
		a := Appointment{
			TenantID: w.TenantID, ID: w.NewID(), CardID: in.CardID, Status: scheduled,
			CreatedBy: w.Actor, UpdatedBy: w.Actor, CreatedAt: w.Now, UpdatedAt: w.Now,
		}
		var f form.Form
		if in.apply(ctx, &f, w, &a); f.Err() != nil {
			return a, f.Err()
		}
		journal.Saved(w, journal.Appointment, nil, a)
		return a, s.queries.PutAppointment(ctx, db.PutAppointmentParams(a))
	})
}

// UpdateAppointment changes an appointment. A new time is a reschedule.
func (s *Service) UpdateAppointment(ctx context.Context, target journal.Target, in AppointmentPatch) (Appointment, error) {
	return s.editAppointment(ctx, target, "updated", func(w *journal.Tx, a *Appointment) error {
		var f form.Form
		was := a.ScheduledAt
		form.Fixed(&f, "card_id", a.CardID, in.CardID, "an appointment stays with its card")
		if in.apply(ctx, &f, w, a); f.Err() != nil || a.ScheduledAt.Equal(was) {
			return f.Err()
		}
		return a.become(rescheduled)
	})
}

// Rescheduling is the body of a reschedule.
type Rescheduling struct {
	ScheduledAt wire.Instant `json:"scheduled_at"`
}

// Reschedule gives an open appointment a new time.
func (s *Service) Reschedule(ctx context.Context, id uuid.UUID, in Rescheduling) (Appointment, error) {
	return s.editAppointment(ctx, journal.Target{ID: id}, "updated", func(w *journal.Tx, a *Appointment) error {
		at := in.ScheduledAt.In(w.Zone)
		if at.Equal(a.ScheduledAt) {
			return a.become(a.Status)
		}
		a.ScheduledAt = at
		return a.become(rescheduled)
	})
}

// Cancellation is the body of a cancel.
type Cancellation struct {
	Reason wire.Opt[string] `json:"reason,omitzero" maxLength:"10000"`
}

// Cancel calls an open appointment off.
func (s *Service) Cancel(ctx context.Context, id uuid.UUID, in Cancellation) (Appointment, error) {
	return s.editAppointment(ctx, journal.Target{ID: id}, "cancelled", func(_ *journal.Tx, a *Appointment) error {
		a.CancelReason = form.Line(in.Reason).Ptr()
		return a.become(cancelled)
	})
}

// NoShow records that nobody came to an open appointment.
func (s *Service) NoShow(ctx context.Context, id uuid.UUID) (Appointment, error) {
	return s.editAppointment(ctx, journal.Target{ID: id}, "no_show", func(_ *journal.Tx, a *Appointment) error { return a.become(noShow) })
}

// Completion is the body of a complete.
type Completion struct {
	Outcome db.Outcome `json:"outcome"`
}

// Complete records that an open appointment took place, and leaves a meeting in its card's history.
func (s *Service) Complete(ctx context.Context, id uuid.UUID, in Completion) (Appointment, error) {
	if in.Outcome.Result == "" {
		var f form.Form
		f.Missing("outcome", "result")
		return Appointment{}, f.Err()
	}
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Appointment, error) {
		a, err := s.Appointment(ctx, id)
		if err != nil {
			return a, err
		}
		if err := s.queries.HoldContactOfCard(ctx, w.TenantID, a.CardID); err != nil {
			return a, err
		}
		card, err := s.cards.Lock(ctx, w, journal.Target{ID: a.CardID})
		if err != nil {
			return a, err
		}
		if a, err = s.lockAndEdit(ctx, w, journal.Target{ID: id}, "completed", func(_ *journal.Tx, a *Appointment) error {
			a.Outcome = &in.Outcome
			return a.become(completed)
		}); err != nil {
			return a, err
		}
		meeting := newEntry(w)
		meeting.Type, meeting.CardID, meeting.ContactID, meeting.OwnerID = "meeting", &card.ID, card.ContactID, a.OwnerID
		meeting.Title, meeting.Body = new("Cita realizada ("+a.Type+"): "+in.Outcome.Result), in.Outcome.Notes
		if a.ScheduledAt.Before(meeting.OccurredAt) {
			meeting.OccurredAt = a.ScheduledAt
		}
		_, err = s.saveEntry(ctx, w, nil, meeting, &card)
		return a, err
	})
}

type appointmentEdit func(w *journal.Tx, a *Appointment) error

func (s *Service) editAppointment(ctx context.Context, target journal.Target, verb string, edit appointmentEdit) (Appointment, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Appointment, error) {
		return s.lockAndEdit(ctx, w, target, verb, edit)
	})
}

func (s *Service) lockAndEdit(ctx context.Context, w *journal.Tx, target journal.Target, verb string, edit appointmentEdit) (Appointment, error) {
	before, err := s.lockAppointment(ctx, w, target)
	if err != nil {
		return before, err
	}
	after := before
	if err := edit(w, &after); err != nil {
		return before, err
	}
	after.UpdatedAt, after.UpdatedBy = w.After(before), w.Actor
	if !w.Did(journal.Deed{Action: "update", Verb: verb}, journal.Appointment, before, after) {
		return before, nil
	}
	return after, s.queries.PutAppointment(ctx, db.PutAppointmentParams(after))
}

func (s *Service) lockAppointment(ctx context.Context, w *journal.Tx, target journal.Target) (Appointment, error) {
	row, err := s.queries.LockAppointment(ctx, w.TenantID, target.ID)
	return Appointment(row), target.Admit(journal.Appointment, Appointment(row), err)
}

// DeleteAppointment deletes an appointment. The entry of a completed one stays.
func (s *Service) DeleteAppointment(ctx context.Context, target journal.Target) error {
	return s.journal.Do(ctx, func(ctx context.Context, w *journal.Tx) error {
		a, err := s.lockAppointment(ctx, w, target)
		if err != nil {
			return err
		}
		return s.removeAppointment(ctx, w, a)
	})
}

func (s *Service) removeAppointment(ctx context.Context, w *journal.Tx, a Appointment) error {
	w.Deleted(journal.Appointment, a)
	return s.queries.DeleteAppointment(ctx, w.TenantID, a.ID)
}
