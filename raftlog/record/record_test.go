package record

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	goldenCursor = 1_800_000_000_000_123
	goldenSalt   = 0x0123456789abcdef
	goldenID     = "01a3185c-5000-707b-91c1-e812f750017d"
	goldenHash   = "2bb92a5a6f02e4c80cc7826c04aa0be9385fcb482d0bf84051d55df663f3ccd2"
)

func newGoldenRecord() Record {
	fields := Fields{Agent: []byte("orders"), Key: []byte("k1"), Type: []byte("paid"), Audience: []string{"acme", "b"}, Payload: []byte(`{"n":1}`)}
	return Append(nil, AppendDraft(nil, &fields), goldenCursor, 7, goldenSalt)
}

func newGoldenTombstone() Record {
	return Append(nil, NewTombstone(newGoldenRecord()), goldenCursor+1, 8, goldenSalt)
}

// Segment files and backups contain these bytes, so a change here breaks existing data.
func TestStoredLayoutMatchesGoldenBytes(t *testing.T) {
	const labels = "6f7264657273 6b31 70616964 0400 61636d65 0100 62"
	for name, test := range map[string]struct {
		actual   Record
		expected []string
	}{
		"record": {newGoldenRecord(), []string{
			"48244f0a 66000000 7b80982817650600 0700000000000000 f60540dd4ba00747", goldenHash,
			"00 06 0200 0400 09000000", labels, "7b226e223a317d",
		}},
		"tombstone": {newGoldenTombstone(), []string{
			"d18e80d8 8f000000 7c80982817650600 0800000000000000 567fe4fb85de4299", goldenHash,
			"02 06 0200 0400 09000000", labels, "01a3185c5000707b91c1e812f750017d", goldenHash,
		}},
	} {
		expected := strings.ReplaceAll(strings.Join(test.expected, ""), " ", "")
		if actual := hex.EncodeToString(test.actual); actual != expected {
			t.Errorf("the %s is\n%s, expected\n%s", name, actual, expected)
		}
	}
}

func drawFields(t *rapid.T) Fields {
	drawBytes := func(label string, minLength, maxLength int) []byte {
		return rapid.SliceOfN(rapid.Byte(), minLength, maxLength).Draw(t, label)
	}
	return Fields{
		Agent: drawBytes("agent", 1, maxAgentBytes), Key: drawBytes("key", 0, MaxLabelBytes), Type: drawBytes("type", 0, MaxLabelBytes),
		Audience: rapid.SliceOfN(rapid.StringN(1, -1, MaxLabelBytes), 0, 4).Draw(t, "audience"), Payload: drawBytes("payload", 1, 1000),
	}
}

func listAudience(d Draft) (parties []string) {
	for party := range d.Audience() {
		parties = append(parties, string(party))
	}
	return parties
}

func TestRecordRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields, cursor, seq := drawFields(t), rapid.Uint64Range(1, 1<<53).Draw(t, "cursor"), rapid.Uint64().Draw(t, "seq")
		const prefix = "prefix"
		data := Append([]byte(prefix), AppendDraft(nil, &fields), cursor, seq, rapid.Uint64().Draw(t, "salt"))
		r, ok := Decode(append(data[len(prefix):], "suffix"...))
		if !ok || len(r) != len(data)-len(prefix) || ReadSize(r) != len(r) || string(data[:len(prefix)]) != prefix {
			t.Fatalf("Decode returned %d bytes and %t for %x", len(r), ok, data)
		}
		if r.Cursor() != cursor || r.Seq() != seq || r.ID().Cursor() != cursor {
			t.Fatalf("cursor=%d seq=%d id_cursor=%d, expected cursor=%d seq=%d", r.Cursor(), r.Seq(), r.ID().Cursor(), cursor, seq)
		}
		d := r.Draft()
		if !slices.EqualFunc([][]byte{d.Agent(), d.Key(), d.Type(), d.Payload()}, [][]byte{fields.Agent, fields.Key, fields.Type, fields.Payload}, bytes.Equal) ||
			!slices.Equal(listAudience(d), fields.Audience) || d.IsPublic() != (len(fields.Audience) == 0) || d.IsTombstone() {
			t.Fatalf("the draft %x does not match %+v", d, fields)
		}
	})
}

