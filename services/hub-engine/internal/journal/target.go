package journal

import (
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/pg"
)

// Precondition is a write's optional If-Match header.
type Precondition struct {
	IfMatch string `header:"If-Match" doc:"The ETag that was read, which is the updated_at in quotes. 412 if the row has changed since."`
}

// Target is the row that a patch or a delete is for.
type Target struct {
	ID uuid.UUID `path:"id" format:"uuid"`
	Precondition
}

// ETag names the row's current version.
func ETag(row Row) string {
	_, updatedAt := row.Version()
	return `"` + updatedAt.Format(time.RFC3339Nano) + `"`
}

// Check refuses a row that has changed since the caller read it. The write must hold the row's lock.
func (p Precondition) Check(row Row) error {
	if p.IfMatch == "" || p.IfMatch == "*" {
		return nil
	}
	_, updatedAt := row.Version()
	for tag := range strings.SplitSeq(p.IfMatch, ",") {
		// A proxy that compresses a response weakens its tag.
		read, err := time.Parse(time.RFC3339Nano, strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`))
		if err == nil && read.Equal(updatedAt) {
			return nil
		}
	}
	return apierr.New(http.StatusPreconditionFailed, apierr.CodePreconditionFailed,
		"the row has changed since it was read: its ETag is now %s", ETag(row))
}

// Admit judges the result of locking the target: a 404 if there is no such row, and a 412 if it has changed.
func (t Target) Admit(entity Entity, row Row, err error) error {
	if err != nil {
		return entity.Missing(err, t.ID)
	}
	return t.Check(row)
}

// Missing turns a query's "no rows" into the 404 for that id, and leaves any other result as it is.
func (e Entity) Missing(err error, id uuid.UUID) error {
	if pg.NoRows(err) {
		return apierr.NotFound(string(e), id)
	}
	return err
}
