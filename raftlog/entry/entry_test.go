package entry

import (
	"bytes"
	"slices"
	"testing"

	"github.com/plaitlog/plait/raftlog/state"
)

func FuzzEntry(f *testing.F) {
	var codec Codec
	f.Add(codec.EncodeGroup(5, []state.Command{state.NewBarrier(), state.NewProgress(1, 2, 3)})[0])
	f.Fuzz(func(t *testing.T, data []byte) {
		var decoded, redecoded []state.Command
		if _, err := new(Codec).Decode(data, func(c state.Command, _ uint64) { decoded = append(decoded, c) }); err != nil {
			return
		}
		for _, entry := range codec.EncodeGroup(5, decoded) {
			if _, err := codec.Decode(entry, func(c state.Command, _ uint64) { redecoded = append(redecoded, bytes.Clone(c)) }); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.EqualFunc(decoded, redecoded, func(a, b state.Command) bool { return bytes.Equal(a, b) }) {
			t.Fatal("the commands differ after a round trip")
		}
	})
}
