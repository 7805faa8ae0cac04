// Package sweep times every operation of an engine, through REST and MCP, on two sizes of data side
// by side. The calls come from a script, which must leave none of the OpenAPI document's operations out.
//
// A script is lines of text. Besides blank lines and # comments there are three kinds:
//
//	as admin                              the admin key signs the calls that follow
//	as $slug $key                         a tenant's key does, and paths are below that tenant
//	POST /cards {"title":"$n"} => card=id  a call, and variables to take from its answer
//
// The right side of a capture is a gjson path, or "cursor" for the next page. $n is different in each
// pass. A call that ends in (rows) covers rows in proportion to the data, and may grow with it. It
// also empties the caches, which slows the next calls, so such calls are best kept together.
package sweep

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The scripts of the two engines.
var (
	//go:embed bus.txt
	Bus string
	//go:embed hub.txt
	Hub string
)

// step is one call of a script.
type step struct {
	slug, key          string // Both empty for the admin.
	method, path, body string
	captures           map[string]string
	coversRows         bool
}

func (s step) String() string {
	label := strings.TrimSpace(s.method + " " + s.path + " " + s.body)
	if s.slug != "" && s.slug != "$tenant" {
		label = s.slug + ": " + label
	}
	return label
}

func parse(script string) (steps []step, _ error) {
	var caller step
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		switch words := strings.Fields(line); {
		case line == "" || line[0] == '#':
		case line == "as admin":
			caller = step{}
		case words[0] == "as" && len(words) == 3:
			caller = step{slug: words[1], key: words[2]}
		case len(words) >= 2 && words[1][0] == '/':
			call := caller
			line, call.coversRows = strings.CutSuffix(line, " (rows)")
			line, captures, _ := strings.Cut(line, " => ")
			call.method, call.path, call.captures = words[0], words[1], map[string]string{}
			_, call.body, _ = strings.Cut(line, call.path+" ")
			for capture := range strings.FieldsSeq(captures) {
				name, from, _ := strings.Cut(capture, "=")
				call.captures[name] = from
			}
			steps = append(steps, call)
		default:
			return nil, fmt.Errorf("the script's line %q is neither a call nor a caller", line)
		}
	}
	return steps, nil
}

// document is as much of OpenAPI as names the operations: their paths, and then their methods.
type document struct {
	Paths map[string]map[string]struct{}
}

// uncovered lists the operations that no step calls. Every call through MCP covers its endpoint.
func (d document) uncovered(steps []step) []string {
	left := map[string]bool{}
	for path, methods := range d.Paths {
		for method := range methods {
			left[strings.ToUpper(method)+" "+path] = true
		}
	}
	delete(left, "POST /{tenant}/mcp")
	for _, s := range steps {
		delete(left, s.method+" "+d.route(s))
	}
	return slices.Sorted(maps.Keys(left))
}

// route picks a step's path as a router does: /cards/by-identity wins over /cards/{id}.
func (d document) route(s step) (best string) {
	path, _, _ := strings.Cut(s.path, "?")
	if s.slug != "" {
		path = "/{tenant}" + path
	}
	for pattern := range d.Paths {
		fits := slices.EqualFunc(strings.Split(pattern, "/"), strings.Split(path, "/"), func(want, got string) bool {
			return want == got || want != "{tenant}" && strings.HasPrefix(want, "{")
		})
		if fits && (best == "" || strings.Count(pattern, "{") < strings.Count(best, "{")) {
			best = pattern
		}
	}
	return best
}
