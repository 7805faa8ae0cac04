// Package members takes a row's JSON apart and puts it together again, for what treats any row field by field: the
// history's diffs, and `select`.
package members

import (
	"github.com/tidwall/gjson"

	"github.com/nicetry/engines/pkg/wire"
)

// Member is one field of a row as the API shows it. Its name needs no escaping.
type Member struct{ Name, JSON string }

// Of is a row's fields, in order.
func Of(row any) ([]Member, error) {
	text, err := wire.Marshal(row)
	members := make([]Member, 0, 32)
	for name, value := range gjson.ParseBytes(text).ForEach {
		members = append(members, Member{Name: name.Str, JSON: value.Raw})
	}
	return members, err
}

// Object writes members as a JSON object.
func Object(members []Member) []byte {
	text := append(make([]byte, 0, 64*len(members)), '{')
	for i, member := range members {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(append(text, '"'), member.Name...), '"', ':'), member.JSON...)
	}
	return append(text, '}')
}
