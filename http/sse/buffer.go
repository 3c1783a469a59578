package sse

import (
	"sync"
	"sync/atomic"
)

// sizeClass is one size of write. Larger writes wake the client less often, but a stalled
// client keeps its buffer, so a class is used only while at most maxStreams hold a buffer.
type sizeClass struct {
	writeBytes int
	maxStreams int32
	pool       sync.Pool
}

var (
	sizeClasses = [...]sizeClass{{writeBytes: 1 << 20, maxStreams: 4}, {writeBytes: 256 << 10, maxStreams: 128}, {writeBytes: 16 << 10}}
	// acquiredCount is the number of streams that are writing, or blocked in a write.
	acquiredCount atomic.Int32
)

// buffer holds pooled storage only from a write's first event to its end.
type buffer struct {
	// data is nil, or chunkHeaderBytes reserved bytes followed by the events.
	data    []byte
	storage *storage
	class   *sizeClass
	// runCount is the number of storage.runs that belong to this write.
	runCount int
}

// storage is a pooled allocation, with an index of the runs of events that it still contains.
// Caught-up streams write the same runs one after another, and need only patch in their own ids.
type storage struct {
	plaintext  []byte
	runs       []eventRun
	ciphertext []byte
}

// eventRun locates the events of every record from firstCursor through lastCursor, encoded with idBytes of ids and no audience.
type eventRun struct {
	firstCursor, lastCursor uint64
	offset, size, idBytes   int
}

// reuseRun appends a run if storage already has its bytes at the right offset. Otherwise it indexes the run, which the caller must append.
func (b *buffer) reuseRun(run eventRun) bool {
	b.acquire()
	run.offset = len(b.data)
	s := b.storage
	if b.runCount < len(s.runs) && s.runs[b.runCount] == run {
		b.data, b.runCount = b.data[:run.offset+run.size], b.runCount+1
		return true
	}
	if b.beginAppend(); run.offset+run.size <= cap(s.plaintext) {
		s.runs, b.runCount = append(s.runs, run), b.runCount+1
	}
	return false
}

// beginAppend returns data, and invalidates the runs that appending to it will overwrite.
func (b *buffer) beginAppend() []byte {
	b.acquire()
	b.storage.runs = b.storage.runs[:b.runCount]
	return b.data
}

// ReserveBytes acquires storage, and returns the target size of the next write.
func (b *buffer) ReserveBytes() int {
	b.acquire()
	return b.class.writeBytes
}

// FinishBatch returns the size of the next write. If that is 0, it releases the storage.
func (b *buffer) FinishBatch() int {
	if len(b.data) <= chunkHeaderBytes {
		b.release()
		return 0
	}
	return len(b.data) - chunkHeaderBytes
}

func (b *buffer) acquire() {
	if b.storage != nil {
		return
	}
	index, count := 0, acquiredCount.Add(1)
	for index < len(sizeClasses)-1 && count > sizeClasses[index].maxStreams {
		index++
	}
	b.class = &sizeClasses[index]
	if b.storage, _ = b.class.pool.Get().(*storage); b.storage == nil {
		// A write can exceed writeBytes by one event, or by the overhead of many small events.
		b.storage = &storage{plaintext: make([]byte, chunkHeaderBytes, 2*b.class.writeBytes)}
	}
	b.data = b.storage.plaintext
}

func (b *buffer) release() {
	if b.storage != nil {
		b.class.pool.Put(b.storage)
		acquiredCount.Add(-1)
		*b = buffer{}
	}
}
