package edge

import (
	"time"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/state"
)

// Encoder buffers the events of a stream's next write.
type Encoder interface {
	// ReserveBytes returns the target size of the next write.
	ReserveBytes() int
	AppendReady(heartbeat time.Duration)
	AppendRecords(c *record.Chunk, indexes []int32) (size int)
	AppendCheckpoint(position state.RecordPosition, isCaughtUp bool)
	AppendHeartbeat()
	AppendGap(after, through uint64)
	AppendClosed(state.CloseReason)
	// FinishBatch returns the size of the buffered events. Unless that is 0, a flush must follow.
	FinishBatch() int
}

// Flusher sends what an Encoder has buffered.
type Flusher interface {
	// TryFlush sends what it can without blocking, and reports whether that was everything.
	TryFlush() bool
	// Flush sends the remainder, and blocks while the client does not read.
	Flush() error
}

// Connection is the transport of a stream. All methods but Close may be called during a flush.
type Connection interface {
	// WrittenBytes counts the bytes passed to the network, and ConfirmedBytes those known to have arrived.
	WrittenBytes() uint64
	ConfirmedBytes() uint64
	// WasReset reports whether the client reset the connection without closing it first, as when it dies with unread events.
	WasReset() bool
	SetFlushDeadline(time.Time)
	// Close ends the response, which is complete only after a closed event that is not retryable.
	// It may block briefly, while the client reads the last event.
	Close()
}
