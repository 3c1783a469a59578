package stock

import (
	"fmt"
	"testing"

	"github.com/r3labs/sse/v2"
	"github.com/tidwall/gjson"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

func TestPythonRequestsGetsASmallLiveRecordIntact(t *testing.T) {
	f := startServer(t)
	lines := f.startClient("python3", "testdata/iter_lines.py", f.URL+f.slot.StreamPath)
	expectLine(t, lines, "ready")
	f.writePayload("Zoë")
	expectLine(t, lines, "Zoë")
}

// checkReconnects expects a client to resume after SIGKILL and SIGTERM, and to stop when its slot is deleted.
func checkReconnects(f server, lines <-chan string) {
	f.T.Helper()
	node := f.cluster.Nodes[0]
	f.writePayload("first")
	expectLine(f.T, lines, "first")
	for signal, stop := range map[string]func() error{"SIGKILL": node.Kill, "SIGTERM": node.Stop} {
		probe.RequireNoError(f.T, stop())
		f.cluster.StartStoppedNodes()
		f.writePayload("after " + signal)
		expectLine(f.T, lines, "after "+signal)
	}
	f.Delete(f.slot.Path).ExpectStatus(204)
	expectLine(f.T, lines, "ended")
}

func TestFetchEventSourceReconnectsUntilAFinalClosedEvent(t *testing.T) {
	f := startServer(t)
	checkReconnects(f, f.startClient("node", "testdata/fetch_event_source.mjs", f.URL+f.slot.StreamPath))
}

func TestR3LabsSSEReconnectsUntilAFinalClosedEvent(t *testing.T) {
	f := startServer(t)
	client := sse.NewClient(f.URL + f.slot.StreamPath)
	client.Headers["Authorization"] = "Bearer " + f.Token
	lines := make(chan string, 16)
	go func() {
		err := client.SubscribeRawWithContext(t.Context(), func(event *sse.Event) {
			if string(event.Event) == probe.Written {
				lines <- gjson.GetBytes(event.Data, "payload").Str
			}
		})
		if err != nil {
			lines <- fmt.Sprint("error: ", err)
		}
		lines <- "ended"
	}()
	checkReconnects(f, lines)
}

// Polyfills that cannot set headers add lastEventId to the URL, and send it empty on their first request.
func TestAPolyfillResumesWithLastEventIDInTheQuery(t *testing.T) {
	f := startServer(t)
	first, second := f.writePayload("first"), f.writePayload("second")
	for _, path := range []string{f.slot.StreamPath, "/v1/agents/orders/stream?after_hlc=earliest"} {
		f.OpenStream(probe.AddQuery(path, "lastEventId", "")).ExpectRecords(first, second).Close()
		f.OpenStream(probe.AddQuery(path, "lastEventId", first.Cursor())).ExpectRecords(second).Close()
	}
}

func TestACookieWorksOverPlainHTTPOnlyFromItsOwnOrigin(t *testing.T) {
	f := startServer(t)
	lines := f.startClient("node", "testdata/cookie.mjs", f.URL, f.slot.StreamPath)
	expectLine(t, lines, "signed in")
	expectLine(t, lines, "EventSource ready")
	expectLine(t, lines, "images failed")
	expectLine(t, lines, "")
	f.Get(f.slot.Path).ExpectFields(probe.M{"generation": f.slot.Int("generation") + 1})
	expectMetric(f, `plait_refusals_total{code="forbidden"} 2`)
}
