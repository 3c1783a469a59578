package plait

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strconv"

	"github.com/plaitlog/plait/sdk/eventstream"
)

// decodeRow copies a row of a stream's event into r.
func decodeRow(row *eventstream.Row, r *Record) error {
	*r = Record{Receipt: Receipt{Seq: row.Seq, Cursor: row.Cursor}, Payload: cloneBytes(row.Payload)}
	key, keyErr := unquoteLabel(row.Key)
	recordType, typeErr := unquoteLabel(row.Type)
	r.setStrings(row.AgentID, row.RecordID, row.ContentHash, key, recordType, nil)
	err := cmp.Or(keyErr, typeErr)
	if err == nil && row.Extra != nil {
		err = json.Unmarshal(row.Extra, r)
	}
	if err != nil {
		return newBadResponseError(err)
	}
	return nil
}

func unquoteLabel(quoted []byte) ([]byte, error) {
	switch {
	case quoted == nil:
		return nil, nil
	case len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0:
		return quoted[1 : len(quoted)-1], nil
	}
	return jsontext.AppendUnquote(nil, quoted)
}

// appendRowLine appends a row as the line that a stream in the default format has for it. idMembers names the publication and the slot.
func appendRowLine(dst []byte, row *eventstream.Row, idMembers string) []byte {
	dst = append(append(append(append(dst, '{'), idMembers...), `"agent_id":"`...), row.AgentID...)
	dst = append(append(append(append(dst, `","record_id":"`...), row.RecordID...), `","content_hash":"`...), row.ContentHash...)
	if len(row.Extra) < 2 {
		dst = append(dst, `","flags":0`...)
	} else {
		dst = append(append(dst, `",`...), row.Extra[1:len(row.Extra)-1]...)
	}
	dst = strconv.AppendUint(append(strconv.AppendUint(append(dst, `,"seq":`...), row.Seq, 10), `,"cursor":`...), row.Cursor, 10)
	if dst = append(dst, `,"event_type":"record.written"`...); row.Key != nil {
		dst = append(append(dst, `,"key":`...), row.Key...)
	}
	if row.Type != nil {
		dst = append(append(dst, `,"type":`...), row.Type...)
	}
	return append(append(append(dst, `,"payload":`...), row.Payload...), '}', '\n')
}
