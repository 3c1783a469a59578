package probe

import (
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"
)

// ExpandRecords decodes the data of a records event as the manual describes it, into one JSON object for each record.
func ExpandRecords(data string) (records []string) {
	columns := map[string][]gjson.Result{}
	for name, column := range gjson.Parse(data).ForEach {
		columns[name.Str] = column.Array()
	}
	cursor := columns["first_cursor"][0].Uint()
	for i, delta := range columns["cursor_delta"] {
		cursor += delta.Uint()
		text := `{"cursor":` + strconv.FormatUint(cursor, 10)
		for _, name := range []string{"seq", "agent_id", "record_id", "content_hash", "key", "type"} {
			if column := columns[name]; column != nil && column[i].Type != gjson.Null {
				text += fmt.Sprintf(",%q:%s", name, column[i].Raw)
			}
		}
		extra := `{"flags":0}`
		if column := columns["extra"]; column != nil && column[i].IsObject() {
			extra = column[i].Raw
		}
		payload := columns["payload"][i].Raw
		if int(columns["payload_bytes"][i].Int()) != len(payload) {
			payload = `"payload_bytes is wrong"`
		}
		records = append(records, text+","+extra[1:len(extra)-1]+`,"payload":`+payload+"}")
	}
	return records
}
