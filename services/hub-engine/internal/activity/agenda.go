package activity

import (
	"context"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// AgendaQuery asks for a page of appointments.
type AgendaQuery struct {
	listing.Request
	AgendaFilter
}

// AgendaFilter selects appointments. Its window is on scheduled_at.
type AgendaFilter struct {
	listing.Window
	OwnerID *uuid.UUID `query:"owner_id" format:"uuid"`
	CardID  *uuid.UUID `query:"card_id" nonBlank:"true" format:"uuid"`
	Status  string     `query:"status" enum:"programada,reprogramada,realizada,no_asistio,cancelada"`
}

var soonestAppointments = listing.By("scheduled_at", func(a Appointment) listing.Key {
	return listing.Key{Value: listing.TimeText(&a.ScheduledAt), ID: a.ID}
})

// Agenda lists appointments, the soonest first.
func (s *Service) Agenda(ctx context.Context, in *AgendaQuery) (page.Page[Appointment], error) {
	query, err := s.appointments(ctx, &in.AgendaFilter)
	if err != nil {
		return page.Page[Appointment]{}, err
	}
	return soonestAppointments.Page(ctx, query, *in.Paging(), in.AgendaFilter)
}

func (s *Service) appointments(ctx context.Context, f *AgendaFilter) (listing.Query, error) {
	zone, err := s.journal.Zone(ctx)
	if err != nil {
		return listing.Query{}, err
	}
	return listing.From(ctx, s.journal.DB, "appointments").During("scheduled_at", f.Window, zone).
		Equal("owner_id", f.OwnerID).Equal("card_id", f.CardID).Equal("status", f.Status), nil
}

// AppointmentStats is the funnel of appointments.
type AppointmentStats struct {
	Scheduled int64        `json:"agendadas" doc:"All of them."`
	Pending   int64        `json:"pendientes" doc:"programada or reprogramada."`
	Completed int64        `json:"realizadas"`
	NoShow    int64        `json:"no_asistio"`
	Cancelled int64        `json:"canceladas"`
	ByResult  ResultCounts `json:"por_resultado"`
}

// ResultCounts is how the completed appointments went.
type ResultCounts struct {
	Qualified   int64 `json:"calificado"`
	Unqualified int64 `json:"no_calificado"`
	FollowUp    int64 `json:"seguimiento"`
}

// Stats counts the appointments that the filter selects.
func (s *Service) Stats(ctx context.Context, f *AgendaFilter) (stats AppointmentStats, _ error) {
	query, err := s.appointments(ctx, f)
	if err != nil {
		return stats, err
	}
	groups, err := listing.Select[struct {
		Status, Result string
		Count          int64
	}](ctx, query, "SELECT status, coalesce(outcome ->> 'result', ''), count(*) "+listing.Rows+" GROUP BY 1, 2")
	counters := map[string]*int64{
		scheduled: &stats.Pending, rescheduled: &stats.Pending, completed: &stats.Completed, noShow: &stats.NoShow, cancelled: &stats.Cancelled,
		"calificado": &stats.ByResult.Qualified, "no_calificado": &stats.ByResult.Unqualified, "seguimiento": &stats.ByResult.FollowUp,
	}
	for _, group := range groups {
		stats.Scheduled += group.Count
		*counters[group.Status] += group.Count
		if group.Result != "" {
			*counters[group.Result] += group.Count
		}
	}
	return stats, err
}
