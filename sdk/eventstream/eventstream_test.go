package eventstream

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const recordEvent = "event: record.written\nid: 7\ndata: {}\n\n"

func readAll(source io.Reader) (events []string, err error) {
	for reader := NewReader(source); ; {
		event, err := reader.Next()
		if err != nil {
			return events, err
		}
		events = append(events, fmt.Sprintf("%s|%s|%s|%s|%s", event.Name, event.Data, event.ID, event.Retry, event.Comment))
	}
}

func TestReaderReturnsCompleteEventsHoweverFragmented(t *testing.T) {
	large := strings.Repeat("x", 3*busyBufferBytes)
	stream := "retry: 1000\nevent: ready\ndata: a: b\n\n: ping\n\n" + recordEvent + "event: large\ndata: " + large + "\n\nevent: incomplete\ndata: 1\n"
	expected := []string{"ready|a: b||1000|", "||||ping", "record.written|{}|7||", "large|" + large + "|||"}
	for i, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		events, err := readAll(wrap(strings.NewReader(stream)))
		if !slices.Equal(events, expected) || !errors.Is(err, io.EOF) {
			t.Errorf("reader %d: events %.60q, error %v", i, events, err)
		}
	}
}

func TestReaderStopsAtInvalidEvent(t *testing.T) {
	for text, expected := range map[string]error{
		"event: a\ndat: 1\n\n":             ErrMalformed,
		"event: a\n\n":                     ErrMalformed,
		"data: 1\n\n":                      ErrMalformed,
		"event: a\ndata: 1\ndata: 2\n\n":   ErrMalformed,
		"event: a\nevent: b\ndata: 1\n\n":  ErrMalformed,
		strings.Repeat("x", MaxEventBytes): ErrTooLarge,
	} {
		events, err := readAll(strings.NewReader(recordEvent + text + recordEvent))
		if len(events) != 1 || !errors.Is(err, expected) {
			t.Errorf("%.40q: %d events, error %v, expected 1 and %v", text, len(events), err, expected)
		}
	}
}

func TestParseConsumesNothingOfIncompleteEvent(t *testing.T) {
	var event Event
	for end := range len(recordEvent) {
		if length, err := event.Parse([]byte(recordEvent[:end])); length != 0 || err != nil {
			t.Errorf("first %d bytes: length %d, error %v", end, length, err)
		}
	}
}

func TestNextDoesNotAllocatePerEvent(t *testing.T) {
	reader := NewReader(strings.NewReader(strings.Repeat(recordEvent, 2000)))
	allocations := testing.AllocsPerRun(1000, func() {
		if _, err := reader.Next(); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations per event", allocations)
	}
}
