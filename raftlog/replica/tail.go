package replica

import (
	"slices"
	"sort"

	"github.com/plaitlog/plait/raftlog/record"
)

const (
	maxTailBytes  = 16 << 20
	maxTailChunks = 8192
)

// Tail is the newest records, in memory and shared by all readers. Its slice
// is only appended to or replaced, so a copy stays valid without the lock.
type Tail struct {
	chunks []*record.Chunk
	// previousCursor is that of the last record before the first chunk.
	previousCursor uint64
	sizeBytes      int
}

func (t *Tail) add(c *record.Chunk) {
	t.chunks, t.sizeBytes = append(t.chunks, c), t.sizeBytes+len(c.Data)
	if t.sizeBytes <= maxTailBytes && len(t.chunks) <= maxTailChunks {
		return
	}
	// Evicting an eighth at a time amortizes the copy that releases the evicted chunks.
	kept := t.chunks
	for t.sizeBytes > maxTailBytes/8*7 || len(kept) > maxTailChunks/8*7 {
		t.previousCursor, t.sizeBytes, kept = kept[0].LastCursor(), t.sizeBytes-len(kept[0].Data), kept[1:]
	}
	t.chunks = slices.Clone(kept)
}

// ListChunksAfter returns the chunks that have records after cursor, and whether they contain all such records.
func (t *Tail) ListChunksAfter(cursor uint64) (chunks []*record.Chunk, isComplete bool) {
	n := len(t.chunks)
	// A reader that has caught up needs only the last chunk.
	if n >= 2 && t.chunks[n-2].LastCursor() == cursor {
		return t.chunks[n-1:], true
	}
	return t.chunks[sort.Search(n, func(i int) bool { return t.chunks[i].LastCursor() > cursor }):], cursor >= t.previousCursor
}
