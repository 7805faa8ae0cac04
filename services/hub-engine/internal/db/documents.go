package db

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/wire"
)

// Label is what a kind's cards are called.
type Label struct {
	Singular string `json:"singular" maxLength:"100"`
	Plural   string `json:"plural" required:"false" maxLength:"100"`
	Gender   string `json:"gender" required:"false" maxLength:"20" doc:"Grammatical, such as m or f."`
}

// CoreFields is the built-in columns that a kind's cards use.
type CoreFields struct {
	Required []string `json:"required" required:"false" maxItems:"20"`
	Optional []string `json:"optional" required:"false" maxItems:"20"`
}

// CustomField is a field of a tenant's own, whose values are in a card's fields.
type CustomField struct {
	Key      string   `json:"key" pattern:"^[A-Za-z][A-Za-z0-9_]{0,62}$" patternDescription:"up to 63 letters, digits and underscores, starting with a letter"`
	Label    string   `json:"label" required:"false" maxLength:"200"`
	Type     string   `json:"type" enum:"text,number,date,datetime,enum,bool"`
	Required bool     `json:"required" required:"false"`
	Options  []string `json:"options,omitempty" maxItems:"500" minLength:"1" maxLength:"200" doc:"The values of an enum."`
}

// Option is one value of a list that a tenant keeps.
type Option struct {
	Value string `json:"value" minLength:"1" maxLength:"100"`
	Label string `json:"label" required:"false" maxLength:"200"`
}

// FieldOptions has a list for each core field whose values the tenant chooses.
type FieldOptions struct {
	LostReasonCode []Option `json:"lost_reason_code,omitzero" maxItems:"200"`
}

// Qualification is the verdict on a lead.
type Qualification struct {
	_        struct{}        `json:"-" nullable:"true"`
	Result   string          `json:"result" enum:"calificado,no_calificado,pendiente"`
	Criteria json.RawMessage `json:"criteria,omitzero" doc:"Any JSON."`
	At       *wire.Instant   `json:"at,omitzero"`
	By       *string         `json:"by,omitzero" maxLength:"512"`
}

// Outcome is how an appointment went.
type Outcome struct {
	_      struct{} `json:"-" nullable:"true"`
	Result string   `json:"result" enum:"calificado,no_calificado,seguimiento"`
	Rating *int32   `json:"rating,omitzero" minimum:"1" maximum:"5"`
	Notes  *string  `json:"notes,omitzero" maxLength:"100000"`
}

// Identity is who a contact is on a channel.
type Identity struct {
	ID         uuid.UUID `json:"id" format:"uuid"`
	Channel    string    `json:"channel"`
	AccountID  string    `json:"account_id"`
	ExternalID string    `json:"external_id"`
	Verified   bool      `json:"verified"`
	CreatedAt  time.Time `json:"created_at"`
	UpdatedAt  time.Time `json:"updated_at"`
}

// ExternalRef is who a user is in another system.
type ExternalRef struct {
	System     string `json:"system" minLength:"1" maxLength:"64"`
	ExternalID string `json:"external_id" minLength:"1" maxLength:"255"`
}

// Headers is a webhook's own HTTP headers.
type Headers = map[string]string
