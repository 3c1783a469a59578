package sse

import (
	"slices"

	"github.com/plaitlog/plait/http/encode"
	"github.com/plaitlog/plait/raftlog/record"
)

// batchedIDBytes distinguishes an eventRun in the batch format, which has no ids, from one in the default format.
const batchedIDBytes = -1

// maxEventRecords keeps the records of an event in the CPU cache during the passes over its columns.
const maxEventRecords = 128

// sharedBatch is the event of all of a chunk's records.
type sharedBatch struct {
	text        []byte
	hasAudience bool
}

func appendBatchEvent(dst []byte, c *record.Chunk, indexes []int32, withAudience bool) []byte {
	dst = encode.AppendUint(append(dst, "event: records\nid: "...), c.At(int(indexes[len(indexes)-1])).Cursor())
	return append(encode.AppendColumns(append(dst, "\ndata: "...), c, indexes, withAudience), '\n', '\n')
}

// appendBatch appends events. Every stream that reads a whole chunk of the tail gets the same bytes.
func (e *encoder) appendBatch(c *record.Chunk, indexes []int32) {
	if cache := eventCacheKey.Get(c); len(indexes) == c.Len() && e.shouldUseCache(c, cache, len(indexes)) {
		shared := cache.batch.Get(c, func(c *record.Chunk) sharedBatch {
			hasAudience := slices.ContainsFunc(indexes, func(i int32) bool { return !c.At(int(i)).Draft().IsPublic() })
			return sharedBatch{appendBatchEvent(make([]byte, 0, len(c.Data)+c.Len()*64+256), c, indexes, false), hasAudience}
		})
		if !shared.hasAudience || !e.feed.Key.Party.All {
			if !e.reuseRun(eventRun{firstCursor: c.At(0).Cursor(), lastCursor: c.LastCursor(), size: len(shared.text), idBytes: batchedIDBytes}) {
				e.data = append(e.data, shared.text...)
			}
			return
		}
	}
	for part := range slices.Chunk(indexes, maxEventRecords) {
		e.data = appendBatchEvent(e.beginAppend(), c, part, e.feed.Key.Party.All)
	}
}
