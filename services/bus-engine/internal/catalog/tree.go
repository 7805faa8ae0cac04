package catalog

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/xeipuuv/gojsonschema"

	"github.com/nicetry/engines/pkg/apierr"
)

// The validator ignores keywords that it does not know, and follows a reference anywhere. So it never sees the
// admin's schema, but a copy made here of known keywords alone, in which every reference is to a numbered definition.

// reach is which values a keyword's subschemas apply to.
type reach int

const (
	sameValue   reach = iota
	oneMember         // Each member or item gets at most one subschema of this reach.
	everyMember       // These add up.
	nothing           // Definitions apply only through a reference.
)

var (
	// applicators hold subschemas: one or an array of them or, if named, an object of them.
	applicators = map[string]struct {
		reach reach
		named bool
	}{
		"allOf": {sameValue, false}, "anyOf": {sameValue, false}, "oneOf": {sameValue, false}, "not": {sameValue, false},
		"if": {sameValue, false}, "then": {sameValue, false}, "else": {sameValue, false}, "dependencies": {sameValue, true},
		"properties": {oneMember, true}, "additionalProperties": {oneMember, false},
		"items": {oneMember, false}, "additionalItems": {oneMember, false},
		"patternProperties": {everyMember, true}, "propertyNames": {everyMember, false}, "contains": {everyMember, false},
		"definitions": {nothing, true}, "$defs": {nothing, true},
	}
	assertions = []string{
		"type", "enum", "const", "format", "pattern", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum",
		"exclusiveMaximum", "multipleOf", "minItems", "maxItems", "uniqueItems", "required", "minProperties", "maxProperties",
	}
	annotations = []string{
		"title", "description", "default", "examples", "example", "$comment", "readOnly", "writeOnly", "deprecated",
		"contentMediaType", "contentEncoding",
	}
	rootAnnotations = []string{"$schema", "$id", "id"}
)

// node is one subschema.
type node struct {
	path     apierr.Path
	copied   any // What the validator gets: a bool, or an object of known keywords.
	ref      string
	weight   int // The most faults that its own keywords can report for one value.
	children [nothing][]*node
}

// tree is a schema's subschemas.
type tree struct {
	nodes    []*node // The root is first.
	byRef    map[string]int
	problems apierr.Problems
}

func readTree(document any) (*tree, error) {
	t := &tree{byRef: map[string]int{}}
	t.read(document, apierr.Path{"schema"}, "#")
	for _, n := range t.nodes {
		if n.ref == "" {
			continue
		}
		pointer, _ := url.PathUnescape(n.ref)
		target, found := t.byRef[pointer]
		if !found {
			t.problems.Add(append(n.path, "$ref"), apierr.InvalidValue, `must point to a subschema of this same schema, as "#/definitions/name" does`)
			continue
		}
		n.copied.(map[string]any)["$ref"] = "#/definitions/" + definitionName(target)
		n.children[sameValue] = []*node{t.nodes[target]}
	}
	return t, t.problems.Err()
}

func definitionName(index int) string { return "d" + strconv.Itoa(index) }

// document is the copy that the validator compiles.
func (t *tree) document() any {
	definitions := map[string]any{}
	for _, n := range t.nodes {
		if n.ref != "" {
			target := n.children[sameValue][0]
			definitions[definitionName(slices.Index(t.nodes, target))] = target.copied
		}
	}
	root := maps.Clone(t.nodes[0].copied.(map[string]any))
	root["definitions"] = definitions
	return root
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (t *tree) read(value any, path apierr.Path, pointer string) *node {
	n := &node{path: slices.Clip(path), copied: value, weight: 1}
	t.byRef[pointer] = len(t.nodes)
	t.nodes = append(t.nodes, n)
	keywords, isObject := value.(map[string]any)
	if !isObject {
		if _, isBool := value.(bool); !isBool {
			t.problems.Add(path, apierr.InvalidType, "must be a schema: an object, true or false")
		}
		return n
	}

	copied := map[string]any{}
	n.copied = copied
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		value, at := keywords[keyword], slices.Concat(path, apierr.Path{keyword})
		switch applicator, applies := applicators[keyword]; {
		case applies && applicator.reach == nothing:
			t.readSubschemas(n, keyword, value, pointer)
		case applies:
			copied[keyword] = t.readSubschemas(n, keyword, value, pointer)
		case slices.Contains(assertions, keyword):
			copied[keyword] = value
			t.readAssertion(n, keyword, value)
		case keyword == "$ref":
			if n.ref, _ = value.(string); n.ref == "" {
				t.problems.Add(at, apierr.InvalidType, "must be a string that starts with #")
			}
		case slices.Contains(annotations, keyword), strings.HasPrefix(keyword, "x-"):
		case slices.Contains(rootAnnotations, keyword) && pointer == "#":
		default:
			t.problems.Add(at, apierr.UnknownField, "would not be enforced: use the keywords of JSON Schema drafts 4 to 7")
		}
	}
	if n.ref != "" && len(copied) > 0 {
		t.problems.Add(path, apierr.InvalidValue, "has keywords beside $ref, which would be ignored: put them and the $ref in an allOf")
	}
	return n
}

func (t *tree) readAssertion(n *node, keyword string, value any) {
	if names, isList := value.([]any); isList && keyword == "required" {
		n.weight += len(names)
	}
	if format, _ := value.(string); keyword == "format" && !gojsonschema.FormatCheckers.Has(format) {
		t.problems.Add(append(n.path, keyword), apierr.InvalidValue,
			"would not be enforced: the formats are date, time, date-time, email, hostname, ipv4, ipv6, uri, uri-reference, uuid and regex")
	}
}

// readSubschemas returns the copy of an applicator's value.
func (t *tree) readSubschemas(parent *node, keyword string, value any, pointer string) any {
	applicator := applicators[keyword]
	child := func(value any, steps ...any) any {
		var at strings.Builder
		at.WriteString(pointer + "/" + keyword)
		for _, step := range steps {
			if index, isIndex := step.(int); isIndex {
				step = strconv.Itoa(index)
			}
			at.WriteString("/" + pointerEscaper.Replace(step.(string)))
		}
		n := t.read(value, slices.Concat(parent.path, apierr.Path{keyword}, steps), at.String())
		if applicator.reach != nothing {
			parent.children[applicator.reach] = append(parent.children[applicator.reach], n)
		}
		return n.copied
	}

	if list, isList := value.([]any); isList && !applicator.named {
		copied := make([]any, len(list))
		for i, item := range list {
			copied[i] = child(item, i)
		}
		return copied
	}
	if !applicator.named {
		return child(value)
	}
	members, isObject := value.(map[string]any)
	if !isObject {
		t.problems.Add(append(parent.path, keyword), apierr.InvalidType, "must be an object")
	}
	copied := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if names, isList := members[name].([]any); isList && keyword == "dependencies" {
			copied[name] = names
			parent.weight += len(names)
		} else {
			copied[name] = child(members[name], name)
		}
	}
	return copied
}
