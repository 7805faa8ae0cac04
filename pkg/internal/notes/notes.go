// Package notes is the smallest whole engine: tenants, and notes that they can add and list. It is the example to
// start a new engine from, and what the contract's own tests run against.
package notes

import (
	"context"
	"embed"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/engine"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/pkg/pg"
	"github.com/nicetry/engines/pkg/secret"
)

//go:embed migrations
var files embed.FS

// Program is the engine as a command: its main function is Program.Main.
var Program = engine.Program[Config]{Spec: spec, Open: Open}

var spec = engine.Spec{
	Name: "notes", Summary: "Keeps notes.", Manual: "# notes-engine\n", BodyLimit: 64 << 10,
	Migrations:  []pg.Migrations{{Name: "schema", Files: files}},
	Constraints: map[string]error{"tenants_slug_is_unique": apierr.Conflict("a tenant has this slug already")},
	Tenantless:  true,
}

// Config has no settings beyond the common ones.
type Config struct{ engine.Config }

// Defaults implements engine.Settings.
func (Config) Defaults() map[string]string {
	return map[string]string{"PORT": "8082", "RATE_LIMIT_KEY": "600", "RATE_LIMIT_ADMIN": "30"}
}

// Open assembles the engine.
func Open(ctx context.Context, config Config, options engine.Options) (*engine.Engine, error) {
	e, err := engine.Open(ctx, spec, config.Config, options)
	if err != nil {
		return nil, err
	}
	s := service{e.DB}
	e.Credentials.Key = s.findKey
	engine.Handle(e, engine.Route{
		ID: "createTenant", Method: http.MethodPost, Path: "/admin/tenants", Status: http.StatusCreated, Tag: "Tenants",
		Doc: "Create a tenant. The answer is its key, shown once.",
	}, s.createTenant)
	engine.Handle(e, engine.Route{
		ID: "addNote", Method: http.MethodPost, Path: "/{tenant}/notes", Status: http.StatusCreated, Tag: "Notes",
		Scope: "notes:write", Tenantless: &engine.Tenantless{}, Doc: "Add a note.",
	}, s.addNote)
	engine.Handle(e, engine.Route{
		ID: "listNotes", Method: http.MethodGet, Path: "/{tenant}/notes", Tag: "Notes",
		Scope: "notes:read", Tenantless: &engine.Tenantless{MaxLimit: 1000}, Doc: "List the notes, newest first.",
	}, s.listNotes)
	return e, nil
}

type service struct{ db *pg.DB }

func (s service) findKey(ctx context.Context, hash secret.Hash) (principal auth.Principal, err error) {
	err = s.db.QueryRow(ctx, `SELECT id, slug FROM tenants WHERE key_hash = $1`, hash.Bytes()).Scan(&principal.TenantID, &principal.Tenant)
	return principal, pg.OrMissing(err, auth.ErrUnknown)
}

type createTenantInput struct {
	Body struct {
		Slug string `json:"slug"`
	}
}

type issuedKey struct {
	APIKey string `json:"apiKey"`
}

func (s service) createTenant(ctx context.Context, in *createTenantInput) (issuedKey, error) {
	if err := auth.CheckSlug(in.Body.Slug); err != nil {
		return issuedKey{}, apierr.Invalid("slug", "%s", err)
	}
	key := secret.New("notes_")
	_, err := s.db.Exec(ctx, `INSERT INTO tenants (slug, key_hash) VALUES ($1, $2)`, in.Body.Slug, secret.HashOf(key).Bytes())
	return issuedKey{APIKey: key}, err
}

type note struct {
	ID     int64  `json:"id"`
	Text   string `json:"text"`
	Author string `json:"author"`
}

type addNoteInput struct {
	Body struct {
		Text string `json:"text" minLength:"1" maxLength:"1000"`
	}
}

func (s service) addNote(ctx context.Context, in *addNoteInput) (note, error) {
	caller := auth.From(ctx)
	added := note{Text: in.Body.Text, Author: caller.Author()}
	err := s.db.QueryRow(ctx, `INSERT INTO notes (tenant_id, text, author) VALUES ($1, $2, $3) RETURNING id`,
		caller.TenantID, added.Text, added.Author).Scan(&added.ID)
	return added, err
}

type listNotesInput struct{ page.Request }

func (s service) listNotes(ctx context.Context, in *listNotesInput) (page.Page[note], error) {
	type everyNote struct{}
	return page.List(in.Request, everyNote{}, func(n note) int64 { return n.ID }, func(before *int64, limit int) ([]note, error) {
		return pg.Select[note](ctx, s.db, `
			SELECT id, text, author FROM notes
			WHERE tenant_id = @tenant AND (@before::bigint IS NULL OR id < @before) ORDER BY id DESC LIMIT @limit`,
			pgx.NamedArgs{"tenant": auth.From(ctx).TenantID, "before": before, "limit": limit})
	})
}
