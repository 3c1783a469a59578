package probe

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// errorRecorder is a testing.TB that records the errors that the probe reports.
type errorRecorder struct {
	testing.TB
	text strings.Builder
}

func (c *errorRecorder) Errorf(format string, args ...any) { fmt.Fprintf(&c.text, format, args...) }

func startStubServer(t *testing.T, status int, media, body string) (Client, *errorRecorder) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", media)
		w.Header().Set("Cache-Control", "no-cache, no-transform")
		w.Header().Set("X-Accel-Buffering", "no")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	recorder := &errorRecorder{TB: t}
	return New(recorder, server.URL, ""), recorder
}

func expectReported(t *testing.T, recorder *errorRecorder, expected string) {
	t.Helper()
	if actual := recorder.text.String(); (actual == "") != (expected == "") || !strings.Contains(actual, expected) {
		t.Errorf("the probe reported %q, expected %q", actual, expected)
	}
}

func TestResponsesThatViolateTheContractAreReported(t *testing.T) {
	const problemTemplate = `{"type":"about:blank","title":"x","status":%d,"code":"%s","detail":"x","retryable":%t}`
	for _, c := range []struct {
		status                int
		media, body, expected string
	}{
		{200, "application/json", `{"agent_id":"a","seq":1,"cursor":1}`, ""},
		{200, "application/json", `{"agent_id":"a","seq":1}`, "missing property 'cursor'"},
		{200, "application/json", `{"agent_id":"a","seq":1,"cursor":1,"extra":1}`, "'extra' not allowed"},
		{200, "application/json", `{"agent_id":"a","seq":"1","cursor":1}`, "want integer"},
		{200, "text/plain", `{}`, "no content of type"},
		{201, "application/json", `{}`, "no such status"},
		{404, problemJSON, fmt.Sprintf(problemTemplate, 404, "not_found", false), ""},
		{400, problemJSON, fmt.Sprintf(problemTemplate, 400, "not_found", false), "expected the catalog entry"},
		{503, problemJSON, fmt.Sprintf(problemTemplate, 503, "unavailable", true), "Retry-After"},
	} {
		client, recorder := startStubServer(t, c.status, c.media, c.body)
		client.Get("/v1/agents/a")
		expectReported(t, recorder, c.expected)
	}
}

func TestStreamsThatViolateTheRulesAreReported(t *testing.T) {
	const ready = "event: ready\nid: 5\ndata: {\"cursor\":5,\"view\":\"v\",\"heartbeat_ms\":1}\n\n"
	const closed = "event: closed\ndata: {\"reason\":\"deleted\",\"retry\":false}\n\n"
	for frames, expected := range map[string]string{
		": keep-alive\n\n" + closed: "",
		closed + closed:             "after closed",
		"event: checkpoint\nid: 4\ndata: {\"cursor\":4,\"caught_up\":true}\n\n": "not after id 5",
		"event: checkpoint\nid: 7\ndata: {\"cursor\":6,\"caught_up\":true}\n\n": "differs from cursor",
		"event: checkpoint\nid: 6\ndata: {\"cursor\":6}\n\n":                    "missing property 'caught_up'",
		"event: heartbeat\ndata: {\ndata: }\n\n":                                "repeated",
		"event: heartbeat\ndata: {\r}\n\n":                                      "contains a CR",
		"id: x\n\n":                                                             "invalid syntax",
		"retry: x\n\n":                                                          "invalid syntax",
	} {
		client, recorder := startStubServer(t, http.StatusOK, eventStream, ready+frames)
		_, _ = client.OpenStream("/api/v1/changes").TryReadUntil(func(Event) bool { return false })
		expectReported(t, recorder, expected)
	}
}
