package eventlog

import (
	"bytes"
	"errors"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/event"
	"github.com/nicetry/engines/pkg/wire"
)

// NewEvent is an event as its publisher sends it.
type NewEvent struct {
	ID        *string       `json:"id,omitempty" doc:"A ULID. Send one to make a retry safe: a repeated id is not stored again."`
	Type      string        `json:"type" example:"whatsapp.message.received" doc:"A type of the catalog."`
	Subject   string        `json:"subject" minLength:"1" maxLength:"512" example:"contact:1:5491123456789" doc:"The entity it is about. Order is kept for each subject."`
	Data      wire.Object   `json:"data,omitempty" doc:"It must fit the type's schema. Never put secrets in it."`
	Version   *int32        `json:"version,omitempty" minimum:"1" doc:"1 unless given."`
	Time      *wire.Instant `json:"time,omitempty" doc:"When it happened, with a zone. Now, unless given."`
	Actor     string        `json:"actor,omitempty" doc:"The request's X-Actor, unless given."`
	RequestID string        `json:"requestId,omitempty" doc:"The request's X-Request-Id, unless given."`
	Tenant    string        `json:"tenant,omitempty" doc:"If given, the tenant of the key."`
	Source    string        `json:"source,omitempty" doc:"If given, the type's owner."`
}

const knownFields = "id, type, subject, data, version, time, actor, requestId, tenant, source"

// Batch is the body of a publish: one event, or an array of them.
type Batch struct{ drafts []draft }

// draft is one event of a batch on its way through validation.
type draft struct {
	NewEvent
	unreadable bool
	problems   apierr.Problems
	// refusal is the code of the whole batch's refusal, if this event calls for a particular one.
	refusal string
}

// Schema implements huma.SchemaProvider.
func (Batch) Schema(registry huma.Registry) *huma.Schema {
	one := registry.Schema(reflect.TypeFor[NewEvent](), true, "")
	many := &huma.Schema{Type: huma.TypeArray, Items: one, MinItems: new(1), MaxItems: new(event.MaxBatch)}
	return &huma.Schema{OneOf: []*huma.Schema{one, many}}
}

// ReadBody implements bind.SelfChecking. It refuses only what is no batch at all: an event's own faults are kept,
// to be reported with those of the others.
func (b *Batch) ReadBody(text []byte) error {
	items, err := split(text)
	if err != nil {
		return err
	}
	b.drafts = make([]draft, len(items))
	for i, item := range items {
		b.drafts[i].read(item)
	}
	return nil
}

var closedObjects = json.RejectUnknownMembers(true)

func (d *draft) read(item jsontext.Value) {
	if item.Kind() != '{' {
		d.unreadable = true
		d.problems = apierr.Problems{{Path: apierr.Path{}, Code: apierr.InvalidType, Message: "an event must be a JSON object"}}
		return
	}
	if d.decode(item, &d.NewEvent) {
		return
	}
	// The decoder stops at the first fault. Reading each member by itself finds the others, and what is sound.
	d.NewEvent = NewEvent{}
	for name, value := range gjson.ParseBytes(item).ForEach {
		if d.unreadable = d.refusal != "" || len(d.problems) >= apierr.MaxDetails; d.unreadable {
			return
		}
		if member := []byte("{" + name.Raw + ":" + value.Raw + "}"); !d.faulty(name.Str) && d.decode(member, new(NewEvent)) {
			d.decode(member, &d.NewEvent)
		}
	}
}

// decode notes the first fault of an object, and reports whether it had none.
func (d *draft) decode(object []byte, into *NewEvent) bool {
	refusal, failed := errors.AsType[*apierr.Error](wire.NamingFields(wire.Unmarshal(object, into, closedObjects), knownFields))
	switch {
	case !failed:
	case refusal.Code == apierr.CodeInvalidJSON:
		d.refusal = refusal.Code
		d.problems = append(d.problems, apierr.Detail{Path: apierr.Path{}, Code: refusal.Code, Message: refusal.Message})
	default:
		d.problems = append(d.problems, refusal.Details...)
	}
	return !failed
}

func (d *draft) faulty(field string) bool {
	return slices.ContainsFunc(d.problems, func(p apierr.Detail) bool { return len(p.Path) > 0 && p.Path[0] == field })
}

// split checks the syntax of the whole body, and returns its items as slices of it.
func split(text []byte) (items []jsontext.Value, err error) {
	// What is wrong with an item's text is left for that item's own reading, which knows its index.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	readItem := func() error {
		item, err := decoder.ReadValue()
		end := int(decoder.InputOffset())
		items = append(items, text[end-len(item):end])
		return err
	}
	if decoder.PeekKind() == '[' {
		_, err = decoder.ReadToken()
		for err == nil && len(items) <= event.MaxBatch && decoder.PeekKind() != ']' {
			err = readItem()
		}
		if err == nil && len(items) <= event.MaxBatch {
			_, err = decoder.ReadToken()
		}
	} else if len(text) > 0 {
		err = readItem()
	}

	switch {
	case err != nil:
		return nil, wire.Refusal(err)
	case len(items) == 0 || len(items) > event.MaxBatch:
		var problems apierr.Problems
		problems.Add(apierr.Path{}, apierr.InvalidValue, "must be an event, or an array of 1 to %d events", event.MaxBatch)
		return nil, problems.Err()
	case int(decoder.InputOffset()) < len(text):
		return nil, wire.Refusal(errors.New("there is more text after the first value"))
	}
	return items, nil
}
