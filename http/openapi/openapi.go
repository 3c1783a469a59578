// Package openapi holds the OpenAPI 3.1 description of the HTTP API.
//
// The source is the YAML in this directory, one file per subject. Each is a part
// of one document, so a $ref may point into any of them.
package openapi

import (
	"embed"
	"encoding/json"
	"fmt"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/plaitlog/plait/raftlog/problem"
)

//go:embed *.yaml
var source embed.FS

// JSON returns the assembled document.
var JSON = sync.OnceValue(func() []byte {
	doc, err := assembleDocument()
	if err != nil {
		panic(fmt.Errorf("assemble the embedded OpenAPI source: %w", err))
	}
	return doc
})

type object = map[string]any

func assembleDocument() ([]byte, error) {
	files, err := source.ReadDir(".")
	if err != nil {
		return nil, err
	}
	doc := object{"components": object{"schemas": object{"ErrorCode": buildErrorCodeSchema()}}}
	for _, f := range files {
		text, err := source.ReadFile(f.Name())
		if err != nil {
			return nil, err
		}
		var part object
		if err := yaml.Unmarshal(text, &part); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name(), err)
		}
		if err := mergeObjects(doc, part); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name(), err)
		}
	}
	return json.Marshal(doc)
}

func mergeObjects(doc, part object) error {
	for name, value := range part {
		if doc[name] == nil {
			doc[name] = value
			continue
		}
		existing, isExistingObject := doc[name].(object)
		added, isAddedObject := value.(object)
		if !isExistingObject || !isAddedObject {
			return fmt.Errorf("%s is defined twice", name)
		}
		if err := mergeObjects(existing, added); err != nil {
			return fmt.Errorf("%s.%w", name, err)
		}
	}
	return nil
}

// buildErrorCodeSchema derives the schema from problem.Catalog, so that the two cannot diverge.
func buildErrorCodeSchema() object {
	var codes []problem.Code
	table := "| Code | Status | Meaning |\n|---|---|---|\n"
	for _, e := range problem.Catalog {
		codes = append(codes, e.Code)
		table += fmt.Sprintf("| `%s` | %d | %s |\n", e.Code, e.Status, e.Meaning)
	}
	return object{"type": "string", "enum": codes, "description": table}
}
