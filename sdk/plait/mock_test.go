package plait

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// connectionReset is the status for a connection that fails after the request was sent.
const connectionReset = -1

// mockServer responds in memory, so that tests can run on synctest's clock.
type mockServer func(*http.Request) (status int, body io.Reader)

func (s mockServer) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := s(r)
	if status == 0 {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
	if status == connectionReset {
		return nil, io.ErrUnexpectedEOF
	}
	header := http.Header{"Content-Type": {"text/event-stream"}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(body), ContentLength: -1, Request: r}, nil
}

func (s mockServer) newClient(t testing.TB, urls ...string) *Client {
	client, err := New(Config{Transport: s, URLs: urls})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// stalledReader is a connection that stays open and sends nothing.
type stalledReader struct{ *http.Request }

func (s stalledReader) Read([]byte) (int, error) {
	<-s.Context().Done()
	return 0, context.Cause(s.Context())
}

// fragmentingReader returns at most maxBytes per Read.
type fragmentingReader struct {
	io.Reader
	maxBytes int
}

func (p fragmentingReader) Read(b []byte) (int, error) {
	return p.Reader.Read(b[:min(len(b), p.maxBytes)])
}

const firstCursor = 1_800_000_000_000_000

func formatReadyEvent(n int) string {
	return fmt.Sprintf("retry: 1000\nevent: ready\ndata: {\"cursor\":%d,\"view\":\"v\",\"heartbeat_ms\":30000}\n\n", firstCursor+n)
}

// formatRecordEvents puts up to three records in each event.
func formatRecordEvents(first, last int) (text string) {
	for ; first <= last; first += 3 {
		text += formatRecordsEvent(first, min(first+2, last), "{}")
	}
	return text
}

func formatRecordsEvent(first, last int, payload string) string {
	formatColumn := func(format func(n int) any) string {
		var values []string
		for n := first; n <= last; n++ {
			values = append(values, fmt.Sprint(format(n)))
		}
		return "[" + strings.Join(values, ",") + "]"
	}
	return fmt.Sprintf("event: records\nid: %d\ndata: "+
		`{"first_cursor":%d,"cursor_delta":%s,"seq":%s,"agent_id":%s,"record_id":%s,"content_hash":%s,"payload_bytes":%s,"payload":%s}`+"\n\n",
		firstCursor+last, firstCursor+first, formatColumn(func(n int) any { return min(n-first, 1) }), formatColumn(func(n int) any { return n }),
		formatColumn(func(int) any { return `"a"` }), formatColumn(func(n int) any { return fmt.Sprintf(`"%036x"`, n) }),
		formatColumn(func(n int) any { return fmt.Sprintf(`"%064x"`, n) }), formatColumn(func(int) any { return len(payload) }), formatColumn(func(int) any { return payload }))
}

const (
	heartbeatEvent = "event: heartbeat\ndata: {}\n\n"
	deletedEvent   = "event: closed\ndata: {\"reason\":\"deleted\",\"retry\":false}\n\n"
	notFoundBody   = `{"code":"not_found"}`
)

var strandSource = Source{Agent: "a", View: "v"}
