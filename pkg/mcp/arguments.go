package mcp

import (
	"bytes"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/idempotency"
	"github.com/nicetry/engines/pkg/wire"
)

const argumentsSchema = `{
	"type": "object",
	"required": ["method", "path"],
	"additionalProperties": false,
	"properties": {
		"method": {"type": "string", "enum": ["GET", "POST", "PUT", "PATCH", "DELETE"]},
		"path": {"type": "string", "description": "The route without the tenant, as help lists it."},
		"query": {"type": "object", "description": "Query parameters: strings, numbers, booleans, or arrays of them."},
		"body": {"description": "The JSON body."},
		"idempotency_key": {"type": "string", "description": "On a POST, makes a retry of this call safe for 24 hours."},
		"if_match": {"type": "string", "description": "Sent as If-Match. It counts only on a route whose description mentions it."}
	}
}`

// arguments keeps the query's and the body's values as text, so that numbers keep their digits.
type arguments struct {
	Method         string                    `json:"method"`
	Path           string                    `json:"path"`
	Query          map[string]jsontext.Value `json:"query"`
	Body           jsontext.Value            `json:"body"`
	IdempotencyKey string                    `json:"idempotency_key"`
	IfMatch        string                    `json:"if_match"`
}

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

func (o origin) newRequest(text []byte) (*http.Request, error) {
	var args arguments
	if len(text) > 0 {
		if err := wire.Unmarshal(text, &args, json.RejectUnknownMembers(true)); err != nil {
			return nil, wire.NamingFields(err, "method, path, query, body, idempotency_key, if_match")
		}
	}
	method := strings.ToUpper(args.Method)
	if !slices.Contains(methods, method) {
		return nil, apierr.Invalid("method", "must be one of %s", strings.Join(methods, ", "))
	}
	target, err := ResolvePath(o.base, args.Path)
	if err != nil {
		return nil, err
	}
	if target.RawQuery, err = encodeQuery(target.RawQuery, args.Query); err != nil {
		return nil, err
	}

	request, err := http.NewRequestWithContext(o.request.Context(), method, "/", bytes.NewReader(bodyText(args.Body)))
	if err != nil {
		return nil, err
	}
	request.URL, request.RemoteAddr = target, o.request.RemoteAddr
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(auth.HeaderActor, o.request.Header.Get(auth.HeaderActor))
	request.Header.Set("If-Match", args.IfMatch)
	if args.IdempotencyKey != "" {
		request.Header.Set(idempotency.Header, args.IdempotencyKey)
	}
	return request, nil
}

// ResolvePath places the path of an `api` call under base. It refuses a path that could leave base, and one that
// names the admin routes or the MCP endpoint.
func ResolvePath(base, given string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(given))
	if err != nil || parsed.Scheme != "" || parsed.Host != "" || parsed.Path == "" {
		return nil, apierr.Invalid("path", "must be a route's path without a host or the tenant, such as /whoami")
	}
	if strings.Contains(given, "#") {
		return nil, apierr.Invalid("path", "must not contain #: put such a value in query")
	}
	// The checks read the decoded path, and the request is made from that same path.
	if slices.Contains(strings.Split(parsed.Path, "/"), "..") {
		return nil, apierr.Invalid("path", "must not contain ..")
	}
	cleaned := path.Clean("/" + parsed.Path)
	first, rest, _ := strings.Cut(strings.ToLower(cleaned[1:]), "/")
	if first == "admin" || first == "mcp" || base == "" && rest == "mcp" {
		return nil, apierr.Invalid("path", "must not be an admin route or the MCP endpoint")
	}
	return &url.URL{Path: base + cleaned, RawQuery: parsed.RawQuery}, nil
}

// encodeQuery adds the query argument to whatever query the path had.
func encodeQuery(inPath string, query map[string]jsontext.Value) (string, error) {
	values := url.Values{}
	for name, value := range query {
		items := []jsontext.Value{value}
		if value.Kind() == '[' {
			items = nil
			if err := wire.Unmarshal(value, &items); err != nil {
				return "", err
			}
		}
		for _, item := range items {
			switch item.Kind() {
			case 'n':
			case '"':
				text, _ := jsontext.AppendUnquote(nil, item) // It has been parsed once already.
				values.Add(name, string(text))
			case '0', 't', 'f':
				values.Add(name, string(item))
			default:
				return "", apierr.Invalid("query."+name, "must be a string, a number, a boolean, or an array of them")
			}
		}
	}
	return strings.Trim(inPath+"&"+values.Encode(), "&"), nil
}

// bodyText also reads a body that was sent as a string of JSON, as models often do. No route takes a bare string.
func bodyText(body jsontext.Value) []byte {
	switch body.Kind() {
	case 'n':
		return nil
	case '"':
		text, _ := jsontext.AppendUnquote(nil, body)
		return text
	default:
		return body
	}
}
