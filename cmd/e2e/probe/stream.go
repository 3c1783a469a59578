package probe

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"testing"
	"time"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/sdk/eventstream"
)

// Names of events. Comment stands for a frame that has only a comment.
const (
	Ready      = "ready"
	Written    = "record.written"
	Records    = "records"
	Checkpoint = "checkpoint"
	Heartbeat  = "heartbeat"
	Gap        = "gap"
	Closed     = "closed"
	Comment    = ":"
)

// Event is one frame. Its Doc is the data line, or the text of a comment.
type Event struct {
	Doc
	Name  string
	ID    int64 // -1 if it has none
	Retry int   // milliseconds; 0 if it has none
}

func (e Event) String() string { return fmt.Sprintf("%s (id %d) %v", e.Name, e.ID, e.Doc) }

// Stream is an open event stream. It reads from the socket only on demand, so
// a test that does not read is a stalled consumer.
type Stream struct {
	Ready    Event
	Response *http.Response
	LastID   int64 // what a browser would send as Last-Event-ID

	t           testing.TB
	conn        net.Conn
	reader      *eventstream.Reader
	cancel      context.CancelFunc
	timer       *time.Timer // cancels the stream when a read exceeds clustertest.Timeout
	recordCount int
	isClosed    bool
}

// OpenStream opens a stream and reads its ready event. It is closed when the test ends.
func (c Requester) OpenStream(path string) *Stream {
	c.T.Helper()
	s, err := c.TryOpenStream(path)
	if err != nil {
		c.T.Fatal(err)
	}
	return s
}

// TryOpenStream is OpenStream that returns an error instead of failing the test.
func (c Requester) TryOpenStream(path string) (*Stream, error) {
	c.T.Helper()
	s, err := c.TryOpenUnread(path)
	if err != nil {
		return nil, err
	}
	if s.Ready, err = s.TryReadEvent(); err != nil || s.Ready.Name != Ready {
		s.Close()
		return nil, errors.Join(fmt.Errorf("GET %s began with %v", path, s.Ready), err)
	}
	return s, nil
}

// TryOpenUnread opens a stream and reads nothing from it.
func (c Requester) TryOpenUnread(path string) (*Stream, error) {
	c.T.Helper()
	s, rejection, err := c.TryConnect(path)
	if s == nil && err == nil {
		err = fmt.Errorf("expected a stream from %v", rejection)
	}
	return s, err
}

// TryConnect is TryOpenUnread for a caller that handles a rejection: if the status is not 200, it returns a nil
// Stream and the response.
func (c Requester) TryConnect(path string) (*Stream, Response, error) {
	c.T.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s := &Stream{t: c.T, cancel: cancel, timer: time.AfterFunc(clustertest.Timeout, cancel)}
	c.T.Cleanup(cancel)
	defer s.timer.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { s.conn = info.Conn }})
	resp, err := c.send(ctx, http.MethodGet, path, nil) //nolint:bodyclose // Cancelling ctx closes it.
	if err != nil {
		return nil, Response{}, err
	}
	r, err := c.receive(resp)
	switch {
	case err != nil || resp.StatusCode != http.StatusOK:
		cancel()
		return nil, r, err
	case getMediaType(resp.Header) != eventStream:
		cancel()
		return nil, Response{}, fmt.Errorf("expected a stream from %v", r)
	}
	s.Response, s.reader = resp, eventstream.NewReader(resp.Body)
	return s, Response{}, nil
}

// Close ends the stream cleanly. On HTTP/1 nothing is received after it returns, which
// net/http alone does not guarantee.
func (s *Stream) Close() {
	if s.Response.ProtoMajor == 1 && s.Response.Close {
		// Without a FIN first, closing a socket that has unread events resets the connection.
		_ = s.getTCPConn().CloseWrite()
		_ = s.getTCPConn().Close()
	}
	s.cancel()
	_ = s.Response.Body.Close()
}

// Reset aborts the stream's TCP connection, as the kernel does when a process dies with unread data.
func (s *Stream) Reset() {
	s.t.Helper()
	RequireNoError(s.t, errors.Join(s.getTCPConn().SetLinger(0), s.getTCPConn().Close()))
	s.cancel()
}

func (s *Stream) getTCPConn() *net.TCPConn {
	if secure, ok := s.conn.(*tls.Conn); ok {
		return secure.NetConn().(*net.TCPConn)
	}
	return s.conn.(*net.TCPConn)
}

// TryReadEvent reads one frame. At the end of a complete response the error is io.EOF.
func (s *Stream) TryReadEvent() (Event, error) {
	return s.TryReadUntil(func(Event) bool { return true })
}

// TryReadUntil reads frames until matches returns true for one.
func (s *Stream) TryReadUntil(matches func(Event) bool) (Event, error) {
	s.timer.Reset(clustertest.Timeout)
	defer s.timer.Stop()
	for {
		e, err := s.readFrame()
		if err != nil {
			return e, err
		}
		if err := s.validateEvent(e); err != nil {
			s.t.Errorf("%s: %v: %v", s.Response.Request.URL, e, err)
			return e, err
		}
		if matches(e) {
			return e, nil
		}
	}
}

