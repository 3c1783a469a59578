package plait

import "sync"

const (
	maxBatchRecords = 1024
	// recordOverheadBytes approximates the memory of a Record beside its payload.
	recordOverheadBytes = 320
)

// batch is consecutive records and at most one checkpoint that follows them.
// Queueing batches avoids synchronizing two goroutines once per record.
type batch struct {
	// lines replaces records for SubscribeLines.
	records                []Record
	lines                  []byte
	recordCount, byteCount int
	// lastCursor is the cursor of the last record.
	lastCursor uint64
	checkpoint *Checkpoint
	// start is set, alone, for a stream that does not continue the previous
	// one. truncated is the flag of that stream's ready event.
	start     *progress
	truncated bool
}

var batchPool = sync.Pool{New: func() any { return new(batch) }}

func newBatch() *batch { return batchPool.Get().(*batch) }

func (b *batch) recycle() {
	clear(b.records)
	*b = batch{records: b.records[:0], lines: b.lines[:0]}
	batchPool.Put(b)
}

// endCursor is the position after a batch that is not a start.
func (b *batch) endCursor() uint64 {
	if b.checkpoint != nil {
		return b.checkpoint.Cursor
	}
	return b.lastCursor
}

func (b *batch) eventCount() int64 {
	if b.checkpoint != nil {
		return int64(b.recordCount) + 1
	}
	return int64(b.recordCount)
}
