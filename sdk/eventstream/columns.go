package eventstream

import (
	"bytes"
	"errors"
	"math"

	"github.com/plaitlog/plait/sdk/jsonscan"
)

// Row is one record of a "records" event. Its slices alias the event's data.
type Row struct {
	Cursor, Seq uint64
	// These have no quotes, and never an escape.
	AgentID, RecordID, ContentHash []byte
	// These are JSON text. Key, Type and Extra are nil where the event has null, or lacks the column.
	Key, Type, Extra, Payload []byte
}

// ErrInvalidColumns is the error for a "records" event that does not have the documented layout.
var ErrInvalidColumns = errors.New("a records event is malformed")

// Columns reads a "records" event one row at a time. It does not parse the payloads.
type Columns struct {
	cursor uint64
	// Each has what remains of one array, up to and including its closing bracket.
	cursorDeltas, seqs, agentIDs, recordIDs, contentHashes, keys, types, extras, payloadSizes, payloads []byte
	isInvalid                                                                                           bool
}

// Reset begins to read the data of an event.
func (c *Columns) Reset(data []byte) {
	*c = Columns{}
	data, ok := bytes.CutPrefix(data, []byte(`{"first_cursor":`))
	for c.cursor = c.readNumber(&data); ok && !c.isInvalid; {
		var name []byte
		if name, data, ok = bytes.Cut(data, []byte(":")); !ok || len(data) == 0 {
			break
		}
		if string(name) == `"payload"` {
			c.payloads, ok = bytes.CutSuffix(data[1:], []byte("}"))
			break
		}
		column, isPlain := c.findColumn(name)
		var end int
		if isPlain {
			end = bytes.IndexByte(data, ']') + 1
		} else {
			end = jsonscan.FindValueEnd(data)
		}
		if ok = end > 0 && end < len(data); ok {
			*column, data = data[1:end], data[end+1:]
		}
	}
	c.isInvalid = c.isInvalid || !ok || len(c.cursorDeltas) == 0
}

// findColumn also reports whether a column's values are free of brackets. It ignores a column of a later release.
func (c *Columns) findColumn(name []byte) (_ *[]byte, isPlain bool) {
	switch string(name) {
	case `"cursor_delta"`:
		return &c.cursorDeltas, true
	case `"seq"`:
		return &c.seqs, true
	case `"agent_id"`:
		return &c.agentIDs, true
	case `"record_id"`:
		return &c.recordIDs, true
	case `"content_hash"`:
		return &c.contentHashes, true
	case `"payload_bytes"`:
		return &c.payloadSizes, true
	case `"key"`:
		return &c.keys, false
	case `"type"`:
		return &c.types, false
	case `"extra"`:
		return &c.extras, false
	}
	return new([]byte), false
}

// Next reads the next row. Once it returns false, Err says whether the event was complete.
func (c *Columns) Next(row *Row) bool {
	if c.isInvalid || len(c.cursorDeltas) == 0 {
		return false
	}
	c.cursor += c.readNumber(&c.cursorDeltas)
	row.Cursor, row.Seq = c.cursor, c.readNumber(&c.seqs)
	row.AgentID, row.RecordID, row.ContentHash = c.readPlainString(&c.agentIDs), c.readPlainString(&c.recordIDs), c.readPlainString(&c.contentHashes)
	row.Key, row.Type, row.Extra = c.readOptional(&c.keys), c.readOptional(&c.types), c.readOptional(&c.extras)
	row.Payload = c.takeValue(&c.payloads, int(min(c.readNumber(&c.payloadSizes), math.MaxInt32)))
	return !c.isInvalid
}

// Err is nil or ErrInvalidColumns.
func (c *Columns) Err() error {
	if c.isInvalid || len(c.cursorDeltas) == 0 && len(c.payloads) > 0 {
		return ErrInvalidColumns
	}
	return nil
}

// takeValue removes a value of size bytes from column, with the comma or bracket after it.
func (c *Columns) takeValue(column *[]byte, size int) []byte {
	rest := *column
	if size <= 0 || size >= len(rest) || rest[size] != ',' && rest[size] != ']' {
		c.isInvalid = true
		return nil
	}
	*column = rest[size+1:]
	return rest[:size]
}

func (c *Columns) readNumber(column *[]byte) uint64 {
	value, digitCount := jsonscan.ParseLeadingUint(*column)
	c.takeValue(column, digitCount)
	return value
}

func (c *Columns) readPlainString(column *[]byte) []byte {
	rest := *column
	if quoted := c.takeValue(column, bytes.IndexByte(rest[min(1, len(rest)):], '"')+2); len(quoted) >= 2 {
		return quoted[1 : len(quoted)-1]
	}
	c.isInvalid = true
	return nil
}

func (c *Columns) readOptional(column *[]byte) []byte {
	if *column == nil {
		return nil
	}
	if value := c.takeValue(column, jsonscan.FindValueEnd(*column)); string(value) != "null" {
		return value
	}
	return nil
}
