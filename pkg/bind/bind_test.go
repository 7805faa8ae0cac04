package bind_test

import (
	"net/http"
	"net/url"
	"reflect"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/bind"
)

type input struct {
	Owner  *uuid.UUID        `query:"owner_id" alias:"owner"`
	Phone  string            `query:"phone" nonBlank:"true"`
	Tags   []string          `query:"tag" comma:"true" enum:"a,b,c"`
	Fields map[string]string `query:"fields.*"`
	Limit  int               `query:"limit" default:"100" maximum:"500"`
	Body   struct {
		Items []struct {
			Name string `json:"name" maxLength:"3"`
		} `json:"items,omitempty"`
		Kind  string     `json:"kind,omitempty" enum:"reunion,visita"`
		Owner *uuid.UUID `json:"owner,omitzero" format:"uuid" nullable:"true"`
		Note  *string    `json:"note,omitzero"`
	}
}

func bound(t *testing.T, query, body string) (in input, err error) {
	t.Helper()
	values, err := url.ParseQuery(query)
	require.NoError(t, err)
	binder := bind.New(reflect.TypeFor[input](), bind.NewRegistry(), false)
	_, err = binder.Bind(bind.Request{Query: values, Header: http.Header{}, Body: []byte(body)}, &in)
	return in, err
}

func TestBindFillsEachKindOfField(t *testing.T) {
	t.Parallel()
	owner := uuid.New()
	in, err := bound(t, "owner="+owner.String()+"&tag=a,+B&tag=c&fields.rooms=2&limit=", "")
	require.NoError(t, err)
	assert.Equal(t, input{Owner: &owner, Tags: []string{"a", "b", "c"}, Fields: map[string]string{"rooms": "2"}, Limit: 100}, in)
}

func TestABodyIsReadAsItsSenderMeantIt(t *testing.T) {
	t.Parallel()
	in, err := bound(t, "", `{"kind":"Reunión ","owner":"","note":""}`)
	require.NoError(t, err)
	assert.Equal(t, []any{"reunion", (*uuid.UUID)(nil), new("")}, []any{in.Body.Kind, in.Body.Owner, in.Body.Note})
}

func TestARefusalNamesTheFieldAndWhatItAllows(t *testing.T) {
	t.Parallel()
	for request, message := range map[[2]string]string{
		{"owner=7"}:                           "owner_id must be an id as a read shows it, which is a UUID",
		{"phone="}:                            "phone must not be blank: give a value to look for, or leave it out to get every row",
		{"phone=1&phone=2"}:                   "phone must be given only once",
		{"phone=%00"}:                         "phone must be UTF-8 text without the NUL character",
		{"tag=d"}:                             "tag must be one of: a, b, c",
		{"limit=501"}:                         "limit must be <= 500",
		{"tags=a"}:                            "tags is not a query parameter of this route, which takes owner_id, phone, tag, fields.*, limit",
		{"", `{"items":[{}]}`}:                "items[0].name is required",
		{"", `{"items":[{"name":"four"}]}`}:   "items[0].name must have at most 3 characters",
		{"", `{"items":[{"name":"","N":1}]}`}: "items[0].N is not a known field; here the fields are name",
		{"limit=x", `{"items":7}`}:            "limit must be a whole number, and not a huge one (and 1 more in details)",
	} {
		_, err := bound(t, request[0], request[1])
		assert.EqualError(t, err, message)
	}
}
