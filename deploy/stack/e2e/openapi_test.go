package e2e

import (
	"testing"

	"github.com/pb33f/libopenapi"
	"github.com/pb33f/libopenapi-validator/schema_validation"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nicetry/engines/pkg/enginetest"
)

// libopenapi shares no code with the library that writes the documents.
func TestBothOpenAPIDocumentsPassAnIndependentValidator(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"bus-engine", "hub-engine"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			engine := start(t, name, enginetest.Database(t))
			document, err := libopenapi.NewDocument([]byte(enginetest.NewClient(t, engine.URL).Get("/openapi.json").Expect(200).Body))
			require.NoError(t, err)
			_, err = document.BuildV3Model()
			require.NoError(t, err, "every reference resolves")

			valid, faults := schema_validation.ValidateOpenAPIDocument(document)
			for _, fault := range faults {
				for _, failure := range fault.SchemaValidationErrors {
					t.Error(failure.FieldPath, failure.Reason)
				}
			}
			assert.True(t, valid, "%v", faults)
		})
	}
}
