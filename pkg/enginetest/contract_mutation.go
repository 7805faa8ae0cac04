package enginetest

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/auth"
)

// Samples is a tenant that has rows, and the requests that would reach them.
type Samples struct {
	Slug, Key string
	// Param is the value of one of an operation's path parameters.
	Param func(operation Operation, name string) string
	// Bodies has, by operationId, those that cannot be made up from their schema.
	Bodies map[string]string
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
	f := c.start(t, c.FurnishEnv)
	f.add("a row")
	samples := Samples{Slug: "acme", Key: f.key, Param: func(Operation, string) string { return "" }}
	if c.Furnish != nil {
		samples = c.Furnish(t, f.Service)
	}
	client := f.Admin.With(auth.HeaderEngineKey, samples.Key).With(auth.HeaderActor, "test:mutation")

	operations := f.Operations()
	deletes := func(o Operation) int { return strings.Count(o.Method, http.MethodDelete) }
	slices.SortStableFunc(operations, func(a, b Operation) int { return deletes(a) - deletes(b) }) // The rows must last.
	for _, operation := range operations {
		pathWith := func(name, text string) string {
			given := map[string]string{"tenant": samples.Slug, name: text}
			return operation.FillPath(url.PathEscape(given["tenant"]), func(param gjson.Result) string {
				own := param.Get("name").Str
				return cmp.Or(given[own], samples.Param(operation, own), operation.Example(param))
			})
		}
		path, schema, body := pathWith("", ""), operation.bodySchema(), ""
		if schema.Exists() {
			body = cmp.Or(samples.Bodies[operation.Spec.Get("operationId").Str], operation.example(schema, 0))
		}
		send := func(path, body string) int {
			status := client.Do(operation.Method, path, body).Status
			assert.Less(t, status, http.StatusInternalServerError, "%s %.200s with %.200s", operation.Method, path, body)
			return status
		}

		for _, param := range operation.Spec.Get("parameters").Array() {
			for _, text := range hostileTexts {
				switch name := param.Get("name").Str; param.Get("in").Str {
				case "query":
					send(path+"?"+url.Values{name: {text}}.Encode(), body)
				case "path":
					send(pathWith(name, text), body)
				}
			}
		}
		for _, mutated := range operation.mutations(schema, body, 0) {
			send(path, mutated)
		}
		if c.Furnish != nil && operation.Method != http.MethodDelete {
			assert.NotContains(t, []int{http.StatusUnauthorized, http.StatusNotFound}, send(path, body), "%s %s reaches no row", operation.Method, path)
		}
	}
}

// mutations is the valid JSON with each value inside it, given or not, made hostile in turn.
func (o Operation) mutations(schema gjson.Result, valid string, depth int) (all []string) {
	inner := func(schema, valid gjson.Result) []string {
		if depth == maxDepth {
			return hostileValues
		}
		return append(o.mutations(schema, cmp.Or(valid.Raw, o.example(schema, depth+1)), depth+1), hostileValues...)
	}
	schema = o.resolve(schema)
	if items := schema.Get("items"); items.Exists() {
		for _, item := range inner(items, gjson.Get(valid, "0")) {
			all = append(all, "["+item+"]")
		}
	}
	for field, property := range schema.Get("properties").ForEach {
		if property.Get("readOnly").Bool() && !property.Get("type").Exists() {
			continue // It is skipped unread.
		}
		var others []string
		for name, value := range gjson.Parse(valid).ForEach {
			if name.Str != field.Str {
				others = append(others, name.Raw+":"+value.Raw+",")
			}
		}
		for _, value := range inner(property, gjson.Get(valid, field.Str)) {
			all = append(all, "{"+strings.Join(others, "")+field.Raw+":"+value+"}")
		}
	}
	return all
}
