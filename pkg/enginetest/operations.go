package enginetest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDepth is how far into a body its schema is followed.
const maxDepth = 4

// Operation is one route of an engine's OpenAPI document.
type Operation struct {
	Method, Path string
	Spec         gjson.Result
	document     gjson.Result
}

// Operations is the engine's route table, for tests that every route must pass.
func (s *Service) Operations() (operations []Operation) {
	s.t.Helper()
	document := gjson.Parse(s.Public.Get("/openapi.json").Expect(http.StatusOK).Body)
	for path, item := range document.Get("paths").ForEach {
		for method, spec := range item.ForEach {
			operations = append(operations, Operation{Method: strings.ToUpper(method.Str), Path: path.Str, Spec: spec, document: document})
		}
	}
	return operations
}

// FillPath is the operation's path for the tenant, with value choosing each other parameter.
func (o Operation) FillPath(tenant string, value func(param gjson.Result) string) string {
	path := strings.Replace(o.Path, "{tenant}", tenant, 1)
	for _, param := range o.Spec.Get(`parameters.#(in=="path")#`).Array() {
		path = strings.Replace(path, "{"+param.Get("name").Str+"}", url.PathEscape(value(param)), 1)
	}
	return path
}

// Example is a value that a parameter would accept, and that names nothing.
func (o Operation) Example(param gjson.Result) string {
	return gjson.Parse(o.example(param.Get("schema"), 0)).String()
}

func (o Operation) bodySchema() gjson.Result {
	return o.resolve(o.Spec.Get(`requestBody.content.application/json.schema`))
}

func (o Operation) resolve(schema gjson.Result) gjson.Result {
	if first := schema.Get("[oneOf.0,anyOf.0].0"); first.Exists() {
		schema = first
	}
	if ref, ok := strings.CutPrefix(schema.Get("$ref").Str, "#/"); ok {
		return o.document.Get(strings.ReplaceAll(ref, "/", "."))
	}
	return schema
}

// example is JSON that the schema is likely to accept, with only the required fields.
func (o Operation) example(schema gjson.Result, depth int) string {
	schema = o.resolve(schema)
	for _, given := range []string{"examples.0", "enum.0", "minimum"} {
		if value := schema.Get(given); value.Exists() {
			return value.Raw
		}
	}
	switch kind := schema.Get("type").Array(); {
	case len(kind) == 0, depth > maxDepth:
		return `{}`
	case kind[0].Str == "object":
		return o.object(schema, depth)
	case kind[0].Str == "array":
		return "[" + o.example(schema.Get("items"), depth+1) + "]"
	case kind[0].Str == "boolean":
		return "true"
	case kind[0].Str == "string":
		return `"00000000-0000-4000-8000-000000000001"`
	default:
		return "1"
	}
}

func (o Operation) object(schema gjson.Result, depth int) string {
	var members []string
	required := Column(schema.Get("required").Array(), "@this")
	for field, property := range schema.Get("properties").ForEach {
		if slices.Contains(required, field.Str) {
			members = append(members, field.Raw+":"+o.example(property, depth+1))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}
