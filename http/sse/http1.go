package sse

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	// With up to maxUnlimitedConnections, a stream gets the kernel's whole send buffer, which makes a backfill faster.
	maxUnlimitedConnections = 128
	// closeNotifyTimeout bounds the wait for the FIN or reset that follows a client's close_notify.
	closeNotifyTimeout = 250 * time.Millisecond
)

// http1Socket is a connection hijacked from net/http, whose goroutines and buffers would be most of an idle stream's memory.
// Each write is one chunk. For an HTTP/1.0 client the body is not chunked, and ends when the connection does.
type http1Socket struct {
	events encoder
	conn   *conn
	// tlsConn is nil without TLS.
	tlsConn   *tls.Conn
	isChunked bool
	// isFramed is set while events.data holds the wire format of a write in progress.
	isFramed bool
	// responseHeader is nil once the first write has been framed.
	responseHeader []byte
	// unsent is ready for the socket. It aliases the storage of events.
	unsent []byte
	err    error

	onDisconnect func()
	// disconnected is nil until the first write has ended, and is closed when the client disconnects.
	disconnected chan struct{}
}

// hijackHTTP1 returns nil if the connection cannot be hijacked, as under HTTP/2.
func hijackHTTP1(w http.ResponseWriter, r *http.Request, events encoder, onDisconnect func()) *http1Socket {
	hijacked, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil
	}
	s := &http1Socket{events: events, isChunked: r.ProtoAtLeast(1, 1), onDisconnect: onDisconnect}
	s.conn = unwrapConn(hijacked)
	if s.tlsConn, _ = hijacked.(*tls.Conn); s.tlsConn != nil {
		s.conn.isBuffered.Store(true)
	}
	if len(s.conn.set.permits) <= maxUnlimitedConnections {
		s.conn.withDescriptor(unlimitUnsentBytes)
	}
	if s.isChunked {
		w.Header().Set("Transfer-Encoding", "chunked")
	}
	w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
	header := bytes.NewBufferString("HTTP/1.1 200 OK\r\nConnection: close\r\n")
	_ = w.Header().Write(header) // a bytes.Buffer never fails
	s.responseHeader = append(header.Bytes(), "\r\n"...)
	return s
}

// watchDisconnect discards the client's input until it ends, and then calls onDisconnect.
func (s *http1Socket) watchDisconnect() {
	var input io.Reader = s.conn
	if s.tlsConn != nil {
		input = s.tlsConn
	}
	discarded := make([]byte, 16)
	for err := error(nil); err == nil; {
		_, err = input.Read(discarded)
	}
	if s.tlsConn != nil {
		// A client that closes with unread events sends close_notify and then a reset, which WasReset must see.
		_ = s.conn.SetReadDeadline(time.Now().Add(closeNotifyTimeout))
		_, _ = s.conn.Read(discarded)
	}
	close(s.disconnected)
	s.onDisconnect()
}

// frameEvents converts the buffered events to their HTTP wire format, in place.
func (s *http1Socket) frameEvents() {
	b := &s.events.buffer
	if s.responseHeader != nil {
		// The header shifts the events, so another stream cannot reuse them.
		b.runCount = 0
	}
	data := b.beginAppend()
	if !s.isChunked {
		data = data[chunkHeaderBytes:]
	} else if data = encodeChunk(data); s.events.isComplete {
		data = append(data, lastChunk...)
	}
	b.data, s.responseHeader, s.isFramed = slices.Insert(data, 0, s.responseHeader...), nil, true
}

// fillUnsent moves the next buffered bytes to unsent, and reports whether there are any to send.
func (s *http1Socket) fillUnsent() bool {
	b := &s.events.buffer
	if !s.isFramed && b.FinishBatch() > 0 {
		s.frameEvents()
	}
	switch {
	case len(s.unsent) > 0 || len(b.data) == 0 || s.err != nil:
	case s.tlsConn == nil:
		s.unsent, b.data = b.data, nil
	default:
		size := min(len(b.data), b.class.writeBytes, maxEncryptBytes)
		s.unsent, s.err = s.conn.captureCiphertext(b.storage.ciphertext[:0], func() error {
			_, err := s.tlsConn.Write(b.data[:size])
			return err
		})
		b.data, b.storage.ciphertext = b.data[size:], s.unsent
	}
	return len(s.unsent) > 0 && s.err == nil
}

func (s *http1Socket) TryFlush() bool {
	for s.fillUnsent() {
		if s.unsent = s.unsent[s.conn.tryWrite(s.unsent):]; len(s.unsent) > 0 {
			return false
		}
	}
	s.finishWrite()
	return s.err == nil
}

func (s *http1Socket) Flush() error {
	for s.fillUnsent() {
		_, s.err = s.conn.writeBlocking(s.unsent)
		s.unsent = nil
	}
	s.finishWrite()
	return s.err
}

func (s *http1Socket) finishWrite() {
	s.events.release()
	s.unsent, s.isFramed = nil, false
	// Reading starts after the first write, so that a client that half-closed the connection gets its response.
	if s.disconnected == nil {
		s.disconnected = make(chan struct{})
		go s.watchDisconnect()
	}
}

func (s *http1Socket) WrittenBytes() uint64                { return s.conn.writtenBytes.Load() }
func (s *http1Socket) ConfirmedBytes() uint64              { return s.conn.getConfirmedBytes() }
func (s *http1Socket) WasReset() bool                      { return s.conn.wasReset() }
func (s *http1Socket) SetFlushDeadline(deadline time.Time) { _ = s.conn.SetWriteDeadline(deadline) }

// Close sends TLS's close_notify only after a complete response, and if the send buffer has space for it.
func (s *http1Socket) Close() {
	switch {
	case s.err != nil:
	case !s.events.isComplete:
		delayAbort(s.disconnected)
	case s.tlsConn != nil:
		alert, _ := s.conn.captureCiphertext(nil, s.tlsConn.CloseWrite) // empty after an error
		s.conn.tryWrite(alert)
	}
	s.events.release()
	_ = s.conn.Close()
}
