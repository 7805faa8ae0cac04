package directory

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// Company is a firm that contacts work at and cards are about.
type Company struct {
	TenantID  uuid.UUID `json:"-"`
	ID        uuid.UUID `json:"id" format:"uuid"`
	Name      string    `json:"name"`
	Website   *string   `json:"website"`
	Phone     *string   `json:"phone"`
	Email     *string   `json:"email"`
	Notes     *string   `json:"notes"`
	Tags      []string  `json:"tags"`
	Search    string    `json:"-"`
	CreatedBy *string   `json:"created_by"`
	UpdatedBy *string   `json:"updated_by"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Version implements journal.Row.
func (c Company) Version() (uuid.UUID, time.Time) { return c.ID, c.UpdatedAt }

// CompanyPatch is the body of a patch.
type CompanyPatch struct {
	form.ReadOnly
	Name    wire.Opt[string]   `json:"name,omitzero" maxLength:"500"`
	Website wire.Opt[string]   `json:"website,omitzero" maxLength:"2000"`
	Phone   wire.Opt[string]   `json:"phone,omitzero" maxLength:"100"`
	Email   wire.Opt[string]   `json:"email,omitzero" maxLength:"254"`
	Notes   wire.Opt[string]   `json:"notes,omitzero" maxLength:"100000"`
	Tags    wire.Opt[[]string] `json:"tags,omitzero" maxItems:"100" maxLength:"100"`
}

// NewCompany is the body of a create.
type NewCompany struct{ CompanyPatch }

// TransformSchema implements huma.SchemaTransformer.
func (NewCompany) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	return form.Requiring(s, "name")
}

// CompanyQuery asks for a page of companies.
type CompanyQuery struct {
	listing.Request
	CompanyFilter
}

// CompanyFilter selects companies.
type CompanyFilter struct {
	Q    string   `query:"q" maxLength:"200" doc:"Part of the name, website, email or phone."`
	Tags []string `query:"tag" doc:"Has all of them."`
}

var newestCompanies = listing.ByCreation(func(c Company) uuid.UUID { return c.ID }).Descending()

// Companies lists companies, newest first.
func (s *Service) Companies(ctx context.Context, in *CompanyQuery) (page.Page[Company], error) {
	query := listing.From(ctx, s.journal.DB, "companies").Search(in.Q, phoneSearch(in.Q)).Tagged(in.Tags)
	return newestCompanies.Page(ctx, query, *in.Paging(), in.CompanyFilter)
}

// Company reads a company.
func (s *Service) Company(ctx context.Context, id uuid.UUID) (Company, error) {
	row, err := s.queries.GetCompany(ctx, auth.From(ctx).TenantID, id)
	return Company(row), journal.Company.Missing(err, id)
}

// CreateCompany adds a company.
func (s *Service) CreateCompany(ctx context.Context, in NewCompany) (Company, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Company, error) {
		company := Company{TenantID: w.TenantID, ID: w.NewID(), CreatedBy: w.Actor, CreatedAt: w.Now}
		return s.saveCompany(ctx, w, nil, company, in.CompanyPatch)
	})
}

// UpdateCompany changes a company.
func (s *Service) UpdateCompany(ctx context.Context, target journal.Target, in CompanyPatch) (Company, error) {
	return journal.Write(ctx, s.journal, func(ctx context.Context, w *journal.Tx) (Company, error) {
		company, err := s.lockCompany(ctx, w, target)
		if err != nil {
			return company, err
		}
		return s.saveCompany(ctx, w, &company, company, in)
	})
}

// DeleteCompany deletes a company that nothing refers to.
func (s *Service) DeleteCompany(ctx context.Context, target journal.Target) error {
	return s.journal.Do(ctx, func(ctx context.Context, w *journal.Tx) error {
		company, err := s.lockCompany(ctx, w, target)
		if err != nil {
			return err
		}
		if used, err := s.queries.CompanyInUse(ctx, w.TenantID, company.ID); err != nil {
			return err
		} else if used {
			return apierr.Conflict("the company has contacts or cards; clear their company_id first")
		}
		w.Deleted(journal.Company, company)
		return s.queries.DeleteCompany(ctx, w.TenantID, company.ID)
	})
}

func (s *Service) lockCompany(ctx context.Context, w *journal.Tx, target journal.Target) (Company, error) {
	row, err := s.queries.LockCompany(ctx, w.TenantID, target.ID)
	return Company(row), target.Admit(journal.Company, Company(row), err)
}

func (s *Service) saveCompany(ctx context.Context, w *journal.Tx, before *Company, company Company, in CompanyPatch) (Company, error) {
	var f form.Form
	form.Need(&f, "name", &company.Name, form.Line(in.Name))
	form.Set(&company.Website, form.Line(in.Website))
	setPhone(&company.Phone, in.Phone)
	setEmail(&f, &company.Email, in.Email)
	form.Set(&company.Notes, in.Notes)
	form.Tags(&company.Tags, in.Tags)
	if err := f.Err(); err != nil {
		return company, err
	}
	company.Search = form.Searchable(&company.Name, company.Website, company.Email, company.Phone, phoneSearchable(company.Phone))
	company.UpdatedAt, company.UpdatedBy = w.After(company), w.Actor
	if !journal.Saved(w, journal.Company, before, company) {
		return *before, nil
	}
	return company, s.queries.PutCompany(ctx, db.PutCompanyParams(company))
}
