package segment

import (
	"bytes"
	"errors"
	"testing"

	"github.com/plaitlog/plait/raftlog/record"
)

func newSampleFile() (file []byte, info Info) {
	file = []byte(magic)
	for i := range uint64(3) {
		file = record.Append(file, record.AppendDraft(nil, &record.Fields{Agent: []byte("a"), Audience: []string{"x"}, Payload: []byte("1")}), 10+i, 1+i, 0)
	}
	return file, Info{First: 10, Last: 12, Bytes: int64(len(file)), Records: 3}
}

func FuzzSegment(f *testing.F) {
	file, info := newSampleFile()
	f.Add(file)
	f.Add(file[:len(file)-1])
	f.Fuzz(func(t *testing.T, data []byte) {
		visited := []byte(magic)
		err := walkSegment(bytes.NewReader(data), "file", info, func(r record.Record, _ int64) error {
			visited = append(visited, r...)
			return nil
		})
		if err != nil && !errors.Is(err, record.ErrCorrupt) || err == nil && (!bytes.HasPrefix(data, visited) || len(visited) != len(file)) {
			t.Fatalf("read %d bytes and got %v", len(visited), err)
		}
	})
}

func FuzzIndex(f *testing.F) {
	file, info := newSampleFile()
	x := newIndex()
	if err := walkSegment(bytes.NewReader(file), "file", info, func(r record.Record, offset int64) error { x.add(r, offset); return nil }); err != nil {
		f.Fatal(err)
	}
	f.Add(x.seal().encode(info))
	f.Fuzz(func(t *testing.T, data []byte) {
		if x := decodeIndex(data, info); x != nil && !bytes.Equal(x.encode(info), data) {
			t.Fatal("the decoded index does not encode to its input")
		}
	})
}
