package sse

import (
	"sync/atomic"

	"github.com/plaitlog/plait/http/encode"
	"github.com/plaitlog/plait/raftlog/record"
)

// sharedEvents is the events of a chunk's records, without the members that differ between streams.
type sharedEvents struct {
	text []byte
	// Event i is text[starts[i]:starts[i+1]], and a stream inserts its own members at splits[i].
	starts, splits []uint32
	hasAudience    bool
}

// eventCache is attached to each chunk of the tail.
type eventCache struct {
	events record.Lazy[*sharedEvents]
	batch  record.Lazy[sharedBatch]
	// readerCount counts the streams that have read records from the chunk.
	readerCount atomic.Int32
}

var eventCacheKey = record.NewAttachmentKey[eventCache]()

func appendEventPrefix(dst []byte, r record.Record) []byte {
	return append(encode.AppendUint(append(dst, "event: record.written\nid: "...), r.Cursor()), "\ndata: {"...)
}

func appendEventSuffix(dst []byte, r record.Record) []byte {
	return append(encode.AppendEventSuffix(dst, r), '\n', '\n')
}

func encodeSharedEvents(c *record.Chunk) *sharedEvents {
	count := c.Len()
	offsets := make([]uint32, 2*count+1)
	s := &sharedEvents{text: make([]byte, 0, len(c.Data)+count*208), starts: offsets[:count+1], splits: offsets[count+1:]}
	for i := range count {
		r := c.At(i)
		s.text = appendEventPrefix(s.text, r)
		s.splits[i] = uint32(len(s.text))
		s.text = appendEventSuffix(s.text, r)
		s.starts[i+1], s.hasAudience = uint32(len(s.text)), s.hasAudience || !r.Draft().IsPublic()
	}
	return s
}

// AppendRecords appends the events of some of a chunk's records by the cheapest method, and returns their size.
func (e *encoder) AppendRecords(c *record.Chunk, indexes []int32) int {
	e.acquire()
	previousSize := len(e.data)
	if e.isBatched {
		e.appendBatch(c, indexes)
	} else if cache := eventCacheKey.Get(c); !e.shouldUseCache(c, cache, len(indexes)) {
		e.encodeRecords(c, indexes)
	} else if shared := cache.events.Get(c, encodeSharedEvents); !e.patchEvents(c, shared, indexes) {
		e.copyEvents(c, shared, indexes)
	}
	return len(e.data) - previousSize
}

// shouldUseCache is true once a second stream reads a large part of the chunk.
func (e *encoder) shouldUseCache(c *record.Chunk, cache *eventCache, recordCount int) bool {
	if cache == nil || recordCount < c.Len()/8 {
		return false
	}
	if last := c.LastCursor(); e.countedCursor != last && cache.readerCount.Load() < 2 {
		e.countedCursor = last
		cache.readerCount.Add(1)
	}
	return cache.readerCount.Load() >= 2
}

func (e *encoder) encodeRecords(c *record.Chunk, indexes []int32) {
	data := e.beginAppend()
	for _, i := range indexes {
		r := c.At(int(i))
		if data = append(appendEventPrefix(data, r), e.idMembers...); e.feed.Key.Party.All {
			data = encode.AppendAudience(data, r.Draft())
		}
		data = appendEventSuffix(data, r)
	}
	e.data = data
}

// patchEvents reuses the events that the storage's previous user left in it, if they differ only in their ids.
func (e *encoder) patchEvents(c *record.Chunk, s *sharedEvents, indexes []int32) bool {
	first, end := int(indexes[0]), int(indexes[len(indexes)-1])+1
	if end-first != len(indexes) || s.hasAudience && e.feed.Key.Party.All {
		return false
	}
	shift := len(e.data) - int(s.starts[first])
	size := int(s.starts[end]-s.starts[first]) + len(indexes)*len(e.idMembers)
	if !e.reuseRun(eventRun{firstCursor: c.At(first).Cursor(), lastCursor: c.At(end - 1).Cursor(), size: size, idBytes: len(e.idMembers)}) {
		return false
	}
	for _, split := range s.splits[first:end] {
		shift += copy(e.data[shift+int(split):], e.idMembers)
	}
	return true
}

// copyEvents makes one copy from each split to the next for as long as the indexes are consecutive.
func (e *encoder) copyEvents(c *record.Chunk, s *sharedEvents, indexes []int32) {
	data, from := e.beginAppend(), s.starts[indexes[0]]
	for n, i := range indexes {
		if n > 0 && indexes[n-1] != i-1 {
			data, from = append(data, s.text[from:s.starts[indexes[n-1]+1]]...), s.starts[i]
		}
		data, from = append(append(data, s.text[from:s.splits[i]]...), e.idMembers...), s.splits[i]
		if s.hasAudience && e.feed.Key.Party.All {
			data = encode.AppendAudience(data, c.At(int(i)).Draft())
		}
	}
	e.data = append(data, s.text[from:s.starts[indexes[len(indexes)-1]+1]]...)
}
