package bind

import (
	"cmp"
	"encoding"
	"errors"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/nicetry/engines/pkg/apierr"
	"github.com/nicetry/engines/pkg/wire"
)

// The limits of any parameter, unless its schema is stricter.
const (
	MaxParamLength = 4096
	MaxParamValues = 500
)

const (
	inPath   = "path"
	inQuery  = "query"
	inHeader = "header"
)

// param is a field that comes from the path, the query or a header.
type param struct {
	in, name string
	alias    string
	fallback string
	comma    bool
	required bool
	nonBlank bool
	index    []int
	schema   *huma.Schema
}

func newParam(field reflect.StructField, registry huma.Registry) *param {
	for _, in := range []string{inPath, inQuery, inHeader} {
		if name := field.Tag.Get(in); name != "" {
			schema := huma.SchemaFromField(registry, field, "")
			schema.Nullable = false
			return &param{
				in: in, name: name, index: field.Index, schema: schema,
				alias:    field.Tag.Get("alias"),
				fallback: field.Tag.Get("default"),
				comma:    field.Tag.Get("comma") == "true",
				nonBlank: field.Tag.Get("nonBlank") == "true",
				required: in == inPath || field.Tag.Get("required") == "true",
			}
		}
	}
	return nil
}

func (p *param) describe() *huma.Param {
	described := &huma.Param{Name: p.name, In: p.in, Required: p.required, Description: p.schema.Description, Schema: p.schema}
	if p.alias != "" {
		described.Description = strings.TrimSpace(described.Description + " Also spelled `" + p.alias + "`.")
	}
	return described
}

func (p *param) accepts(queryName string) bool {
	if prefix, family := strings.CutSuffix(p.name, "*"); family {
		return strings.HasPrefix(queryName, prefix)
	}
	return p.in == inQuery && (queryName == p.name || p.alias != "" && queryName == p.alias)
}

// refuseUnknownParams exists because a filter that was ignored would return the wrong rows.
func (b *Binder) refuseUnknownParams(query url.Values, problems *apierr.Problems) {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if slices.ContainsFunc(b.params, func(p *param) bool { return p.accepts(name) }) {
			continue
		}
		var known []string
		for _, p := range b.params {
			if p.in == inQuery {
				known = append(known, p.name)
			}
		}
		problems.Add(apierr.Path{name}, apierr.UnknownField, "is not a query parameter of this route, which takes %s", cmp.Or(strings.Join(known, ", "), "none"))
	}
}

// texts is the values that were sent. An empty one counts as absent, as a form's blank field does.
func (p *param) texts(request Request) []string {
	var texts []string
	switch p.in {
	case inPath:
		texts = []string{request.Path(p.name)}
	case inHeader:
		texts = []string{request.Header.Get(p.name)}
	default:
		texts = slices.Clone(request.Query[p.name])
		if p.alias != "" {
			texts = append(texts, request.Query[p.alias]...)
		}
	}
	if p.comma {
		texts = strings.Split(strings.Join(texts, ","), ",")
		for i := range texts {
			texts[i] = strings.TrimSpace(texts[i])
		}
	}
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	if len(texts) == 0 && p.fallback != "" {
		return []string{p.fallback}
	}
	return texts
}

func (p *param) bind(registry huma.Registry, request Request, field reflect.Value, problems *apierr.Problems) {
	if field.Kind() == reflect.Map {
		p.bindFamily(request.Query, field, problems)
		return
	}
	path := apierr.Path{p.name}
	switch texts := p.texts(request); {
	case len(texts) == 0:
		if p.required {
			problems.Add(path, apierr.Required, "is required")
		} else if p.nonBlank && !request.Lenient && (request.Query.Has(p.name) || request.Query.Has(p.alias)) {
			problems.Add(path, apierr.InvalidValue, "must not be blank: give a value to look for, or leave it out to get every row")
		}
	case len(texts) > MaxParamValues:
		problems.Add(path, apierr.TooBig, "must have at most %d values", MaxParamValues)
	case p.schema.Type == huma.TypeArray:
		field.Set(reflect.MakeSlice(field.Type(), len(texts), len(texts)))
		for i, text := range texts {
			setChecked(registry, p.schema.Items, text, field.Index(i), path, problems)
		}
	case len(slices.Compact(texts)) > 1:
		problems.Add(path, apierr.InvalidValue, "must be given only once")
	default:
		setChecked(registry, p.schema, texts[0], field, path, problems)
	}
}

func (p *param) bindFamily(query url.Values, field reflect.Value, problems *apierr.Problems) {
	members := map[string]string{}
	for name, texts := range query {
		if !p.accepts(name) || texts[0] == "" {
			continue
		}
		if err := cmp.Or(checkText(name), checkText(texts[0])); err != nil {
			problems.Add(apierr.Path{name}, apierr.InvalidValue, "%s", err)
		} else if len(texts) > 1 {
			problems.Add(apierr.Path{name}, apierr.InvalidValue, "must be given only once")
		}
		members[name[len(p.name)-1:]] = texts[0]
	}
	if len(members) > 0 {
		field.Set(reflect.ValueOf(members))
	}
}

func setChecked(registry huma.Registry, schema *huma.Schema, text string, field reflect.Value, path apierr.Path, problems *apierr.Problems) {
	value, err := set(enumSpelling(schema, text), field)
	if err != nil {
		problems.Add(path, apierr.InvalidFormat, "%s", wire.Complaint(err))
		return
	}
	validate(registry, schema, value, path, false, problems)
}

// set parses the text into the field, and returns it as the JSON value that its schema describes.
func set(text string, field reflect.Value) (any, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	if field.Type() == reflect.TypeFor[uuid.UUID]() && uuid.Validate(text) != nil {
		return nil, errors.New(mustBeUUID)
	}
	if custom, ok := reflect.TypeAssert[encoding.TextUnmarshaler](field.Addr()); ok {
		return text, custom.UnmarshalText([]byte(text))
	}
	switch {
	case field.CanInt():
		number, err := strconv.ParseInt(text, 10, field.Type().Bits())
		if err != nil {
			return nil, errors.New("must be a whole number, and not a huge one")
		}
		field.SetInt(number)
		return number, nil
	case field.Kind() == reflect.Bool:
		truth, err := strconv.ParseBool(text)
		if err != nil {
			return nil, errors.New("must be true or false")
		}
		field.SetBool(truth)
		return truth, nil
	default:
		field.SetString(text)
		return text, nil
	}
}

func checkText(text string) error {
	switch {
	case len(text) > MaxParamLength:
		return errors.New("must be at most " + strconv.Itoa(MaxParamLength) + " bytes long")
	case !utf8.ValidString(text) || strings.IndexByte(text, 0) >= 0:
		return errors.New("must be UTF-8 text without the NUL character")
	}
	return nil
}
