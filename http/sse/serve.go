// Package sse encodes streams as server-sent events, and writes them to HTTP/1 and HTTP/2 connections.
package sse

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/plaitlog/plait/actors/edge"
	"github.com/plaitlog/plait/raftlog/state"
)

// abortDelay separates a closed event from the abort that follows it. Browsers
// discard buffered data when an error arrives together with it.
const abortDelay = 100 * time.Millisecond

// Serve responds with an opened stream. Under HTTP/1 it returns at once, and under HTTP/2 when the stream has ended.
func Serve(w http.ResponseWriter, r *http.Request, stream *edge.Stream, isBatched bool) {
	events := newEncoder(stream.Feed(), isBatched)
	setHeaders(w.Header())
	if socket := hijackHTTP1(w, r, events, stream.NotifyDisconnected); socket != nil {
		stream.Start(&socket.events, socket, socket)
		return
	}
	socket := newHTTP2Socket(w, r, events)
	stream.Start(&socket.events, socket, socket)
	context.AfterFunc(r.Context(), stream.NotifyDisconnected)
	if <-socket.closed; !socket.events.isComplete {
		abortResponse(r)
	}
}

// ServeUnavailable responds with a stream that has only a retryable closed event, and aborts the handler.
// An EventSource never retries after any status but 200.
func ServeUnavailable(w http.ResponseWriter, r *http.Request) {
	fields := formatRetryField()
	// By the standard each stream begins with no id, so an event without one would erase the client's.
	if id, err := strconv.ParseUint(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("lastEventId")), 10, 64); err == nil {
		fields += fmt.Sprintf("id: %d\n", id)
	}
	setHeaders(w.Header())
	_, _ = io.WriteString(w, formatClosedEvent(state.ReasonUnavailable, fields)) // the client retries in any case
	_ = http.NewResponseController(w).Flush()
	abortResponse(r)
}

func setHeaders(h http.Header) {
	h.Set("Content-Type", "text/event-stream; charset=utf-8")
	h.Set("Cache-Control", "no-cache, no-transform")
	h.Set("X-Accel-Buffering", "no")
}

// delayAbort waits for abortDelay, or until disconnected is closed.
func delayAbort(disconnected <-chan struct{}) {
	select {
	case <-disconnected:
	case <-time.After(abortDelay):
	}
}

// abortResponse ends the handler with an incomplete response: no last chunk on HTTP/1.1, and RST_STREAM on HTTP/2.
// Many clients reconnect only after a read error.
func abortResponse(r *http.Request) {
	delayAbort(r.Context().Done())
	panic(http.ErrAbortHandler)
}
