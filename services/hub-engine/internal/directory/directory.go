// Package directory is the people and firms that cards are about or belong to: contacts with their identities on
// each channel, companies, and the users who own work. It also keeps contacts from being entered twice, by matching
// on identity, phone and email.
package directory

import (
	"net/mail"
	"strings"

	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
	"github.com/nicetry/engines/services/hub-engine/internal/journal"
)

// Service reads and changes the directory.
type Service struct {
	journal *journal.Journal
	queries *db.Queries
}

// New returns the service.
func New(j *journal.Journal) *Service { return &Service{journal: j, queries: j.Queries} }

func setEmail(f *form.Form, column **string, sent wire.Opt[string]) {
	sent.Value = withoutMarks(sent.Value)
	if sent = form.Line(sent); sent.Ptr() != nil {
		// What is pasted from a mail client may be a link, or have a name in front.
		if address, err := mail.ParseAddress(strings.TrimPrefix(sent.Value, "mailto:")); err != nil {
			f.Refuse("email", "must be one address, such as ana@example.com")
		} else {
			sent.Value = address.Address
		}
	}
	form.Set(column, sent)
}

func emailKey(email string) string { return strings.ToLower(strings.TrimSpace(withoutMarks(email))) }

func setPhone(column **string, sent wire.Opt[string]) {
	form.Set(column, form.Map(form.Line(sent), NormalizePhone))
}
