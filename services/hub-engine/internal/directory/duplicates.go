package directory

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/page"
	"github.com/nicetry/engines/services/hub-engine/internal/listing"
)

// DuplicateGroup is contacts that may be one person.
type DuplicateGroup struct {
	MatchOn  string      `json:"match_on" enum:"phone,email"`
	Value    string      `json:"value"`
	Count    int64       `json:"count"`
	Contacts []Duplicate `json:"contacts" doc:"The oldest 20."`

	ids []uuid.UUID
}

// Duplicate is enough of a contact to tell which one to keep. Whole, a page of them could take a gigabyte.
type Duplicate struct {
	ID        uuid.UUID  `json:"id" format:"uuid"`
	Name      *string    `json:"name"`
	Phone     *string    `json:"phone"`
	Email     *string    `json:"email"`
	CompanyID *uuid.UUID `json:"company_id" format:"uuid" nullable:"true"`
	CreatedAt time.Time  `json:"created_at"`
}

type groupKey struct{ MatchOn, Value string }

// Duplicates lists the contacts that share a phone, and then those that share an email.
func (s *Service) Duplicates(ctx context.Context, in *listing.Request) (page.Page[DuplicateGroup], error) {
	keyOf := func(group DuplicateGroup) groupKey { return groupKey{group.MatchOn, group.Value} }
	return page.List(in.Request, groupKey{}, keyOf, func(after *groupKey, limit int) ([]DuplicateGroup, error) {
		return listing.Snapshot(ctx, s.journal.DB, func(ctx context.Context) ([]DuplicateGroup, error) {
			tenantID := auth.From(ctx).TenantID
			groups, err := s.duplicatesAfter(ctx, tenantID, after, limit)
			if err != nil {
				return nil, err
			}
			var ids []uuid.UUID
			for _, group := range groups {
				ids = append(ids, group.ids...)
			}
			rows, err := s.queries.GetDuplicates(ctx, tenantID, ids)
			contacts := make(map[uuid.UUID]Duplicate, len(rows))
			for _, row := range rows {
				contacts[row.ID] = Duplicate(row)
			}
			for i, group := range groups {
				for _, id := range group.ids {
					groups[i].Contacts = append(groups[i].Contacts, contacts[id])
				}
			}
			return groups, err
		})
	})
}

func (s *Service) duplicatesAfter(ctx context.Context, tenantID uuid.UUID, after *groupKey, limit int) (groups []DuplicateGroup, _ error) {
	if after == nil {
		after = &groupKey{MatchOn: byPhone}
	}
	if after.MatchOn == byPhone {
		phones, err := s.queries.DuplicatePhones(ctx, tenantID, after.Value, int64(limit))
		if err != nil {
			return nil, err
		}
		for _, row := range phones {
			groups = append(groups, DuplicateGroup{MatchOn: byPhone, Value: row.Value, Count: row.Count, ids: row.Ids})
		}
		after = &groupKey{MatchOn: byEmail}
	}
	emails, err := s.queries.DuplicateEmails(ctx, tenantID, after.Value, int64(limit-len(groups)))
	for _, row := range emails {
		groups = append(groups, DuplicateGroup{MatchOn: byEmail, Value: row.Value, Count: row.Count, ids: row.Ids})
	}
	return groups, err
}
