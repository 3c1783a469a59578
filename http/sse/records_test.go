package sse

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

func drawChunk(t *rapid.T, cursor *uint64) *record.Chunk {
	c, hasAudience := &record.Chunk{Attachments: &record.Attachments{}}, rapid.Bool().Draw(t, "hasAudience")
	for range rapid.IntRange(1, 6).Draw(t, "records") {
		f := record.Fields{Agent: []byte("a"), Payload: fmt.Appendf(nil, "%q", strings.Repeat("p", rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 9, 9, 9, 300 << 10}).Draw(t, "size")))}
		if hasAudience {
			f.Audience = []string{"party"}
		}
		*cursor++
		c.Data, c.Offsets = record.Append(c.Data, record.AppendDraft(nil, &f), *cursor, *cursor, 1), append(c.Offsets, uint32(len(c.Data)))
	}
	return c
}

// Streams reuse one pooled buffer, and none may receive another's ids, audiences or events.
func TestSharedEventsEqualUnsharedEvents(t *testing.T) {
	cursor := uint64(1e15)
	rapid.Check(t, func(t *rapid.T) {
		chunks := []*record.Chunk{drawChunk(t, &cursor), drawChunk(t, &cursor), drawChunk(t, &cursor)}
		isUsuallyBatched := rapid.Bool().Draw(t, "batched")
		drawRare := func(label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 7 }
		for n := range state.ID(12) {
			feed := &state.Feed{Publication: 100 + n, Slot: &state.Slot{ID: n}, Key: &state.Key{Party: view.Party{All: drawRare("audiences")}}}
			if drawRare("no slot") {
				feed.Slot = nil
			}
			isBatched := isUsuallyBatched != drawRare("other format")
			shared, unshared := newEncoder(feed, isBatched), newEncoder(feed, isBatched)
			unshared.storage, unshared.class = &storage{}, &sizeClasses[0]
			unshared.data = make([]byte, chunkHeaderBytes)
			for _, c := range chunks {
				if drawRare("heartbeat") {
					shared.AppendHeartbeat()
					unshared.AppendHeartbeat()
				}
				var indexes []int32
				for i := range int32(c.Len()) {
					if !drawRare("skip") {
						indexes = append(indexes, i)
					}
				}
				if len(indexes) > 0 {
					shared.AppendRecords(c, indexes)
					unshared.AppendRecords(&record.Chunk{Data: c.Data, Offsets: c.Offsets}, indexes)
				}
			}
			if actual, expected := encodeChunk(shared.beginAppend()), encodeChunk(unshared.data); !bytes.Equal(actual, expected) {
				t.Fatalf("stream %d has\n%.2000s\nexpected\n%.2000s", n, actual, expected)
			}
			shared.release()
		}
	})
}
