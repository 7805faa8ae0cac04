package board

import (
	"cmp"
	"context"
	"strings"

	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

var defaultLostReasons = []db.Option{
	{Value: "precio", Label: "Precio"},
	{Value: "timing", Label: "No es el momento"},
	{Value: "competencia", Label: "Eligió a la competencia"},
	{Value: "sin_respuesta", Label: "Sin respuesta"},
	{Value: "no_califica", Label: "No califica"},
	{Value: "otro", Label: "Otro"},
}

var builtinKinds = []Kind{
	builtin("sale", db.Label{Singular: "Lead", Plural: "Leads", Gender: "m"}, "title contact_id", "amount currency temperature"),
	builtin("task", db.Label{Singular: "Tarea", Plural: "Tareas", Gender: "f"}, "title", "contact_id start_date due_date priority"),
	builtin("deal", db.Label{Singular: "Deal", Plural: "Deals", Gender: "m"}, "title contact_id",
		"amount currency source qualification lost_reason interest assigned_at last_contact_at temperature expected_close_date lost_reason_code"),
}

func builtin(slug string, label db.Label, required, optional string) Kind {
	kind := Kind{Slug: slug, Builtin: true, Label: label, FieldSchema: []db.CustomField{}, CoreFields: db.CoreFields{
		Required: strings.Fields(required), Optional: strings.Fields("owner_id company_id tags notes " + optional),
	}}
	if kind.Has(lostReasonCode) {
		kind.FieldOptions.LostReasonCode = defaultLostReasons
	}
	return kind
}

// Template is a pipeline ready to be made.
type Template struct {
	Template string          `json:"template"`
	Name     string          `json:"name"`
	Kind     string          `json:"kind"`
	Stages   []TemplateStage `json:"stages"`
}

// TemplateStage is a stage of a Template.
type TemplateStage struct {
	Name  string  `json:"name"`
	Phase *string `json:"phase"`
}

// templates is in order of name.
var templates = []Template{
	{"generico", "Ventas", "deal", []TemplateStage{
		{"Nuevo", new("entrada")},
		{"Contactado", new("contacto")},
		{"Reunión", new("reunion")},
		{"Oportunidad", new("oportunidad")},
		{"Ganado", new("ganado")},
		{"Perdido", new("perdido")},
	}},
	{"inmobiliaria", "Inmobiliaria", "deal", []TemplateStage{
		{"Consulta nueva", new("entrada")},
		{"Contactado", new("contacto")},
		{"Visita", new("reunion")},
		{"Negociación", new("oportunidad")},
		{"Ganado", new("ganado")},
		{"Perdido", new("perdido")},
		{"Frío", new("frio")},
		{"Tibio", new("tibio")},
	}},
	{"servicios", "Servicios", "deal", []TemplateStage{
		{"Consulta nueva", new("entrada")},
		{"Contactado", new("contacto")},
		{"Reunión", new("reunion")},
		{"Presupuesto", new("oportunidad")},
		{"Ganado", new("ganado")},
		{"Perdido", new("perdido")},
	}},
	{"tareas", "Tareas", "task", []TemplateStage{
		{"Pendiente", nil}, {"En curso", nil}, {"Hecho", new("hecho")}, {"Descartado", new("descartado")},
	}},
}

// Templates lists the templates.
func Templates(_ context.Context, in *listing.Request) (page.Page[Template], error) {
	return listing.InMemory(templates, in.Request, "template", func(t Template) string { return t.Template })
}

// TemplateChoice is the body of a create from a template.
type TemplateChoice struct {
	Template string `json:"template" enum:"inmobiliaria,servicios,generico,tareas"`
	Name     string `json:"name,omitzero" maxLength:"200" doc:"The template's own, unless given."`
}

// CreateFromTemplate adds a pipeline with a template's stages.
func (s *Service) CreateFromTemplate(ctx context.Context, in TemplateChoice) (Pipeline, error) {
	template := find(templates, func(t *Template) bool { return t.Template == in.Template })
	return s.CreatePipeline(ctx, NewPipeline{
		Name: wire.Some(cmp.Or(strings.TrimSpace(in.Name), template.Name)), Kind: template.Kind,
		Stages: column(template.Stages, func(stage TemplateStage) (made NewStage) {
			if made.Name = wire.Some(stage.Name); stage.Phase != nil {
				made.Phase = wire.Some(*stage.Phase)
			}
			return made
		}),
	})
}

// Seed gives a new tenant the built-in kinds and, unless template is empty, a pipeline. Call it in the transaction
// that creates the tenant.
func (s *Service) Seed(ctx context.Context, template string) error {
	err := s.journal.Reconfigure(ctx, func(ctx context.Context, w *journal.Tx) error {
		for _, kind := range builtinKinds {
			kind.ID, kind.CreatedAt = w.NewID(), w.Now
			if _, err := s.saveKind(ctx, w, nil, kind); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && template != "" {
		_, err = s.CreateFromTemplate(ctx, TemplateChoice{Template: template})
	}
	return err
}
