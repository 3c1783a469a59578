package eventstream

import (
	"encoding/json/v2"
	"strings"
	"testing"
)

const validColumns = `{"first_cursor":10,"cursor_delta":[0,3],"seq":[1,2],"agent_id":["a","b"],"record_id":["x","y"],"content_hash":["h","i"],` +
	`"key":["]\",",null],"later":[{"a":"]"},1],"extra":[null,{"flags":2}],"payload_bytes":[7,4],"payload":[{"a":1},null]}`

func readRows(data string) (rows []Row, _ error) {
	var columns Columns
	columns.Reset([]byte(data))
	for row := (Row{}); columns.Next(&row); {
		rows = append(rows, row)
	}
	return rows, columns.Err()
}

func TestColumnsAreReadAsRowsAndEveryTruncationFails(t *testing.T) {
	rows, err := readRows(validColumns)
	if err != nil || len(rows) != 2 || rows[1].Cursor != 13 || string(rows[0].Key) != `"]\","` || rows[1].Key != nil ||
		string(rows[0].Payload) != `{"a":1}` || string(rows[1].Extra) != `{"flags":2}` {
		t.Fatalf("got %v, %v", rows, err)
	}
	for end := range len(validColumns) {
		if _, err := readRows(validColumns[:end]); err == nil {
			t.Errorf("accepted %s", validColumns[:end])
		}
	}
}

func FuzzColumns(f *testing.F) {
	f.Add(validColumns)
	f.Add(strings.Replace(validColumns, "[7,4]", "[12]", 1))
	f.Fuzz(func(t *testing.T, data string) {
		var expected struct {
			CursorDelta []uint64 `json:"cursor_delta"`
		}
		if rows, err := readRows(data); err == nil && json.Unmarshal([]byte(data), &expected) == nil && len(rows) != len(expected.CursorDelta) {
			t.Fatalf("read %d rows, expected %d", len(rows), len(expected.CursorDelta))
		}
	})
}
