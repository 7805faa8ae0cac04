package rest

import (
	"context"
	"net/http"
)

// Registration is an engine's entry in the bus's registry.
type Registration struct {
	BaseURL string   `json:"baseUrl"`
	Scopes  []string `json:"scopes,omitempty"`
}

// Register tells the bus where an engine lives. The client is the bus's admin.
func (c Client) Register(ctx context.Context, engine string, entry Registration) error {
	return c.Do(ctx, http.MethodPut, "/admin/engines/"+engine, entry, nil)
}

// Plan is what a tenant should have on the bus.
type Plan struct {
	Engines       []string       `json:"engines,omitempty"`
	Grants        []Grant        `json:"grants,omitempty"`
	Subscriptions []Subscription `json:"subscriptions,omitempty"`
	Rotate        []string       `json:"rotate,omitempty"`
}

// Grant lets one engine call another.
type Grant struct {
	Caller string   `json:"caller"`
	Target string   `json:"target"`
	Scopes []string `json:"scopes"`
}

// Subscription sends the events of some types to a consumer.
type Subscription struct {
	Consumer string   `json:"consumer"`
	Types    []string `json:"types"`
}

// Credentials are those that one call to Provision issued. The others are empty.
type Credentials struct {
	TenantKey  string
	EngineKeys map[string]string // By engine.
	Secrets    map[string]string // By consumer.
}

// Provision creates what the tenant lacks of the plan. The client is the bus's admin.
func (c Client) Provision(ctx context.Context, slug string, plan Plan) (Credentials, error) {
	var answer struct {
		TenantAPIKey  string
		Engines       []struct{ Name, APIKey string }
		Subscriptions []struct{ Consumer, Secret string }
	}
	if err := c.Do(ctx, http.MethodPost, "/admin/tenants/"+slug+"/provision", plan, &answer); err != nil {
		return Credentials{}, err
	}
	issued := Credentials{TenantKey: answer.TenantAPIKey, EngineKeys: map[string]string{}, Secrets: map[string]string{}}
	for _, engine := range answer.Engines {
		issued.EngineKeys[engine.Name] = engine.APIKey
	}
	for _, subscription := range answer.Subscriptions {
		issued.Secrets[subscription.Consumer] = subscription.Secret
	}
	return issued, nil
}

// SetActive pauses or resumes a subscription. The client is the tenant.
func (c Client) SetActive(ctx context.Context, consumer string, active bool) error {
	return c.Do(ctx, http.MethodPut, "/subscriptions/"+consumer, map[string]bool{"active": active}, nil)
}
