package api

import (
	"context"

	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/hub-engine/internal/activity"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

func (a *API) entries(e *engine.Engine) {
	r, s := resourceOf(e, "entries"), a.Activity
	list(r.route("listEntries", "GET /entries", "List entries by occurred_at, latest first."), s.Entries)
	post(r.route("createEntry", "POST /entries", "Record a call, a meeting or a note. It needs card_id, contact_id or both.").creating(), s.CreateEntry)
	read(r.route("getEntry", "GET /entries/{id}", "Get an entry."), s.Entry)
	update(r.route("updateEntry", "PATCH /entries/{id}", "Change an entry."), s.UpdateEntry)
	remove(r.route("deleteEntry", "DELETE /entries/{id}", "Delete an entry."), s.DeleteEntry)

	list(r.route("listCardEntries", "GET /cards/{id}/entries", "List a card's entries, latest first."),
		func(ctx context.Context, in *listing.Children) (none page.Page[activity.Entry], _ error) {
			if _, err := a.Cards.Get(ctx, in.ID); err != nil {
				return none, err
			}
			return s.Entries(ctx, &activity.EntryQuery{Request: in.Request, EntryFilter: activity.EntryFilter{CardID: &in.ID}})
		})
	list(r.route("listContactEntries", "GET /contacts/{id}/entries", "List the entries that name a contact, latest first."),
		func(ctx context.Context, in *listing.Children) (none page.Page[activity.Entry], _ error) {
			if _, err := a.Directory.Contact(ctx, in.ID); err != nil {
				return none, err
			}
			return s.Entries(ctx, &activity.EntryQuery{Request: in.Request, EntryFilter: activity.EntryFilter{ContactID: &in.ID}})
		})
}

func (a *API) appointments(e *engine.Engine) {
	r, s := resourceOf(e, "appointments"), a.Activity
	agenda := r
	agenda.old = &engine.Tenantless{DefaultLimit: 500, MaxLimit: 1000}
	list(agenda.route("listAppointments", "GET /appointments", "List the agenda by scheduled_at, soonest first."), s.Agenda)
	handle(r.route("getAppointmentStats", "GET /appointments/stats", "Count appointments by state and by result."), s.Stats)
	post(r.route("createAppointment", "POST /appointments", "Schedule an appointment about a card.").creating(), s.CreateAppointment)
	read(r.route("getAppointment", "GET /appointments/{id}", "Get an appointment."), s.Appointment)
	update(r.route("updateAppointment", "PATCH /appointments/{id}", "Change an appointment. A new scheduled_at is a reschedule."), s.UpdateAppointment)
	remove(r.route("deleteAppointment", "DELETE /appointments/{id}", "Delete an appointment."), s.DeleteAppointment)

	act(r.route("rescheduleAppointment", "POST /appointments/{id}/reschedule", "Give an open appointment a new time."), s.Reschedule)
	act(r.route("completeAppointment", "POST /appointments/{id}/complete",
		"Mark an open appointment realizada. It leaves a meeting entry, and does not move the card."), s.Complete)
	act(r.route("cancelAppointment", "POST /appointments/{id}/cancel", "Mark an open appointment cancelada."), s.Cancel)
	trigger(r.route("markAppointmentNoShow", "POST /appointments/{id}/no-show", "Mark an open appointment no_asistio."), s.NoShow)

	list(r.route("listCardAppointments", "GET /cards/{id}/appointments", "List a card's appointments, soonest first."),
		func(ctx context.Context, in *listing.Children) (none page.Page[activity.Appointment], _ error) {
			if _, err := a.Cards.Get(ctx, in.ID); err != nil {
				return none, err
			}
			return s.Agenda(ctx, &activity.AgendaQuery{Request: in.Request, AgendaFilter: activity.AgendaFilter{CardID: &in.ID}})
		})
}
