package bind

import (
	"bytes"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/auth"
	"github.com/nicetry/engines/pkg/wire"
)

// SelfChecking is a body that reads and checks its own text, where the general way is too slow or its errors too
// coarse. Its schema is then only documentation.
type SelfChecking interface {
	ReadBody(text []byte) error
}

const actorField = "actor"

// body is the field named Body. An input without one accepts an empty object and nothing else.
type body struct {
	registry  huma.Registry
	index     []int // Nil without the field.
	schema    *huma.Schema
	withActor bool
}

func newBody(input reflect.Type, registry huma.Registry, withActor bool) *body {
	b := &body{registry: registry, withActor: withActor}
	if field, ok := input.FieldByName("Body"); ok {
		b.index = field.Index
		b.schema = huma.SchemaFromField(registry, field, input.Name()+"Body")
	} else {
		b.schema = &huma.Schema{Type: huma.TypeObject, AdditionalProperties: false, Properties: map[string]*huma.Schema{}}
	}
	if object := resolve(registry, b.schema); withActor && object.Properties != nil {
		object.Properties[actorField] = &huma.Schema{Type: huma.TypeString, Description: "Stands in for a missing X-Actor."}
		object.PrecomputeMessages()
	}
	return b
}

func (b *body) describe() *huma.RequestBody {
	if b.index == nil {
		return nil
	}
	object := resolve(b.registry, b.schema)
	return &huma.RequestBody{
		Required: len(object.Required) > 0 || object.Type != huma.TypeObject,
		Content:  map[string]*huma.MediaType{"application/json": {Schema: b.schema}},
	}
}

// bind adds what the schema finds to problems. It returns an error for what keeps it from checking any further.
func (b *body) bind(request Request, input reflect.Value, problems *apierr.Problems) (actor string, err error) {
	text := bytes.TrimSpace(request.Body)
	var field any
	if b.index != nil {
		field = input.FieldByIndex(b.index).Addr().Interface()
	}
	if own, ok := field.(SelfChecking); ok {
		return "", own.ReadBody(text)
	}
	if len(text) == 0 {
		if field == nil {
			return "", nil
		}
		text = []byte("{}")
	}

	value, text, err := parseTidy(b.registry, b.schema, text)
	if err != nil {
		return "", err
	}
	validate(b.registry, b.schema, value, nil, request.Lenient, problems)
	if object, ok := value.(map[string]any); ok && b.withActor {
		actor, _ = object[actorField].(string)
		if err := auth.CheckActor(actor); err != nil {
			problems.Add(apierr.Path{actorField}, apierr.InvalidValue, "%s", err)
		}
	}
	if field == nil || len(*problems) > 0 {
		return actor, nil
	}
	return actor, wire.Unmarshal(text, field)
}
