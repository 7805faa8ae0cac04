package engine

import (
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/bind"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/page"
)

// The names of the security schemes.
const (
	SchemeEngineKey = "engineKey"
	SchemeAdminKey  = "adminKey"
	SchemeBusToken  = "busToken"
)

func newDocument(spec Spec) *huma.OpenAPI {
	schemes := map[string]*huma.SecurityScheme{
		SchemeEngineKey: {Type: "apiKey", In: "header", Name: auth.HeaderEngineKey, Description: "A key of the tenant in the path."},
		SchemeAdminKey:  {Type: "apiKey", In: "header", Name: strings.ToLower(auth.HeaderAdminKey), Description: "ADMIN_API_KEY."},
	}
	if spec.BusTokens {
		schemes[SchemeBusToken] = &huma.SecurityScheme{
			Type: "http", Scheme: "bearer", BearerFormat: "JWT", Description: "A token from the bus's resolve, with the route's scope.",
		}
	}
	return &huma.OpenAPI{
		OpenAPI:    "3.1.0",
		Info:       &huma.Info{Title: spec.Name + "-engine", Description: spec.Summary + " The manual is at /llms.txt.", Version: Version},
		Components: &huma.Components{Schemas: bind.NewRegistry(), SecuritySchemes: schemes},
	}
}

// document adds an operation to the OpenAPI document, from the same types that serve it.
func (e *Engine) document(op *operation, zeroResult any) {
	described := e.describe(op.Route)
	op.binder.Describe(described)
	if op.Method != http.MethodGet {
		described.Parameters = append(described.Parameters, textParam(auth.HeaderActor, "header", "Who is acting, as <system>:<id>."))
	}
	if op.keyed() {
		described.Parameters = append(described.Parameters, textParam(idempotency.Header, "header",
			"Makes a retry safe: for 24 hours the same request gets the first one's answer."))
	}

	if responder, ok := zeroResult.(Responder); ok {
		_, zeroResult = responder.Respond(http.Header{})
	}
	for _, status := range []int{op.Status, op.AltStatus} {
		if status == 0 {
			continue
		}
		response := &huma.Response{Description: http.StatusText(status)}
		if status != http.StatusNoContent {
			response.Content = e.jsonOf(reflect.TypeOf(zeroResult), op.ID+"Result")
		}
		if _, list := op.newInput().(paged); list {
			response.Headers = map[string]*huma.Param{page.NextCursorHeader: textParam("", "", "The next page's cursor. The last page has none.")}
		}
		described.Responses[strconv.Itoa(status)] = response
	}
	e.api.AddOperation(described)
}

// describe is the part of an operation that its route alone decides.
func (e *Engine) describe(route Route) *huma.Operation {
	summary, _, _ := strings.Cut(route.Doc, ". ")
	described := &huma.Operation{
		OperationID: route.ID, Method: route.Method, Path: route.Path, Tags: []string{route.Tag},
		Summary: strings.TrimSuffix(summary, "."), Description: route.Doc,
		Responses: map[string]*huma.Response{
			"default": {Description: "A refusal or a failure.", Content: e.jsonOf(reflect.TypeFor[apierr.Error](), "")},
		},
	}
	switch {
	case strings.HasPrefix(route.Path, tenantPrefix):
		tenant := textParam(tenantParam, "path", "The tenant's slug.")
		tenant.Required = true
		described.Parameters = []*huma.Param{tenant}
		described.Security = []map[string][]string{{SchemeEngineKey: {}}}
		if e.spec.BusTokens && route.Scope != "" {
			described.Security = append(described.Security, map[string][]string{SchemeBusToken: {route.Scope}})
		}
	case strings.HasPrefix(route.Path, adminPrefix), route.Path == metricsPath:
		described.Security = []map[string][]string{{SchemeAdminKey: {}}}
	default:
		described.Security = []map[string][]string{{}} // Says that no credential is needed.
	}
	if !slices.ContainsFunc(e.api.Tags, func(tag *huma.Tag) bool { return tag.Name == route.Tag }) {
		e.api.Tags = append(e.api.Tags, &huma.Tag{Name: route.Tag})
	}
	return described
}

// documentUntyped adds a route whose body is not one of the engine's types.
func (e *Engine) documentUntyped(route Route, contentType string, schema *huma.Schema) *huma.Operation {
	described := e.describe(route)
	described.Responses["200"] = &huma.Response{Description: "OK", Content: map[string]*huma.MediaType{contentType: {Schema: schema}}}
	e.api.AddOperation(described)
	return described
}

func (e *Engine) jsonOf(t reflect.Type, nameHint string) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: e.api.Components.Schemas.Schema(t, true, nameHint)}}
}

func textParam(name, in, description string) *huma.Param {
	return &huma.Param{Name: name, In: in, Description: description, Schema: &huma.Schema{Type: huma.TypeString}}
}
