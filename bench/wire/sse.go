package wire

import (
	"bytes"
	"fmt"
	"io"

	"github.com/plaitlog/plait/bench/load"
)

// EventReader reads a stream of server-sent events whose lines end in LF.
//
// It does not use sdk/eventstream, which rejects events without an event field, such as
// Centrifugo's, and keeps a buffer of 8 to 256 KiB per stream instead of pooling buffers.
type EventReader struct {
	// LastID is the id of the last complete event, once ReadEvents has returned.
	LastID []byte
	// OnRecord, if set, is called with each record's id after the record is checked.
	OnRecord func(id []byte) error

	// stampOffsetFromEnd caches the distance from the previous record's stamp to the end of its
	// line. It is nearly always the same for the next record.
	stampOffsetFromEnd int
}

// ReadEvents passes every event that contains a stamp to c, until the stream ends.
func (e *EventReader) ReadEvents(body io.Reader, c *load.Checker) error {
	return ReadLoop(body, func(data []byte) (int, error) {
		defer c.Flush()
		return e.parseEvents(data, c)
	})
}

func (e *EventReader) parseEvents(data []byte, c *load.Checker) (consumed int, err error) {
	var name, id, text, lastID []byte
	for offset := 0; err == nil && offset < len(data); {
		if data[offset] == '\n' {
			err = e.dispatchEvent(name, id, text, c)
			if id != nil {
				lastID = id
			}
			offset++
			consumed, name, id, text = offset, nil, nil, nil
			continue
		}
		length := bytes.IndexByte(data[offset:], '\n')
		if length < 0 {
			break
		}
		switch line := data[offset : offset+length]; line[0] {
		case 'd':
			text = line
		case 'e':
			name = line
		case 'i':
			id = line
		}
		offset += length + 1
	}
	if lastID != nil {
		e.LastID = append(e.LastID[:0], parseEventID(lastID)...)
	}
	return consumed, err
}

func (e *EventReader) dispatchEvent(name, id, text []byte, c *load.Checker) error {
	if string(name) == "event: records" {
		_, err := c.CheckRecords(text)
		return err
	}
	stampOffset := len(text) - e.stampOffsetFromEnd
	if stampOffset < 0 || stampOffset >= len(text) || text[stampOffset] != load.StampDelimiter {
		if string(name) == "event: closed" {
			return fmt.Errorf("the server closed the stream: %s", text)
		}
		if stampOffset = bytes.LastIndexByte(text, load.StampDelimiter); stampOffset < 0 {
			return nil
		}
		e.stampOffsetFromEnd = len(text) - stampOffset
	}
	if err := c.CheckRecord(text[stampOffset:min(len(text), stampOffset+load.StampTailBytes)]); err != nil || e.OnRecord == nil {
		return err
	}
	return e.OnRecord(parseEventID(id))
}

func parseEventID(line []byte) []byte { return bytes.TrimPrefix(line, []byte("id: ")) }