// TryReadRecord reads up to the next record. Gap and closed events are errors.
func (s *Stream) TryReadRecord() (Event, error) {
	e, err := s.TryReadUntil(func(e Event) bool { return !e.isControl() })
	if err == nil && e.Name != Written {
		err = fmt.Errorf("got %v, expected a record", e)
	}
	return e, err
}

// ExpectEvent returns the next event of this name. It skips checkpoints,
// heartbeats and comments, and fails on anything else.
func (s *Stream) ExpectEvent(name string) Event {
	s.t.Helper()
	e, err := s.TryReadUntil(func(e Event) bool { return e.Name == name || !e.isControl() })
	if err != nil || e.Name != name {
		s.t.Fatalf("%s: expected %s after id %d, got %v, error %v", s.Response.Request.URL, name, s.LastID, e, err)
	}
	return e
}

// ReadRecords returns the next n records.
func (s *Stream) ReadRecords(n int) []Doc {
	s.t.Helper()
	docs := make([]Doc, n)
	for i := range docs {
		docs[i] = s.ExpectEvent(Written).Doc
	}
	return docs
}

// ReadBatchedRecords returns the next n records of a stream that has format=batch.
func (s *Stream) ReadBatchedRecords(n int) (docs []Doc) {
	s.t.Helper()
	for len(docs) < n {
		e := s.ExpectEvent(Records)
		for _, text := range ExpandRecords(e.Raw) {
			docs = append(docs, Doc{Raw: text, t: s.t})
		}
		docs[len(docs)-1].ExpectFields(M{"cursor": e.ID})
	}
	return docs
}

// ExpectRecords fails unless the next records are those with these receipts.
func (s *Stream) ExpectRecords(receipts ...Doc) *Stream {
	s.t.Helper()
	for i, expected := range receipts {
		if actual := s.ExpectEvent(Written); actual.Str("record_id") != expected.Str("record_id") {
			s.t.Fatalf("record %d of %d is %v\nexpected %v", i+1, len(receipts), actual, expected)
		}
	}
	return s
}

// ExpectCaughtUp fails unless a caught-up checkpoint comes before any more records.
func (s *Stream) ExpectCaughtUp() Event {
	s.t.Helper()
	for {
		if e := s.ExpectEvent(Checkpoint); e.Get("caught_up").Bool() {
			return e
		}
	}
}

// ExpectClosed fails unless the stream closes for this reason, with no more records.
// The response must be complete if the event has retry false, and aborted otherwise.
func (s *Stream) ExpectClosed(reason string) Event {
	s.t.Helper()
	e := s.ExpectEvent(Closed)
	e.ExpectFields(M{"reason": reason})
	extra, err := s.TryReadEvent()
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) == e.Get("retry").Bool() {
		s.t.Fatalf("after %v: got %v, error %v; expected io.EOF with retry false, and a read error with retry true", e, extra, err)
	}
	return e
}

func (e Event) isControl() bool {
	return e.Name == Checkpoint || e.Name == Heartbeat || e.Name == Comment
}

// readFrame parses the next frame, and reports invalid framing to the test.
func (s *Stream) readFrame() (Event, error) {
	if err := s.reader.Fill(); err != nil {
		return Event{Doc: Doc{t: s.t}, ID: -1}, err
	}
	var frame eventstream.Event
	parseErr := s.reader.ParseBuffered(&frame)
	e, err := decodeFrame(s.t, frame)
	if err = errors.Join(parseErr, err); err != nil {
		s.t.Errorf("%s: invalid frame after id %d: %v", s.Response.Request.URL, s.LastID, err)
	}
	return e, err
}

// decodeFrame is stricter than the parser: id and retry must be integers, and data must not contain a CR.
func decodeFrame(t testing.TB, frame eventstream.Event) (Event, error) {
	e := Event{Doc: Doc{t: t, Raw: string(frame.Data)}, Name: string(frame.Name), ID: -1}
	if frame.Name == nil {
		e.Name, e.Raw = Comment, string(frame.Comment)
	}
	var idErr, retryErr, dataErr error
	if frame.ID != nil {
		e.ID, idErr = strconv.ParseInt(string(frame.ID), 10, 64)
	}
	if frame.Retry != nil {
		e.Retry, retryErr = strconv.Atoi(string(frame.Retry))
	}
	if bytes.ContainsRune(frame.Data, '\r') {
		dataErr = errors.New("data contains a CR")
	}
	return e, errors.Join(idErr, retryErr, dataErr)
}

// validateEvent checks an event against the ordering rules and its schema.
func (s *Stream) validateEvent(e Event) error {
	hasCursor := e.Name == Written || e.Name == Checkpoint || e.Name == Ready
	switch {
	case s.isClosed:
		return errors.New("event after closed")
	case e.Name == Comment:
		return nil
	case hasCursor && e.ID != e.Cursor():
		return errors.New("id differs from cursor")
	case e.ID >= 0 && e.ID < s.LastID, (e.Name == Written || e.Name == Records) && e.ID == s.LastID:
		return fmt.Errorf("event is not after id %d", s.LastID)
	}
	s.LastID, s.isClosed = max(s.LastID, e.ID), e.Name == Closed
	if e.Name == Written {
		if s.recordCount++; s.recordCount > maxValidatedItems {
			return nil
		}
	}
	return getContract().checkEvent(e)
}
