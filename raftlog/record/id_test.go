package record

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestIDIsUUIDv7OrderedByCursor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cursor := rapid.Uint64Range(0, 1<<53).Draw(t, "cursor")
		id, next := newID(cursor, rapid.Uint64().Draw(t, "nonce")), newID(cursor+1, 0)
		if id[6]>>4 != 7 || id[8]>>6 != 2 || id.Cursor() != cursor || string(id[:]) >= string(next[:]) {
			t.Fatalf("cursor %d has id %x, and the next cursor %x", cursor, id, next)
		}
	})
}

func TestIDTextRoundTrip(t *testing.T) {
	if text := string(newGoldenRecord().ID().AppendText([]byte("id="))); text != "id="+goldenID {
		t.Errorf("%s, expected %s", text, goldenID)
	}
	rapid.Check(t, func(t *rapid.T) {
		id := ID(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "id"))
		text := string(id.AppendText(nil))
		if expected := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]); text != expected {
			t.Fatalf("text=%s, expected %s", text, expected)
		}
		for _, variant := range []string{text, strings.ToUpper(text)} {
			if parsed, ok := ParseID(variant); !ok || parsed != id {
				t.Fatalf("ParseID(%q) returned %x and %t", variant, parsed, ok)
			}
		}
	})
}

func TestParseIDRejectsOtherForms(t *testing.T) {
	digits := strings.ReplaceAll(goldenID, "-", "")
	for _, text := range []string{"", digits, "----" + digits, goldenID[:IDChars-2], goldenID + "00", goldenID + "-", "g" + goldenID[1:], "{" + goldenID + "}"} {
		if _, ok := ParseID(text); ok {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestIDDependsOnSalt(t *testing.T) {
	original := newGoldenRecord()
	if other := Record(Append(nil, original.Draft(), goldenCursor, original.Seq(), goldenSalt+1)); other.ID() == original.ID() {
		t.Errorf("two salts produced the id %x at the same cursor", other.ID())
	}
}
