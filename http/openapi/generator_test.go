package openapi

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Generators such as oapi-codegen put all components, and the types derived from
// operation ids, in one namespace, and drop case and separators from their names.
func TestGeneratedTypeNamesAreUnique(t *testing.T) {
	separators, sources := regexp.MustCompile(`[^a-z0-9]`), map[string]string{}
	declareType := func(name, source string) {
		normalized := separators.ReplaceAllString(strings.ToLower(name), "")
		if other, exists := sources[normalized]; exists {
			t.Errorf("%s and %s generate the same type name: rename one", source, other)
		}
		sources[normalized] = source
	}
	for _, name := range []string{"Client", "ClientOption", "ClientInterface", "RequestEditorFn"} {
		declareType(name, "the generator's "+name)
	}
	for section, components := range gjson.GetBytes(JSON(), "components").Map() {
		for name := range components.Map() {
			declareType(name, "components."+section+"."+name)
		}
	}
	operationIDs := gjson.GetBytes(JSON(), "paths.@dig:operationId").Array()
	if len(operationIDs) == 0 {
		t.Fatal("the document has no operationId")
	}
	for _, id := range operationIDs {
		for _, suffix := range []string{"Params", "Response", "JSONBody", "JSONRequestBody"} {
			declareType(id.Str+suffix, "operation "+id.Str)
		}
	}
}

// Without x-omitempty, oapi-codegen sends null for a nullable field that the caller left unset.
// In a PATCH that would clear a slot's party, or make a publication cover all agents.
func TestAGeneratedPatchOmitsUnsetNullableFields(t *testing.T) {
	nullableCount := 0
	for path, item := range gjson.GetBytes(JSON(), "paths").Map() {
		for name, property := range item.Get("patch.requestBody.content.application/json.schema.properties").Map() {
			if !property.Get(`type.#(=="null")`).Exists() {
				continue
			}
			nullableCount++
			if !property.Get("x-omitempty").Bool() {
				t.Errorf("PATCH %s: nullable field %s needs x-omitempty: true", path, name)
			}
		}
	}
	if nullableCount == 0 {
		t.Fatal("no PATCH body has a nullable field")
	}
}
