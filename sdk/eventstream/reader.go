package eventstream

import (
	"bytes"
	"errors"
	"io"
)

const (
	minBufferBytes = 8 << 10
	// A busy stream's buffer grows to the size of the server's writes.
	busyBufferBytes = 256 << 10
	// MaxEventBytes is well above the largest event: a 1 MiB payload with a full audience.
	MaxEventBytes = 16 << 20
)

// ErrTooLarge is the error for an event that exceeds [MaxEventBytes].
var ErrTooLarge = errors.New("server-sent event exceeds 16 MiB")

var eventTerminator = []byte("\n\n")

// Reader reads events from a stream. It scans each byte a constant number of
// times, however the stream is fragmented. An event's slices are valid until
// the next call to Next or Fill.
type Reader struct {
	source io.Reader
	// buffer[:completeEnd] holds complete events, of which buffer[:offset] have
	// been returned. The remainder is an incomplete event.
	buffer              []byte
	offset, completeEnd int
}

// NewReader returns a Reader that reads from source only in Next and Fill.
func NewReader(source io.Reader) *Reader { return &Reader{source: source} }

// Next blocks until the next event is complete. When the stream ends, it
// discards an incomplete event and returns the source's error, such as io.EOF.
func (r *Reader) Next() (Event, error) {
	if err := r.Fill(); err != nil {
		return Event{}, err
	}
	var event Event
	err := r.ParseBuffered(&event)
	return event, err
}

// HasBuffered reports whether a complete event is in the buffer.
func (r *Reader) HasBuffered() bool { return r.offset < r.completeEnd }

// ParseBuffered sets event to the next event without reading from the source.
// HasBuffered must be true. The reader never advances past a malformed event.
func (r *Reader) ParseBuffered(event *Event) error {
	length, err := event.Parse(r.buffer[r.offset:r.completeEnd])
	r.offset += length
	return err
}

// Fill reads from the source until HasBuffered is true.
func (r *Reader) Fill() error {
	if r.HasBuffered() {
		return nil
	}
	capacity := max(cap(r.buffer), minBufferBytes)
	if len(r.buffer) == capacity && capacity < busyBufferBytes {
		capacity *= 2
	}
	r.resetBuffer(r.buffer[r.completeEnd:], capacity)
	r.offset, r.completeEnd = 0, 0
	for {
		length := len(r.buffer)
		if length == MaxEventBytes {
			return ErrTooLarge
		} else if length == cap(r.buffer) {
			r.resetBuffer(r.buffer, 2*length)
		}
		n, err := r.source.Read(r.buffer[length:cap(r.buffer)])
		r.buffer = r.buffer[:length+n]
		searchStart := max(length-1, 0)
		if index := bytes.LastIndex(r.buffer[searchStart:], eventTerminator); index >= 0 {
			r.completeEnd = searchStart + index + len(eventTerminator)
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// resetBuffer moves data to the start of a buffer with the given capacity.
func (r *Reader) resetBuffer(data []byte, capacity int) {
	if capacity != cap(r.buffer) {
		r.buffer = make([]byte, 0, capacity)
	}
	r.buffer = append(r.buffer[:0], data...)
}
