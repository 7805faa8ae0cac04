// Package apierr is the one error type that engines show to their callers. Domain code returns it, and the
// engine renders it in one place. Any other error is a fault whose text only the log may see.
package apierr

import (
	"fmt"
	"net/http"
)

// The codes that callers compare. They never change.
const (
	CodeValidation            = "validation_error"
	CodeInvalidJSON           = "invalid_json"
	CodeUnauthorized          = "unauthorized"
	CodeForbidden             = "forbidden"
	CodeNotFound              = "not_found"
	CodeMethodNotAllowed      = "method_not_allowed"
	CodeConflict              = "conflict"
	CodeIdempotencyConflict   = "idempotency_conflict"
	CodeIdempotencyInProgress = "idempotency_in_progress"
	CodePreconditionFailed    = "precondition_failed"
	CodePayloadTooLarge       = "payload_too_large"
	CodeUnsupportedMediaType  = "unsupported_media_type"
	CodeRateLimited           = "rate_limited"
	CodeUnavailable           = "unavailable"
	CodeInternal              = "internal"
)

// Error is a refusal, in the shape it has on the wire.
type Error struct {
	Status    int      `json:"-"`
	Message   string   `json:"error" doc:"What went wrong, for a person."`
	Code      string   `json:"code" doc:"What went wrong, for a program. Stable."`
	Details   []Detail `json:"details" doc:"One entry for each problem in the input, if that is the cause."`
	RequestID string   `json:"requestId"`
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal with any status and code.
func New(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unauthorized is a 401: the request has no valid credential.
func Unauthorized(format string, args ...any) *Error {
	return New(http.StatusUnauthorized, CodeUnauthorized, format, args...)
}

// Forbidden is a 403: the credential is valid but may not do this.
func Forbidden(format string, args ...any) *Error {
	return New(http.StatusForbidden, CodeForbidden, format, args...)
}

// NotFound is a 404 for the thing of that kind and name.
func NotFound(kind string, name any) *Error {
	return New(http.StatusNotFound, CodeNotFound, "%s %s does not exist", kind, Quote(fmt.Sprint(name)))
}

// Conflict is a 409: the request is well formed, but the stored state refuses it.
func Conflict(format string, args ...any) *Error {
	return New(http.StatusConflict, CodeConflict, format, args...)
}

// Invalid is a 400 for one top-level field or parameter. The message continues the field's name.
func Invalid(field, format string, args ...any) error {
	var problems Problems
	problems.Add(Path{field}, InvalidValue, format, args...)
	return problems.Err()
}

// Quote prepares a caller's text for a message: escaped, and cut so that a huge value is not echoed whole.
func Quote(text string) string {
	const longest = 80
	if len(text) > longest {
		return fmt.Sprintf("%.*q…", longest, text)
	}
	return fmt.Sprintf("%q", text)
}
