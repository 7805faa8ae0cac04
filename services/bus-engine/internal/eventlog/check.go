package eventlog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/services/bus-engine/internal/catalog"
	"github.com/nicetry/engines/services/bus-engine/internal/db"
)

// CodeUnknownType refuses a batch in which a type, or a version of one, is not in the catalog.
const CodeUnknownType = "unknown_type"

// checkCatalog adds the catalog's objections to the drafts. Before it refuses an event it reads the catalog again,
// and it lets through one that was accepted earlier, so that an outbox can always repeat itself.
func (l *Log) checkCatalog(ctx context.Context, tenantID uuid.UUID, drafts []draft, entries []entry) error {
	snapshot, err := l.catalog.Current(ctx)
	if err != nil {
		return err
	}
	objected := map[int]apierr.Problems{}
	var doubtful []uuid.UUID
	for i := range entries {
		if problems := objections(snapshot, &entries[i]); len(problems) > 0 {
			objected[i], doubtful = problems, append(doubtful, entries[i].id)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}

	latest, err := l.catalog.Latest(ctx)
	if err != nil {
		return err
	}
	stored, err := l.store.FindEventIDs(ctx, db.FindEventIDsParams{TenantID: tenantID, Ids: doubtful})
	for i, problems := range objected {
		if latest != snapshot {
			problems = objections(latest, &entries[i])
		}
		if entries[i].repeat = slices.Contains(stored, entries[i].id); len(problems) > 0 && !entries[i].repeat {
			drafts[i].problems = append(drafts[i].problems, problems...)
			if problems[0].Code == CodeUnknownType {
				drafts[i].refusal = cmp.Or(drafts[i].refusal, CodeUnknownType)
			}
		}
	}
	return err
}

// objections returns what the catalog has against an event, as far as the event could be read.
func objections(snapshot *catalog.Snapshot, e *entry) (problems apierr.Problems) {
	if e.Type == "" {
		return nil
	}
	switch versions := snapshot.Versions(e.Type); {
	case len(versions) == 0:
		problems.Add(apierr.Path{"type"}, CodeUnknownType, "%s is not in the catalog; GET /event-types lists it", apierr.Quote(e.Type))
	case e.Version < 1 || e.data == nil:
	case versions[e.Version] == nil:
		problems.Add(apierr.Path{"version"}, CodeUnknownType, "%d of %s is not in the catalog, which has %v",
			e.Version, e.Type, slices.Sorted(maps.Keys(versions)))
	default:
		versions[e.Version].Check(e.data, &problems)
	}
	return problems
}

func refusalOf(drafts []draft) error {
	var all apierr.Problems
	code := apierr.CodeValidation
	for i := range drafts {
		for _, detail := range drafts[i].problems {
			detail.Index = new(i)
			all = append(all, detail)
		}
		if code != apierr.CodeInvalidJSON {
			code = cmp.Or(drafts[i].refusal, code)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all.As(code)
}
