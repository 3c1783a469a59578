package probe

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/raftlog/problem"
)

// Doc is a JSON document as the server sent it. Paths use gjson syntax.
type Doc struct {
	Raw string
	t   testing.TB
}

type absent struct{}

// Absent is the expected value, in ExpectFields, of a field that must not exist.
var Absent = absent{}

// Get returns the value at path.
func (d Doc) Get(path string) gjson.Result { return gjson.Get(d.Raw, path) }

// Int returns the integer at path.
func (d Doc) Int(path string) int64 { return d.Get(path).Int() }

// Str returns the string at path.
func (d Doc) Str(path string) string { return d.Get(path).String() }

// Cursor is the document's "cursor".
func (d Doc) Cursor() int64 { return d.Int("cursor") }

// List returns the elements of the array at path.
func (d Doc) List(path string) []Doc {
	var docs []Doc
	for _, item := range d.Get(path).Array() {
		docs = append(docs, Doc{Raw: item.Raw, t: d.t})
	}
	return docs
}

// ExpectFields fails the test unless each path holds its value.
func (d Doc) ExpectFields(expected M) Doc {
	d.t.Helper()
	if describeMismatches := d.describeMismatches(expected); describeMismatches != "" {
		d.t.Fatalf("%sin %v", describeMismatches, d)
	}
	return d
}

// Matches reports whether each path holds its value.
func (d Doc) Matches(expected M) bool { return d.describeMismatches(expected) == "" }

func (d Doc) describeMismatches(expected M) string {
	var out strings.Builder
	for path, value := range expected {
		actual := d.Get(path)
		switch {
		case value == Absent && actual.Exists():
			fmt.Fprintf(&out, "%s should be absent\n", path)
		case value != Absent && !isSameJSON(actual.Raw, encodeJSON(value)):
			fmt.Fprintf(&out, "%s is %.200s, expected %.200s\n", path, actual.Raw, encodeJSON(value))
		}
	}
	return out.String()
}

func (d Doc) String() string { return fmt.Sprintf("%.1000s", d.Raw) }

// isSameJSON ignores key order and escapes, but compares numbers digit by digit.
func isSameJSON(a, b string) bool {
	x, errX := jsonschema.UnmarshalJSON(strings.NewReader(a))
	y, errY := jsonschema.UnmarshalJSON(strings.NewReader(b))
	return errX == nil && errY == nil && reflect.DeepEqual(x, y)
}

// CollectInts returns the integer at path in each document.
func CollectInts(docs []Doc, path string) []int64 {
	out := make([]int64, len(docs))
	for i, d := range docs {
		out[i] = d.Int(path)
	}
	return out
}

// Response is an HTTP response with its body.
type Response struct {
	Doc
	Status int
	Header http.Header

	request *http.Request
}

// ExpectStatus fails the test unless the response has this status.
func (r Response) ExpectStatus(status int) Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("expected status %d from %v", status, r)
	}
	return r
}

// ExpectOK is ExpectStatus(200).
func (r Response) ExpectOK() Response {
	r.t.Helper()
	return r.ExpectStatus(http.StatusOK)
}

// ExpectProblem fails the test unless the response is a problem with this code
// whose detail contains each substring.
func (r Response) ExpectProblem(code problem.Code, substrings ...string) Response {
	r.t.Helper()
	if r.Status < http.StatusBadRequest || r.Str("code") != string(code) {
		r.t.Fatalf("expected %s from %v", code, r)
	}
	for _, substring := range substrings {
		if !strings.Contains(r.Str("detail"), substring) {
			r.t.Fatalf("expected a detail that contains %q from %v", substring, r)
		}
	}
	return r
}

func (r Response) String() string {
	if r.request == nil {
		return "no response"
	}
	return fmt.Sprintf("%s %.300s: %d %v", r.request.Method, r.request.URL, r.Status, r.Doc)
}
