package plait

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

// FuzzRecord compares the specialized codec with encoding/json.
func FuzzRecord(f *testing.F) {
	f.Add("ord_1", "order.paid", "ann", uint64(7), `{"total":19.990}`)
	f.Add(`","payload":1,"x":"`, "a\\b\n\u2028🧵", "", uint64(1<<63), `{"payload":"]}"}`)
	f.Add("", "", "],[", uint64(0), `1},{"agent_id":"other","payload":2`)
	f.Add("k", "t", "p", uint64(1), `"\\\"" `)
	f.Fuzz(func(t *testing.T, key, recordType, party string, seq uint64, payload string) {
		_ = decodeRecord([]byte(payload), new(Record))
		_, _ = decodePage([]byte(batchOpen + payload))
		_, _ = decodeReceipts([]byte(payload), 2)
		if text := key + "|" + recordType + "|" + party; strings.ToValidUTF8(text, "") != text {
			return
		}
		raw, err := encodePayload(json.RawMessage(payload))
		if valid := json.Valid([]byte(payload)); valid && err != nil {
			t.Fatalf("a valid payload is rejected: %v", err)
		} else if !valid {
			// The server rejects an invalid request, but would accept one with injected fields.
			if err == nil && json.Valid(append(appendBatchEntry(nil, &Entry{}, raw), batchClose...)) {
				t.Fatal("an invalid payload produces a valid request")
			}
			return
		}

		expected := Record{Receipt: Receipt{AgentID: "a", Seq: seq, Cursor: firstCursor}, Key: key, Type: recordType, Audience: []string{party, "b"}}
		var sent Record
		if err := json.Unmarshal(appendFields([]byte{'{'}, &Entry{Key: key, Type: recordType, Audience: expected.Audience}, raw), &sent); err != nil {
			t.Fatal(err)
		}
		sent.Receipt = expected.Receipt
		data, _ := marshal(sent)
		expected.Payload, _ = marshal(sent.Payload)
		// Only the server's order of fields takes the fast path.
		quote := func(value any) []byte { text, _ := marshal(value); return text }
		ordered := fmt.Appendf(nil, `{"audience":%s,"agent_id":"a","record_id":"","content_hash":"","flags":0,"seq":%d,"cursor":%d,"key":%s,"type":%s,"payload":%s}`,
			quote(expected.Audience), seq, expected.Cursor, quote(key), quote(recordType), expected.Payload)
		page, err := decodePage(fmt.Appendf(nil, `{"records":[%s,%s],"cursor":7,"has_more":true}`, data, ordered))
		if err != nil || !reflect.DeepEqual(page, Page{Records: []Record{expected, expected}, Cursor: 7, HasMore: true}) {
			t.Fatalf("%s was decoded as %+v: %v", data, page, err)
		}
	})
}

func TestPayloadEncodingMatchesEncodingJSON(t *testing.T) {
	payload := struct {
		Nil      []int
		Map      map[string]int
		Omitted  int `json:",omitempty"`
		Duration time.Duration
		Text     string
	}{Map: map[string]int{"b": 1, "a": 2}, Duration: time.Second, Text: "<&>\xff"}
	const expected = `{"Nil":null,"Map":{"a":2,"b":1},"Duration":1000000000,"Text":"<&>` + "\ufffd" + `"}`
	if actual, err := encodePayload(payload); err != nil || string(actual) != expected {
		t.Fatalf("got %s, %v", actual, err)
	}
}
