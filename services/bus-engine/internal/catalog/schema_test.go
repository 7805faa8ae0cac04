package catalog_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
	"github.com/nicetry/engines/services/bus-engine/internal/catalog"
)

func check(t *testing.T, schema *catalog.Schema, data string) (problems apierr.Problems) {
	t.Helper()
	parsed, err := wire.ParseOpaque([]byte(data))
	require.NoError(t, err)
	schema.Check(parsed.(map[string]any), &problems)
	return problems
}

// doubling is a schema in which each of the definitions refers twice to the next.
func doubling(levels int) string {
	var definitions []string
	for i := range levels {
		definitions = append(definitions, fmt.Sprintf(`"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/d0","$defs":{%s,"d%d":{}}}`, strings.Join(definitions, ","), levels)
}

var refused = map[string]string{
	`{"$ref":"#"}`: "refers to itself",
	`{"definitions":{"a":{"not":{"$ref":"#/definitions/b"}},"b":{"anyOf":[{"$ref":"#/definitions/a"}]}}}`: "refers to itself",
	`{"dependencies":{"a":{"$ref":"#"}}}`:                       "refers to itself",
	`{"if":{"$ref":"#"}}`:                                       "refers to itself",
	`{"anyOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`: "checks of a single value",
	doubling(40):                                  "checks of a single value",
	`{"$ref":"#/definitions/none"}`:               "same schema",
	`{"$ref":"#/default","default":{"$ref":"#"}}`: "same schema",
	`{"$ref":"#/definitions/a","required":["x"],"definitions":{"a":{}}}`: "beside $ref",
	`{"properties":{"a":{"$id":"#a"}}}`:                                  "schema.properties.a.$id",
	`{"properties":{"a":{"prefixItems":[]}}}`:                            "schema.properties.a.prefixItems would not be enforced",
	`{"unevaluatedProperties":false}`:                                    "would not be enforced",
	`{"requried":["a"]}`:                                                 "would not be enforced",
	`{"format":"phone"}`:                                                 "would not be enforced",
	`{"type":"string"}`:                                                  "data always is",
	`{"type":"text"}`:                                                    "not valid JSON Schema",
	`{"pattern":"(?=a)"}`:                                                "not valid JSON Schema",
	`{"required":"a"}`:                                                   "not valid JSON Schema",
	`{"properties":{"a":7}}`:                                             "must be a schema",
	`{"minimum":1e9999999}`:                                              "float64",
	`{"description":"` + strings.Repeat("a", 64<<10) + `"}`:              "at most 65536 bytes",
}

func TestCompileRefusesWhatItCouldNotEnforceSafely(t *testing.T) {
	t.Parallel()
	for schema, cause := range refused {
		_, err := catalog.Compile([]byte(schema))
		assert.ErrorContains(t, err, cause, "%.200s", schema)
	}
}

func TestNoSchemaReadsAFileOrAURL(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema made a request") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	require.NoError(t, os.WriteFile(file, []byte(`{}`), 0o600))

	for _, target := range []string{server.URL, server.URL + "#/a", "file://" + file, "other.json"} {
		_, err := catalog.Compile([]byte(`{"$id":"` + server.URL + `/base","properties":{"a":{"$ref":"` + target + `"}}}`))
		assert.ErrorContains(t, err, "same schema", target)
	}
	schema, err := catalog.Compile([]byte(`{"$schema":"` + server.URL + `","$id":"` + server.URL + `","default":{"$ref":"` + server.URL + `"},
		"properties":{"$ref":{"$ref":"#/definitions/id"}},"definitions":{"id":{"const":{"$ref":"` + server.URL + `"}}}}`))
	require.NoError(t, err)
	assert.Empty(t, check(t, schema, `{"$ref":{"$ref":"`+server.URL+`"}}`))
	assert.NotEmpty(t, check(t, schema, `{"$ref":1}`))
}

var enforced = []struct{ schema, good, bad, path string }{
	{`{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"a":{"const":1}}}`, `{"a":1.0}`, `{"a":2}`, "data.a"},
	{`{"properties":{"a":{"minimum":1,"exclusiveMinimum":true}}}`, `{"a":2}`, `{"a":1}`, "data.a"},
	{`{"properties":{"a":{"maximum":9007199254740992}}}`, `{"a":9007199254740992}`, `{"a":9007199254740993}`, "data.a"},
	{`{"properties":{"a":{"multipleOf":1e-300}}}`, `{"a":1e300}`, `{"a":1e-301}`, "data.a"},
	{`{"properties":{"a":{"items":{"$ref":"#/$defs/a~1b"}}},"$defs":{"a/b":{"format":"date-time"}}}`, `{"a":["2026-10-07T14:03:11Z"]}`, `{"a":["soon"]}`, "data.a[0]"},
	{`{"required":["id"],"properties":{"left":{"$ref":"#"},"right":{"$ref":"#"}}}`, `{"id":1,"left":{"id":2}}`, `{"id":1,"left":{"id":2,"right":{}}}`, "data.left.right.id"},
	{`{"properties":{"id":{"type":"string"},"enum":{"$ref":"#/properties/id"}}}`, `{"enum":"a"}`, `{"enum":1}`, "data.enum"},
	{`{"dependencies":{"a":["b"]},"x-owner":"ops"}`, `{"a":1,"b":1}`, `{"a":1}`, "data"},
}

func TestEveryKeywordIsEnforced(t *testing.T) {
	t.Parallel()
	for _, c := range enforced {
		schema, err := catalog.Compile([]byte(c.schema))
		require.NoError(t, err, c.schema)
		assert.Empty(t, check(t, schema, c.good), c.schema)
		problems := check(t, schema, c.bad)
		require.NotEmpty(t, problems, c.schema)
		assert.Equal(t, c.path, problems[0].Path.String(), c.schema)
	}
}

func TestTheWorkOfOneEventIsBounded(t *testing.T) {
	t.Parallel()
	huge := `{"a":[` + strings.Repeat("0,", 250_000) + `0]}`
	shallow, err := catalog.Compile([]byte(`{"required":["a"]}`))
	require.NoError(t, err)
	assert.Empty(t, check(t, shallow, huge), "values that the schema never reaches cost nothing")

	deep, err := catalog.Compile([]byte(`{"properties":{"a":{"items":{"type":"string"}}}}`))
	require.NoError(t, err)
	assert.ErrorContains(t, check(t, deep, huge).Err(), "too many values")
	assert.Len(t, check(t, deep, `{"a":[`+strings.Repeat("0,", 50)+`0]}`), 10)
}

func FuzzSchema(f *testing.F) {
	for schema := range refused {
		f.Add(schema, `{"a":[[1]]}`)
	}
	for _, c := range enforced {
		f.Add(c.schema, c.bad)
	}
	f.Fuzz(func(t *testing.T, schemaText, dataText string) {
		schema, err := catalog.Compile([]byte(schemaText))
		if err != nil {
			var refusal *apierr.Error
			require.ErrorAs(t, err, &refusal)
			return
		}
		parsed, _ := wire.ParseOpaque([]byte(dataText))
		if data, ok := parsed.(map[string]any); ok {
			var problems apierr.Problems
			schema.Check(data, &problems)
			for _, problem := range problems {
				require.NotContains(t, problem.Message, "could not be checked")
			}
		}
	})
}
