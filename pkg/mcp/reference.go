package mcp

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// Reference writes the routes and fields of an OpenAPI document compactly enough for an agent's context.
func Reference(api *huma.OpenAPI) string {
	r := reference{registry: api.Components.Schemas}
	var tenant, others strings.Builder
	for _, path := range slices.Sorted(maps.Keys(api.Paths)) {
		item := api.Paths[path]
		for _, operation := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if operation == nil {
				continue
			}
			if relative, ok := strings.CutPrefix(path, "/{tenant}"); !ok {
				r.writeOperation(&others, path, operation)
			} else if relative != "/mcp" {
				r.writeOperation(&tenant, relative, operation)
			}
		}
	}

	var shapes strings.Builder
	for len(r.undefined) > 0 { // Defining one shape may name more.
		name := r.undefined[0]
		r.undefined = r.undefined[1:]
		fmt.Fprintf(&shapes, "- %s: %s\n", name, r.shape(r.registry.Map()[name]))
	}
	return "## Tenant routes\n\nOver REST, put /{tenant} in front. With the `api` tool, use them as they are. " +
		"A ? marks what is optional.\n\n" + tenant.String() +
		"\n## Other routes\n\nThese are for REST only.\n\n" + others.String() +
		"\n## Shapes\n\n" + shapes.String()
}

type reference struct {
	registry  huma.Registry
	named     []string // The schemas mentioned so far.
	undefined []string // Those of them that are not yet written out.
}

func (r *reference) writeOperation(out *strings.Builder, path string, operation *huma.Operation) {
	fmt.Fprintf(out, "- `%s %s` %s", operation.Method, path, operation.Description)
	var query []string
	for _, param := range operation.Parameters {
		if param.In == "query" && param.Name != "limit" && param.Name != "cursor" {
			query = append(query, r.field(param.Name, param.Required, param.Schema))
		} else if param.In == "query" {
			query = append(query, param.Name+"?")
		}
	}
	if len(query) > 0 {
		fmt.Fprintf(out, " Query: %s.", strings.Join(query, ", "))
	}
	if body := operation.RequestBody; body != nil {
		fmt.Fprintf(out, " Body: %s.", r.shape(body.Content["application/json"].Schema))
	}
	statuses := slices.DeleteFunc(slices.Sorted(maps.Keys(operation.Responses)), func(s string) bool { return s[0] != '2' })
	fmt.Fprintf(out, " → %s", strings.Join(statuses, " or "))
	if content := operation.Responses[statuses[0]].Content["application/json"]; content != nil {
		fmt.Fprintf(out, " %s", r.shape(content.Schema))
	}
	out.WriteByte('\n')
}

func (r *reference) field(name string, required bool, schema *huma.Schema) string {
	if !required {
		name += "?"
	}
	text := name + ": " + r.shape(schema)
	if schema.Minimum != nil && schema.Maximum != nil {
		text += fmt.Sprintf(" %.0f..%.0f", *schema.Minimum, *schema.Maximum)
	}
	if schema.Nullable && required {
		text += " or null"
	}
	if schema.Description != "" {
		text += " (" + strings.TrimSuffix(schema.Description, ".") + ")"
	}
	return text
}

func (r *reference) shape(schema *huma.Schema) string {
	var parts []string
	switch {
	case schema.Ref != "":
		name := schema.Ref[strings.LastIndexByte(schema.Ref, '/')+1:]
		if !slices.Contains(r.named, name) {
			r.named, r.undefined = append(r.named, name), append(r.undefined, name)
		}
		return name
	case len(schema.OneOf)+len(schema.AnyOf) > 0:
		for _, option := range slices.Concat(schema.OneOf, schema.AnyOf) {
			parts = append(parts, r.shape(option))
		}
		return strings.Join(parts, " or ")
	case len(schema.Enum) > 0:
		for _, value := range schema.Enum {
			parts = append(parts, fmt.Sprint(value))
		}
		return strings.Join(parts, "|")
	case schema.Items != nil:
		return "[" + r.shape(schema.Items) + "]"
	case len(schema.Properties) > 0:
		for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
			if property := schema.Properties[name]; !property.ReadOnly {
				parts = append(parts, r.field(name, slices.Contains(schema.Required, name), property))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case schema.Type == huma.TypeString && schema.Format != "":
		return schema.Format
	case schema.Type == "":
		return "any"
	default:
		return schema.Type
	}
}