func TestTombstoneIdentifiesItsTarget(t *testing.T) {
	target, tombstone := newGoldenRecord(), newGoldenTombstone()
	if d := tombstone.Draft(); !d.IsValid() || !d.IsTombstone() || d.TargetID() != target.ID() || tombstone.ID() == target.ID() {
		t.Errorf("the tombstone %x is not a separate record that deletes %x", tombstone, target.ID())
	}
	if actual := string(tombstone.AppendHash([]byte("hash="))); actual != "hash="+goldenHash {
		t.Errorf("%s, expected the target's hash %s", actual, goldenHash)
	}
}

func TestDecodeRejectsEveryTruncationAndBitFlip(t *testing.T) {
	for _, valid := range []Record{newGoldenRecord(), newGoldenTombstone()} {
		for offset := range valid {
			if _, ok := Decode(valid[:offset:offset]); ok {
				t.Errorf("the first %d of %d bytes were accepted", offset, len(valid))
			}
			for bit := range 8 {
				// The following records keep a corrupt size in bounds.
				corrupted := bytes.Repeat(valid, 4)
				corrupted[offset] ^= 1 << bit
				if _, ok := Decode(corrupted); ok {
					t.Errorf("a flip of bit %d at offset %d was accepted", bit, offset)
				}
			}
		}
	}
}

func TestDecodeRejectsInvalidDraftWithValidChecksum(t *testing.T) {
	for name, corrupt := range map[string]func(Draft){
		"unknown flag":             func(d Draft) { d[0] = 1 },
		"tombstone without target": func(d Draft) { d[0] = flagTombstone },
		"empty agent":              func(d Draft) { d[1] = 0 },
		"agent out of bounds":      func(d Draft) { d[1] = 255 },
		"key out of bounds":        func(d Draft) { le.PutUint16(d[2:], 1<<16-1) },
		"type out of bounds":       func(d Draft) { le.PutUint16(d[4:], 1<<16-1) },
		"audience out of bounds":   func(d Draft) { le.PutUint32(d[6:], 1<<32-1) },
		"truncated party length":   func(d Draft) { le.PutUint32(d[6:], 7) },
		"party out of bounds":      func(d Draft) { le.PutUint16(d[d.audienceOffset():], 8) },
	} {
		r := newGoldenRecord()
		corrupt(r.Draft())
		le.PutUint32(r, Checksum(r[4:]))
		if _, ok := Decode(r); ok {
			t.Errorf("%s: the record was accepted", name)
		}
	}
}

func TestChunkIndexesItsValidPrefix(t *testing.T) {
	first, second := newGoldenRecord(), newGoldenTombstone()
	chunk := Chunk{Data: slices.Concat(first, second, first[:len(first)-1])}
	if validBytes := chunk.Verify(); validBytes != len(first)+len(second) || chunk.Len() != 2 || chunk.LastCursor() != second.Cursor() {
		t.Fatalf("valid_bytes=%d records=%d, expected %d and 2", validBytes, chunk.Len(), len(first)+len(second))
	}
	for i, r := range []Record{first, second} {
		if !bytes.Equal(chunk.At(i), r) || chunk.SizeAt(i) != len(r) {
			t.Errorf("record %d is %x with size %d, expected %x", i, chunk.At(i), chunk.SizeAt(i), r)
		}
		if before, after := chunk.IndexAfter(r.Cursor()-1), chunk.IndexAfter(r.Cursor()); before != i || after != i+1 {
			t.Errorf("IndexAfter returned %d and %d around record %d", before, after, i)
		}
	}
}

func FuzzDraft(f *testing.F) {
	f.Add([]byte(newGoldenRecord().Draft()))
	f.Add([]byte(newGoldenTombstone().Draft()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if d := Draft(data); d.IsValid() {
			encoded := AppendDraft(nil, &Fields{d.Agent(), d.Key(), d.Type(), listAudience(d), d.Headers(), d.Payload()})
			if encoded[0] = d.Flags(); !bytes.Equal(encoded, data) {
				t.Fatalf("the fields of %x encode as %x", data, encoded)
			}
		}
	})
}
