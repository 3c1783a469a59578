package openapi

import (
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
)

func TestTheDocumentIsValidOpenAPI(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData(JSON())
	if err != nil {
		t.Fatal(err)
	}
	if err := doc.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			if op.OperationID == "" || op.Summary == "" || op.Responses.Default() == nil {
				t.Errorf("%s %s needs an operationId, a summary and a default response", method, path)
			}
		}
	}
}

func TestTwoFilesCannotSetOneValue(t *testing.T) {
	doc := object{"info": object{"title": "one"}}
	err := mergeObjects(doc, object{"info": object{"title": "two"}})
	if err == nil || !strings.Contains(err.Error(), "info.title") {
		t.Fatalf("got %v, expected an error that names info.title", err)
	}
}
