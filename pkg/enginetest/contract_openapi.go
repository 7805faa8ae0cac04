package enginetest

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/auth"
)

func (c Contract) openAPI(t *testing.T) {
	f := c.start(t, nil)
	operations := f.Operations()
	assert.NotEmpty(t, operations)
	manual := f.Public.Get("/llms.txt").Body
	for name := range f.Public.Get("/openapi.json").JSON("components.schemas").Map() {
		if strings.Contains(manual, "["+name+"]") {
			assert.Contains(t, manual, "\n- "+name+": ", "the manual names %s and does not define it", name)
		}
	}
	for _, operation := range operations {
		name := operation.Method + " " + operation.Path
		for _, field := range []string{"operationId", "description", "tags.0", "security.0", "responses.default.content"} {
			assert.NotEmpty(t, operation.Spec.Get(field).String(), "%s lacks %s", name, field)
		}
		successes := 0
		for status, response := range operation.Spec.Get("responses").ForEach {
			if status.Str[0] == '2' {
				successes++
				assert.Equal(t, status.Str != "204", response.Get("content.*.schema").Exists(), "the body of %s %s", name, status.Str)
			}
		}
		assert.Positive(t, successes, name)
		assert.Len(t, operation.Spec.Get(`parameters.#(in=="path")#`).Array(), strings.Count(operation.Path, "{"), name)
	}
}

var (
	hostileValues = []string{
		`null`, `""`, `" "`, `"a\u0000"`, `"'; -- %_\\"`, `"2026-02-30"`, `"0000-01-01T00:00:00Z"`, `"` + strings.Repeat("é", 3000) + `"`,
		`-1`, `0.5`, `9007199254740993`, `1e308`, `true`, `[]`, `[null]`, `[""]`, `[{}]`, `{}`, `{"":null}`,
	}
	hostileTexts = []string{"a\x00", "\xff", "'; -- %_\\", "-1", "99999999999999999999", "2026-02-30", "*", strings.Repeat("é", 2000)}
)

// mutatedInput sends every operation a plausible request in which one value at a time is wrong. Whatever the engine
// makes of it, it must not fail.
func (c Contract) mutatedInput(t *testing.T) {
	f := c.start(t, nil)
	f.add("a row")
	client := f.Admin.With(auth.HeaderEngineKey, f.key).With(auth.HeaderActor, "test:mutation")

	for _, operation := range f.Operations() {
		path, schema, body := operation.FillPath("acme", operation.Example), operation.bodySchema(), ""
		if schema.Exists() {
			body = operation.example(schema, 0)
		}
		send := func(path, body string) {
			response := client.Do(operation.Method, path, body)
			assert.Less(t, response.Status, http.StatusInternalServerError, "%s %.200s with %.200s", operation.Method, path, body)
		}

		for _, param := range operation.Spec.Get("parameters").Array() {
			for _, text := range hostileTexts {
				switch name := param.Get("name").Str; param.Get("in").Str {
				case "query":
					send(path+"?"+url.Values{name: {text}}.Encode(), body)
				case "path":
					if name == "tenant" {
						send(operation.FillPath(url.PathEscape(text), operation.Example), body)
					} else {
						send(operation.FillPath("acme", func(other gjson.Result) string {
							if other.Get("name").Str == name {
								return text
							}
							return operation.Example(other)
						}), body)
					}
				}
			}
		}
		for field := range schema.Get("properties").ForEach {
			for _, value := range hostileValues {
				send(path, operation.object(schema, 0, field.Str, value))
			}
		}
	}
}
