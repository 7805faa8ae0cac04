package rest

import (
	"context"
	"net/http"
)

// CreateHubTenant creates a tenant with the board of a template, and returns its key. If the tenant
// exists it gets a new key instead. The client is the hub's admin.
func (c Client) CreateHubTenant(ctx context.Context, slug, template string) (key string, err error) {
	var issued struct{ APIKey string }
	body := map[string]string{"slug": slug, "name": slug, "template": template}
	if err = c.Do(ctx, http.MethodPost, "/admin/tenants", body, &issued); err == nil && issued.APIKey == "" {
		err = c.Do(ctx, http.MethodPost, "/admin/tenants/"+slug+"/rotate-key", nil, &issued)
	}
	return issued.APIKey, err
}

// Link registers the hub on the bus with all its scopes, and gives it a new key there for a tenant
// that both have. The clients are the admins of the two.
func Link(ctx context.Context, hub, bus Client, slug string) error {
	entry := Registration{BaseURL: hub.URL}
	if err := hub.Get(ctx, "/", &entry); err != nil {
		return err
	}
	if err := bus.Register(ctx, "hub", entry); err != nil {
		return err
	}
	var issued struct {
		APIKey string `json:"apiKey"`
	}
	if err := bus.Do(ctx, http.MethodPost, "/admin/tenants/"+slug+"/engines/hub/key", nil, &issued); err != nil {
		return err
	}
	return hub.Do(ctx, http.MethodPut, "/admin/tenants/"+slug+"/bus", issued, nil)
}

// Pipeline is a board of the hub.
type Pipeline struct {
	ID     string
	Stages []Stage
}

// Stage is a column of a board.
type Stage struct {
	ID, Slug string
}

// Create posts a new object to a collection and returns its id.
func (c Client) Create(ctx context.Context, collection string, object any) (id string, err error) {
	var created struct{ ID string }
	err = c.Do(ctx, http.MethodPost, collection, object, &created)
	return created.ID, err
}
