package probe

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/http/openapi"
	"github.com/plaitlog/plait/raftlog/problem"
)

const (
	eventStream = "text/event-stream"
	problemJSON = "application/problem+json"
	specURL     = "urn:plait:openapi"

	// All items of a list, and all records of a stream, have the same schema. The
	// limit keeps the test's CPU use below the server's.
	maxValidatedItems = 64
)

// spec is the OpenAPI document, compiled for validation.
type spec struct {
	doc *openapi3.T
	mux *http.ServeMux // finds a request's pattern

	mu       sync.Mutex
	compiler *jsonschema.Compiler
	schemas  map[string]*jsonschema.Schema // by JSON pointer
}

var getContract = sync.OnceValue(func() *spec {
	doc, errDoc := openapi3.NewLoader().LoadFromData(openapi.JSON())
	tree, errTree := jsonschema.UnmarshalJSON(bytes.NewReader(openapi.JSON()))
	forbidAdditionalProperties(tree)
	s := &spec{doc: doc, mux: http.NewServeMux(), compiler: jsonschema.NewCompiler(), schemas: map[string]*jsonschema.Schema{}}
	if err := errors.Join(errDoc, errTree, s.compiler.AddResource(specURL, tree)); err != nil {
		panic(err)
	}
	for path := range doc.Paths.Map() {
		if path == "/" {
			path = "/{$}"
		}
		s.mux.Handle(path, http.NotFoundHandler())
	}
	return s
})

// ListOperations lists the document's routes, as "GET /v1/agents/{agent}".
func ListOperations() []string {
	var routes []string
	for path, item := range getContract().doc.Paths.Map() {
		for method := range item.Operations() {
			routes = append(routes, method+" "+path)
		}
	}
	return routes
}

// forbidAdditionalProperties makes an undocumented field an error. The published document
// leaves responses open, so that a later version can add to them.
func forbidAdditionalProperties(node any) {
	object, _ := node.(M)
	if _, set := object["additionalProperties"]; object["properties"] != nil && !set {
		object["additionalProperties"] = false
	}
	for _, child := range object {
		forbidAdditionalProperties(child)
	}
}

func (s *spec) checkResponse(r Response) error {
	if r.request.Method == http.MethodOptions || r.request.Method == http.MethodHead {
		return nil
	}
	if r.Status >= http.StatusBadRequest {
		return s.checkProblem(r)
	}
	_, path := s.mux.Handler(r.request)
	path = strings.TrimSuffix(path, "{$}")
	item := s.doc.Paths.Value(path)
	if item == nil || item.GetOperation(r.request.Method) == nil {
		return errors.New("the route is not documented")
	}
	documented := item.GetOperation(r.request.Method).Responses.Value(strconv.Itoa(r.Status))
	if documented == nil {
		return errors.New("the route has no such status")
	}
	for name, header := range documented.Value.Headers {
		actual, expected := r.Header.Get(name), header.Value.Schema.Value.Const
		if header.Value.Required && (actual == "" || expected != nil && expected != actual) {
			return fmt.Errorf("the header %s is %q", name, actual)
		}
	}
	media := getMediaType(r.Header)
	switch {
	case len(documented.Value.Content) == 0 && r.Raw == "":
		return nil
	case documented.Value.Content[media] == nil:
		return fmt.Errorf("the route has no content of type %q", media)
	case media != "application/json":
		return nil
	}
	pointer := documented.Ref
	if pointer == "" {
		pointer = fmt.Sprintf("#/paths/%s/%s/responses/%d", strings.ReplaceAll(path, "/", "~1"), strings.ToLower(r.request.Method), r.Status)
	}
	return s.validate(pointer+"/content/application~1json/schema", r.Raw)
}

func (s *spec) checkProblem(r Response) error {
	if media := getMediaType(r.Header); media != problemJSON {
		return fmt.Errorf("an error response has Content-Type %q", media)
	}
	if err := s.validate("#/components/schemas/Problem", r.Raw); err != nil {
		return err
	}
	entry := (&problem.Problem{Code: problem.Code(r.Str("code"))}).CatalogEntry()
	if r.Status != entry.Status || !r.Matches(M{"status": entry.Status, "retryable": entry.Retryable}) {
		return fmt.Errorf("expected the catalog entry %+v", entry)
	}
	if (r.Status == http.StatusTooManyRequests || r.Status == http.StatusServiceUnavailable) && r.Header.Get("Retry-After") == "" {
		return errors.New("the Retry-After header is missing")
	}
	return nil
}

func (s *spec) checkEvent(e Event) error {
	return s.validate("#/components/responses/Stream/content/text~1event-stream/x-events/"+e.Name, e.Raw)
}

func (s *spec) validate(pointer, text string) error {
	schema, err := s.compileSchema(pointer)
	if err != nil {
		return err
	}
	if !gjson.Valid(text) {
		return errors.New("the body is not valid JSON")
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(truncateArrays(text)))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func (s *spec) compileSchema(pointer string) (*jsonschema.Schema, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if schema := s.schemas[pointer]; schema != nil {
		return schema, nil
	}
	schema, err := s.compiler.Compile(specURL + pointer)
	s.schemas[pointer] = schema
	return schema, err
}

// truncateArrays limits the top-level arrays of an object to maxValidatedItems.
func truncateArrays(text string) string {
	var fields []string
	gjson.Parse(text).ForEach(func(name, value gjson.Result) bool {
		raw := value.Raw
		if value.IsArray() {
			var items []string
			value.ForEach(func(_, item gjson.Result) bool {
				items = append(items, item.Raw)
				return len(items) < maxValidatedItems
			})
			raw = "[" + strings.Join(items, ",") + "]"
		}
		fields = append(fields, name.Raw+":"+raw)
		return true
	})
	return "{" + strings.Join(fields, ",") + "}"
}

func getMediaType(h http.Header) string {
	media, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return media
}
