package sweep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/deploy/stack/rest"
	"github.com/nicetry/engines/pkg/page"
)

// Target is an engine with data in it.
type Target struct {
	Admin rest.Client
	// Vars are the variables that the script starts a pass with.
	Vars func(pass int) map[string]string
}

// Timing is how long one call took on one target, in each pass. An admin's call has no MCP.
type Timing struct{ REST, MCP []time.Duration }

// Result is one call of the script, with its timing on each target.
type Result struct {
	Call       string
	CoversRows bool
	On         []Timing
}

// Run plays the script that many times on each target through each protocol, all in turn, after one
// pass that is not timed. It fails on an operation that the script lacks, and on any answer but a 2xx.
func Run(ctx context.Context, script string, passes int, targets ...Target) ([]Result, error) {
	steps, err := parse(script)
	if err != nil {
		return nil, err
	}
	var spec document
	if err := targets[0].Admin.Get(ctx, "/openapi.json", &spec); err != nil {
		return nil, err
	}
	if missing := spec.uncovered(steps); len(missing) > 0 {
		return nil, fmt.Errorf("add these operations to the engine's script in deploy/stack/bench/sweep: %s", strings.Join(missing, ", "))
	}

	results := make([]Result, len(steps))
	for i, s := range steps {
		results[i] = Result{Call: s.String(), CoversRows: s.coversRows, On: make([]Timing, len(targets))}
	}
	for pass := range 2 * (passes + 1) {
		overMCP := pass%2 == 1
		for t, target := range targets {
			times, err := target.play(ctx, steps, pass, overMCP)
			if err != nil {
				return nil, err
			}
			for i, took := range times {
				switch timing := &results[i].On[t]; {
				case pass < 2:
				case overMCP && steps[i].slug != "":
					timing.MCP = append(timing.MCP, took)
				default:
					timing.REST = append(timing.REST, took)
				}
			}
		}
	}
	return results, nil
}

func (t Target) play(ctx context.Context, steps []step, pass int, overMCP bool) ([]time.Duration, error) {
	vars := variables{"n": strconv.Itoa(pass)}
	maps.Copy(vars, t.Vars(pass))
	times := make([]time.Duration, len(steps))
	for i, s := range steps {
		call, err := vars.fill(s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s, err)
		}
		answer, err := t.send(ctx, call, overMCP)
		times[i] = answer.Took
		if err != nil {
			return nil, err
		}
		for name, from := range s.captures {
			if vars[name] = gjson.GetBytes(answer.Body, from).String(); from == "cursor" {
				vars[name] = answer.Header.Get(page.NextCursorHeader)
			}
		}
	}
	return times, nil
}

func (t Target) send(ctx context.Context, call step, overMCP bool) (rest.Response, error) {
	client := t.Admin
	if call.slug != "" {
		client = rest.Tenant(t.Admin.URL, call.slug, call.key)
	}
	client.Actor = "bench:sweep"
	switch {
	case overMCP && call.slug != "":
		return client.SendOverMCP(ctx, call.method, call.path, json.RawMessage(call.body))
	case call.body == "":
		return client.Send(ctx, call.method, call.path, nil)
	default:
		return client.Send(ctx, call.method, call.path, json.RawMessage(call.body))
	}
}

type variables map[string]string

// fill replaces a step's variables. An empty one is an error, since it would turn a filter off.
func (v variables) fill(s step) (_ step, err error) {
	for _, text := range []*string{&s.slug, &s.key, &s.path, &s.body} {
		*text = os.Expand(*text, func(name string) string {
			if v[name] == "" {
				err = errors.Join(err, fmt.Errorf("$%s has no value", name))
			}
			return v[name]
		})
	}
	return s, err
}
