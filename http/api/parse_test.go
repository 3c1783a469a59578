package api

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/plaitlog/plait/http/encode"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
)

// memorySink is a sink that keeps records and nothing else.
type memorySink struct {
	state.Sink
	records []record.Record
}

func (m *memorySink) Append(d record.Draft, cursor, seq, salt uint64) record.Record {
	m.records = append(m.records, record.Append(nil, d, cursor, seq, salt))
	return m.records[len(m.records)-1]
}

// A body is rejected with a client's error, or is valid JSON whose records encode as valid JSON.
func FuzzWrite(f *testing.F) {
	for _, seed := range []string{
		`{"payload":{"a":[1, 2]},"key":"k","type":"t","audience":["x","y"],"expect_seq":0,"idempotency_key":"i"}`,
		`{"records":[{"agent_id":"a","payload":null},{"agent_id":"b","p\u0061yload":"\ud800"}]}`,
		`{"payload":1,"payload":2}`, `{"records":[{"agent_id":"a","payload":1},]}`, `{"payload":1} 2`, `{"audience":[`, `{"":1}`,
		`{"records":[1,[{}],{"x":[{}],"payload":1},{"agent_id":"a","audience":[[]],"payload":1},{"agent_id":"a","payload":1}]}`,
	} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, body []byte, isSingle bool) {
		if !utf8.Valid(body) {
			return
		}
		// A batch that is not atomic accounts for each of its records.
		var parsed struct{ Records []any }
		rejections := map[int]error{}
		if batch, err := parseWrite(body, writeOptions{key: state.Root, rejections: rejections}); err == nil &&
			(!json.Valid(body) || json.Unmarshal(body, &parsed) == nil && batch.Len+len(rejections) != len(parsed.Records)) {
			t.Fatalf("%q gave %d records and %d rejections", body, batch.Len, len(rejections))
		}
		batch, err := parseWrite(body, writeOptions{key: state.Root, agent: map[bool]string{true: "a"}[isSingle], canMarkGenerated: true})
		if err != nil {
			if status := problem.From(err).CatalogEntry().Status; status != 400 && status != 413 {
				t.Fatalf("status %d: %v", status, err)
			}
			return
		}
		sink := &memorySink{}
		if _, err := state.New(sink).Apply(batch.Command(), 1e15, true); !json.Valid(body) || problem.Is(err, problem.Internal) {
			t.Fatalf("%q was accepted, and Apply returned %v", body, err)
		}
		for _, r := range sink.records {
			if text := encode.AppendStored(nil, r, true); !json.Valid(text) {
				t.Fatalf("%q was encoded as %s", body, text)
			}
		}
	})
}

func FuzzAdminBody(f *testing.F) {
	f.Add([]byte(`{"name":"s","cursor_hlc":"latest","select":{"types":["a"],"partition":{"index":-1}}}`))
	f.Add([]byte(`{"select":{"where":[]},"other":1}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if err := unmarshalStrictly("the body", body, new(slotRequest)); err != nil && problem.From(err).CatalogEntry().Status != 400 {
			t.Fatalf("%q returned %v", body, err)
		}
	})
}
