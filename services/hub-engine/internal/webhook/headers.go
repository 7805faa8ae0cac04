package webhook

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/services/hub-engine/internal/db"
	"github.com/nicetry/engines/services/hub-engine/internal/form"
)

func (s *Service) openHeaders(sealed []byte) (headers db.Headers, _ error) {
	text, err := s.engine.Keyring.Open(sealed)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &headers)
	return headers, err
}

// reservedHeaders starts the names that the hub or the connection sets.
var reservedHeaders = []string{
	"host:", "content-", "x-signature-256:", "x-event-id:", "x-event-timestamp:", "x-request-id:",
	"connection:", "transfer-encoding:", "te:", "trailer:", "upgrade:", "expect:", "keep-alive:", "proxy-",
}

func checkHeaders(f *form.Form, sent, stored db.Headers) db.Headers {
	headers, seen := db.Headers{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		value, lower, path := strings.TrimSpace(sent[name]), strings.ToLower(name), apierr.Path{"headers", name}
		switch {
		case !httpguts.ValidHeaderFieldName(name) || seen[lower]:
			f.Add(path, apierr.InvalidFormat, "must be a valid header name, given once")
		case slices.ContainsFunc(reservedHeaders, func(start string) bool { return strings.HasPrefix(lower+":", start) }):
			f.Add(path, apierr.InvalidValue, "is set by the hub, and cannot be replaced")
		case !httpguts.ValidHeaderFieldValue(value) || len(name)+len(value) > maxHeaderBytes:
			f.Add(path, apierr.InvalidFormat, "must be one line of at most %d bytes", maxHeaderBytes)
		case value == mask:
			var kept bool
			if value, kept = stored[name]; !kept {
				f.Add(path, apierr.InvalidValue, "is masked, but no value is stored for it and this host: send the real one")
			}
		}
		headers[name], seen[lower] = value, true
	}
	return headers
}
