// Package eventstream parses server-sent events in the form that Plait writes:
// lines end in LF, a field name is followed by a colon and a space, and an
// event has one event line and one data line, or neither.
//
// Anything else is [ErrMalformed], because ignoring a corrupt line, as a
// browser does, could skip a record. Parsing does not allocate per event.
package eventstream

import (
	"bytes"
	"errors"
	"fmt"
)

// ErrMalformed matches the error for an event that Plait would not write.
var ErrMalformed = errors.New("malformed server-sent event")

// Event holds the field values of the lines up to a blank line. They alias the
// parsed buffer, and an absent field is nil. Name and Data are both nil in an
// event that a browser would not dispatch, such as a comment alone.
type Event struct {
	Name, Data, ID, Retry []byte
	// Comment is the text of the last comment line.
	Comment []byte
}

// Parse sets e to the event at the start of data, and returns its length in
// bytes. The length is 0 if the event is incomplete or malformed.
func (e *Event) Parse(data []byte) (length int, err error) {
	*e = Event{}
	for length < len(data) {
		line := data[length:]
		if line[0] == '\n' {
			if (e.Name == nil) != (e.Data == nil) {
				return 0, fmt.Errorf("%w: it has only one of the fields event and data", ErrMalformed)
			}
			return length + 1, nil
		}
		end := bytes.IndexByte(line, '\n')
		if end < 0 {
			break
		}
		line, length = line[:end], length+end+1
		switch {
		case hasPrefix(line, "data: ") && e.Data == nil:
			e.Data = line[len("data: "):]
		case hasPrefix(line, "id: "):
			e.ID = line[len("id: "):]
		case hasPrefix(line, "event: ") && e.Name == nil:
			e.Name = line[len("event: "):]
		case hasPrefix(line, "retry: "):
			e.Retry = line[len("retry: "):]
		case line[0] == ':':
			e.Comment = bytes.TrimPrefix(line[1:], []byte(" "))
		default:
			return 0, fmt.Errorf("%w: unknown or repeated field in line %.40q", ErrMalformed, line)
		}
	}
	return 0, nil
}

// hasPrefix compiles to integer comparisons when prefix is a constant.
func hasPrefix(line []byte, prefix string) bool {
	return len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix
}
