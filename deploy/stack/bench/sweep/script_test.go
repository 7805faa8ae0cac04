package sweep

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOperationWithoutACallIsNamed(t *testing.T) {
	t.Parallel()
	var spec document
	require.NoError(t, json.Unmarshal([]byte(`{"paths": {
		"/admin/tenants": {"get": {}, "post": {}},
		"/{tenant}/mcp": {"post": {}},
		"/{tenant}/tenants": {"get": {}},
		"/{tenant}/cards/by-identity": {"get": {}},
		"/{tenant}/cards/{id}": {"get": {}, "patch": {"operationId": "updateCard"}}
	}}`), &spec))
	steps, err := parse(`
		as admin
		GET /admin/tenants
		as $tenant $key
		GET /cards/by-identity?channel=web => card=0.id (rows)
		PATCH /cards/$card {"title": "a b"}`)
	require.NoError(t, err)

	assert.Equal(t, []string{"GET /{tenant}/cards/{id}", "GET /{tenant}/tenants", "POST /admin/tenants"}, spec.uncovered(steps))
	assert.Equal(t, step{
		slug: "$tenant", key: "$key", method: "GET", path: "/cards/by-identity?channel=web",
		captures: map[string]string{"card": "0.id"}, coversRows: true,
	}, steps[1])
	_, err = variables{"tenant": "acme", "key": "k"}.fill(steps[2])
	assert.EqualError(t, err, "$card has no value")
}
