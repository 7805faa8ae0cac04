package api_test

import (
	"net/http"
	"testing"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/enginetest"
	"github.com/nicetry/engines/services/bus-engine/internal/bustest"
)

type counts = bustest.Counts

func start(t *testing.T) (*bustest.Bus, bustest.Tenant) {
	t.Helper()
	t.Parallel()
	b := bustest.Start(t, enginetest.Setup{})
	return b, b.Acme
}

func invalid(r *enginetest.Response, mentions ...string) *enginetest.Response {
	return r.Refused(http.StatusBadRequest, apierr.CodeValidation, mentions...)
}

func forbidden(r *enginetest.Response, mentions ...string) {
	r.Refused(http.StatusForbidden, apierr.CodeForbidden, mentions...)
}

func missing(r *enginetest.Response, mentions ...string) {
	r.Refused(http.StatusNotFound, apierr.CodeNotFound, mentions...)
}

func conflict(r *enginetest.Response, mentions ...string) {
	r.Refused(http.StatusConflict, apierr.CodeConflict, mentions...)
}
