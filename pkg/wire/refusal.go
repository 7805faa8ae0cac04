package wire

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nicetry/engines/pkg/apierr"
)

// Refusal turns an error of the JSON library into the 400 that tells the caller where and why.
func Refusal(err error) error {
	if refusal, ok := errors.AsType[*apierr.Error](err); ok {
		return refusal
	}
	var problems apierr.Problems
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if !errors.Is(err, jsontext.ErrDuplicateName) {
			return invalidJSON(fmt.Sprintf("%v, at byte %d", syntax.Err, syntax.ByteOffset))
		}
		problems.Add(pathOf(syntax.JSONPointer), apierr.InvalidValue, "appears twice in its object")
		return problems.Err()
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return invalidJSON(err.Error())
	}
	switch path := pathOf(meaning.JSONPointer); {
	case strings.HasSuffix(err.Error(), "must be string type"): // The library does not export this error.
		problems.Add(path, apierr.InvalidType, "must be a string")
	case meaning.Err == nil, errors.Is(err, strconv.ErrSyntax), errors.Is(err, strconv.ErrRange):
		problems.Add(path, apierr.InvalidType, "must be %s", describe(meaning.GoType))
	case errors.Is(err, json.ErrUnknownName):
		problems.Add(path, apierr.UnknownField, "is not a known field")
	default:
		problems.Add(path, apierr.InvalidFormat, "%s", Complaint(meaning.Err))
	}
	return problems.Err()
}

// NamingFields adds the allowed fields to an error of Unmarshal that is about an unknown one.
func NamingFields(err error, fields string) error {
	refusal, ok := errors.AsType[*apierr.Error](err)
	if !ok || len(refusal.Details) == 0 || refusal.Details[0].Code != apierr.UnknownField {
		return err
	}
	refusal.Details[0].Message += "; here the fields are " + fields
	return apierr.Problems(refusal.Details).Err()
}

// Complaint words a parser's error so that it can follow a field's name. Our own parsers start with "must".
func Complaint(err error) string {
	text := fmt.Sprintf("%.300s", err)
	if strings.HasPrefix(text, "must ") {
		return text
	}
	return "is not valid: " + text
}

func describe(t reflect.Type) string {
	switch {
	case t == nil:
		return "of another type"
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem())
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "an array"
	case reflect.Zero(t).CanInt():
		return fmt.Sprintf("a whole number that fits in %d bits", t.Bits())
	case reflect.Zero(t).CanFloat():
		return "a number"
	default:
		return "an object"
	}
}

func pathOf(pointer jsontext.Pointer) apierr.Path {
	path := apierr.Path{}
	for token := range pointer.Tokens() {
		path = append(path, Step(token))
	}
	return path
}

// Step is one step of an error's path: an index if it is all digits, otherwise a name.
func Step(token string) any {
	if index, err := strconv.ParseUint(token, 10, 31); err == nil {
		return int(index)
	}
	return token
}
