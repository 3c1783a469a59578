package openapi

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/raftlog/problem"
)

// readReferenceAfter returns the text of docs/http.md after the first occurrence of heading.
func readReferenceAfter(t *testing.T, heading string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/http.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), heading)
	return rest
}

func TestTheReferenceListsExactlyTheCatalogueOfErrors(t *testing.T) {
	expected := ""
	for _, e := range problem.Catalog {
		expected += fmt.Sprintf("| `%s` | %d | %s | %s |\n", e.Code, e.Status, map[bool]string{true: "yes", false: "no"}[e.Retryable], e.Meaning)
	}
	if got := readReferenceAfter(t, "| Code | Status | Retryable | Meaning |\n|---|--:|---|---|\n"); got != expected {
		t.Fatalf("docs/http.md should end with:\n%s", expected)
	}
}

func TestTheReferenceListsExactlyTheRoutes(t *testing.T) {
	var got, expected []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([A-Z]+ /[^`]*)` \\|").FindAllStringSubmatch(readReferenceAfter(t, ""), -1) {
		got = append(got, row[1])
	}
	for path, item := range gjson.GetBytes(JSON(), "paths").Map() {
		for method := range item.Map() {
			if method != "parameters" {
				expected = append(expected, strings.ToUpper(method)+" "+path)
			}
		}
	}
	slices.Sort(got)
	slices.Sort(expected)
	if !slices.Equal(got, expected) {
		t.Fatalf("docs/http.md lists\n%q\nbut the document has\n%q", got, expected)
	}
}

func TestTheReferenceNamesEveryEventAndCloseReason(t *testing.T) {
	names := gjson.GetBytes(JSON(), `[components.responses.Stream.content.text/event-stream.x-events.@keys,components.schemas.ClosedEvent.properties.reason.enum].@flatten`).Array()
	if len(names) < 16 {
		t.Fatalf("found only %v", names)
	}
	streams, _, _ := strings.Cut(readReferenceAfter(t, "\n## Streams\n"), "\n## ")
	for _, name := range names {
		if !strings.Contains(streams, "`"+name.Str+"`") {
			t.Errorf("the section on streams lacks %s", name)
		}
	}
}
