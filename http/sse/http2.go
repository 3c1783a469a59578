package sse

import (
	"net/http"
	"sync/atomic"
	"time"
)

// maxHTTP2WriteBytes is small enough that a slow reader still shows progress.
const maxHTTP2WriteBytes = 64 << 10

// http2Socket is one stream of an HTTP/2 connection. Flushed bytes count as confirmed.
type http2Socket struct {
	events       encoder
	conn         *conn
	response     http.ResponseWriter
	controller   *http.ResponseController
	flushedBytes atomic.Uint64
	closed       chan struct{}
}

func newHTTP2Socket(w http.ResponseWriter, r *http.Request, events encoder) *http2Socket {
	return &http2Socket{
		events: events, conn: r.Context().Value(connKey{}).(*conn),
		response: w, controller: http.NewResponseController(w), closed: make(chan struct{}),
	}
}

func (s *http2Socket) TryFlush() bool { return false }

func (s *http2Socket) Flush() (err error) {
	defer s.events.release()
	for unsent := s.events.data[chunkHeaderBytes:]; len(unsent) > 0 && err == nil; {
		var n int
		if n, err = s.response.Write(unsent[:min(len(unsent), maxHTTP2WriteBytes)]); err == nil && n == len(unsent) {
			err = s.controller.Flush()
		}
		unsent = unsent[n:]
		s.flushedBytes.Add(uint64(n))
	}
	return err
}

func (s *http2Socket) WrittenBytes() uint64   { return s.flushedBytes.Load() }
func (s *http2Socket) ConfirmedBytes() uint64 { return s.flushedBytes.Load() }
func (s *http2Socket) WasReset() bool         { return s.conn.wasReset() }

func (s *http2Socket) SetFlushDeadline(deadline time.Time) {
	_ = s.controller.SetWriteDeadline(deadline)
}

func (s *http2Socket) Close() {
	s.events.release()
	close(s.closed)
}
