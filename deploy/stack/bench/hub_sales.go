package bench

import (
	"context"
	"fmt"
	"strings"
	"time"
)

const importedContacts = 20_000

// salesReads are grouped by their target in milliseconds.
var salesReads = []struct {
	limit float64
	paths []string
}{
	{100, []string{
		"/pipelines/{pipeline}/board",
		"/pipelines/{pipeline}/board?owner_id={owner}",
		"/pipelines/{pipeline}/board?tag=permuta",
	}},
	{300, []string{
		"/reports/funnel?pipeline_id={pipeline}",
		"/reports/funnel?pipeline_id={pipeline}&source=web",
		"/reports/forecast?pipeline_id={pipeline}",
	}},
	{30, []string{
		"/cards?q=departamento",
		"/cards?q=agronomia",
		"/cards?q=ref.+4321",
		"/cards?q=castillo",
		"/cards?q=zz",
		"/cards?fields.barrio=Palermo",
		"/cards?fields.barrio=Boedo&fields.ambientes=6",
		"/cards?fields.barrio=Tigre",
		"/cards?sort=-amount",
		"/cards?outcome=won&sort=expected_close_date",
		"/contacts?q=maria",
		"/contacts?q=begona+etcheverry",
		"/contacts?q=cliente4321",
		"/contacts?phone=1140000123",
	}},
}

func (s *session) sales(ctx context.Context) error {
	return s.withServer(ctx, setup{command: s.binary("hub-engine")}, func(hub *server) error {
		size := s.size(100_000)
		a, err := newAgency(ctx, hub, tenantSlug, size, size)
		if err != nil {
			return err
		}
		if _, err := hammer(ctx, hub.tenant, times(size), a.advance); err != nil {
			return err
		}
		if err := hub.settle(ctx); err != nil {
			return err
		}
		values := strings.NewReplacer("{pipeline}", a.pipeline.ID, "{owner}", a.owners[0])
		for _, group := range salesReads {
			if err := s.timeReads(ctx, hub, expand(group.paths, values), group.limit); err != nil {
				return err
			}
		}
		return s.timeImport(ctx, hub, size)
	})
}

func (s *session) timeImport(ctx context.Context, hub *server, first int) error {
	for _, pass := range []struct {
		name    string
		creates int
	}{{"import of 20,000 contacts", importedContacts}, {"the same again", 0}} {
		started := time.Now()
		created, err := importContacts(ctx, hub.tenant, first, first+importedContacts)
		if err != nil {
			return err
		}
		if len(created) != pass.creates {
			return fmt.Errorf("%s created %d contacts, not %d", pass.name, len(created), pass.creates)
		}
		s.under(pass.name, time.Since(started).Seconds(), 10, "s")
	}
	return nil
}
