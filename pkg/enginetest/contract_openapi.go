package enginetest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (c Contract) openAPI(t *testing.T) {
	f := c.start(t, nil)
	operations := f.Operations()
	assert.NotEmpty(t, operations)
	manual := f.Public.Get("/llms.txt").Body
	for name := range f.Public.Get("/openapi.json").JSON("components.schemas").Map() {
		if strings.Contains(manual, "["+name+"]") {
			assert.Contains(t, manual, "\n- "+name+": ", "the manual names %s and does not define it", name)
		}
	}
	for _, operation := range operations {
		name := operation.Method + " " + operation.Path
		for _, field := range []string{"operationId", "description", "tags.0", "security.0", "responses.default.content"} {
			assert.NotEmpty(t, operation.Spec.Get(field).String(), "%s lacks %s", name, field)
		}
		successes := 0
		for status, response := range operation.Spec.Get("responses").ForEach {
			if status.Str[0] == '2' {
				successes++
				assert.Equal(t, status.Str != "204", response.Get("content.*.schema").Exists(), "the body of %s %s", name, status.Str)
			}
		}
		assert.Positive(t, successes, name)
		assert.Len(t, operation.Spec.Get(`parameters.#(in=="path")#`).Array(), strings.Count(operation.Path, "{"), name)
	}
}
