package encode

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/plaitlog/plait/raftlog/record"
)

func FuzzCompact(f *testing.F) {
	for _, seed := range []string{"{\r\n \"a b\" : [1.0, \"\\\\\", \"\\\" \"] }", "\"\u2028\u2029\u0085\u2027é\"", "[[{}],[]]", "9007199254740993"} {
		f.Add(seed)
	}
	separators := strings.NewReplacer("\u0085", `\u0085`, "\u2028", `\u2028`, "\u2029", `\u2029`)
	f.Fuzz(func(t *testing.T, text string) {
		var compacted bytes.Buffer
		if !utf8.ValidString(text) || json.Compact(&compacted, []byte(text)) != nil {
			return
		}
		if got, _ := AppendCompact(nil, []byte(text)); string(got) != separators.Replace(compacted.String()) {
			t.Fatalf("%q was encoded as %q", text, got)
		}
	})
}

func FuzzUint(f *testing.F) {
	for n := uint64(1); n < 1e19; n *= 10 {
		f.Add(n)
		f.Add(n - 1)
	}
	f.Fuzz(func(t *testing.T, n uint64) {
		if got := string(AppendUint(nil, n)); got != strconv.FormatUint(n, 10) {
			t.Fatalf("%d was encoded as %s", n, got)
		}
	})
}

func FuzzLabelsRoundTrip(f *testing.F) {
	f.Add("\"}\n\ndata: \\\u2028\x00")
	f.Fuzz(func(t *testing.T, label string) {
		if !utf8.ValidString(label) || record.CheckLabel("label", label) != nil {
			return
		}
		fields := record.Fields{Agent: []byte("a"), Key: []byte(label), Type: []byte(label), Audience: []string{label}, Payload: []byte("1")}
		text := AppendStored(nil, record.Append(nil, record.AppendDraft(nil, &fields), 1e15, 1, 0), true)
		var got struct {
			Key, Type string
			Audience  []string
		}
		if err := json.Unmarshal(text, &got); err != nil || got.Key != label || got.Type != label || got.Audience[0] != label || bytes.ContainsAny(text, "\r\n\u2028\u2029\u0085") {
			t.Fatalf("%q was encoded as %s: %v", label, text, err)
		}
	})
}
