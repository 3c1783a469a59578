package edge

import (
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plaitlog/plait/actors/quota"
	"github.com/plaitlog/plait/raftlog/latency"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

const (
	// checkpointInterval spaces the checkpoints of a stream that keeps skipping hidden records.
	checkpointInterval = 250 * time.Millisecond
	// One write in latencySampleRate is timed, since reading the clock costs a twentieth of a small write.
	latencySampleRate = 16
)

var (
	recordsDelivered = promauto.NewCounter(prometheus.CounterOpts{Name: "plait_records_delivered_total", Help: "Records written to this node's streams."})
	deliverySeconds  = latency.NewHistogram("plait_delivery_seconds",
		"Time from the oldest record of a write entering the log to the end of that write, for a sample of writes to streams that have caught up.")
)

// writeRequest says what one write contains. Without a closeReason that is the next records.
type writeRequest struct {
	closeReason state.CloseReason
	// skipsBacklog makes a change stream drop all but its newest records.
	hasHeartbeat, skipsBacklog bool
}

// writeResult is the outcome of one write.
type writeResult struct {
	size, recordCount int
	firstCursor       uint64
	// isLive is set if the stream had caught up before this write, and wasBlocked if the write had to wait for the client.
	isCaughtUp, isLive, wasBlocked bool
	// isDeferred is set if it read nothing because the key's buffers were full, and isExpired if retention has passed a change stream.
	isDeferred, isExpired bool
	// heldBytes count against the key's buffers until the write ends.
	heldBytes int
	// endReason is set if the feed has ended, and err if the connection has failed.
	endReason state.CloseReason
	err       error
}

// writer reads, encodes and flushes one write at a time, and then sends writeDone to its edge.
type writer struct {
	feed    *state.Feed
	reader  *reader.Reader
	replica *replica.Replica
	quotas  *quota.Table
	encoder Encoder
	flusher Flusher
	mailbox *mailbox
	// emit is appendRecords, bound once so that a write allocates nothing.
	emit reader.Emit

	request writeRequest
	result  writeResult

	lastEventID    uint64
	lastCheckpoint time.Time
	// hasAnnouncedCaughtUp is set once a checkpoint has had caught_up. isCheckpointDue is set while the reader is past lastEventID.
	hasAnnouncedCaughtUp, isCheckpointDue bool
	// sampleCounter counts live writes. sampleOffset keeps streams from all timing the same record.
	sampleCounter, sampleOffset uint64
}

// start keeps out of the pool what is likely to block: a backfill, a read from disk, a scan of the backlog, a large write to a slow client.
func (w *writer) start(pool *writerPool, request writeRequest) {
	w.request = request
	if w.isLive() && !w.reader.IsOnDisk && !request.skipsBacklog && (!w.result.wasBlocked || w.result.size <= weightUnitBytes) {
		pool.add(w)
		return
	}
	go func() {
		// A closed event is small, and must not wait for the reads of other streams.
		if request.closeReason == "" {
			w.quotas.Encoders.Acquire(w.feed.Key)
		}
		isComplete := w.tryWrite()
		if request.closeReason == "" {
			w.quotas.Encoders.Release(w.feed.Key)
		}
		if isComplete {
			w.notifyDone()
		} else {
			w.finishBlockedWrite()
		}
	}()
}

func (w *writer) isLive() bool { return w.hasAnnouncedCaughtUp || w.feed.IsLive }

// estimateWeight assumes that the next write has the size of the last.
func (w *writer) estimateWeight() int { return 1 + w.result.size/weightUnitBytes }

// tryWrite completes the write if it can without blocking. Then notifyDone must follow, and otherwise finishBlockedWrite.
func (w *writer) tryWrite() bool {
	w.result = writeResult{isLive: w.isLive()}
	if w.request.closeReason != "" {
		w.encoder.AppendClosed(w.request.closeReason)
	} else if err := w.readRecords(); err != nil {
		w.result.endReason = getCloseReason(err)
	} else if w.request.hasHeartbeat {
		w.encoder.AppendHeartbeat()
	}
	w.result.size = w.encoder.FinishBatch()
	if w.result.size == 0 {
		return true
	}
	// The encoder bounds the sum of the writes that have the size it asked for. Only a large record exceeds that.
	isLarge := w.result.size > 2*w.encoder.ReserveBytes()
	if w.result.wasBlocked = !w.flusher.TryFlush(); w.result.wasBlocked && isLarge {
		w.result.heldBytes = w.result.size
		w.quotas.AddBytes(w.feed.Key, w.result.heldBytes)
	}
	return !w.result.wasBlocked
}

func (w *writer) finishBlockedWrite() {
	if w.result.heldBytes > 0 {
		w.mailbox.send(largeWriteBlocked{})
	}
	if w.result.err = w.flusher.Flush(); w.result.heldBytes > 0 {
		w.quotas.AddBytes(w.feed.Key, -w.result.heldBytes)
	}
	w.notifyDone()
}

func (w *writer) notifyDone() {
	if r := &w.result; r.recordCount > 0 && r.err == nil {
		if recordsDelivered.Add(float64(r.recordCount)); r.isLive {
			if w.sampleCounter == 0 || (w.sampleCounter+w.sampleOffset)%latencySampleRate == 0 {
				deliverySeconds.Observe(max(0, float64(int64(w.replica.Now()-r.firstCursor))/1e6))
			}
			w.sampleCounter++
		}
	}
	w.mailbox.send(writeDone{})
}

func (w *writer) readRecords() (err error) {
	if w.request.skipsBacklog {
		if err := w.skipBacklog(); err != nil {
			return err
		}
	}
	if w.result.isDeferred = w.quotas.IsFull(w.feed.Key); w.result.isDeferred {
		return nil
	}
	w.result.isCaughtUp, err = w.reader.Read(view.Limit{Bytes: w.encoder.ReserveBytes()}, w.emit)
	if w.result.isExpired = w.feed.IsLive && problem.Is(err, problem.CursorExpired); w.result.isExpired {
		return nil
	}
	if err == nil && !w.feed.IsLive {
		w.appendCheckpointIfDue()
	}
	return err
}

func (w *writer) appendRecords(c *record.Chunk, indexes []int32) int {
	if w.result.recordCount == 0 {
		w.result.firstCursor = c.At(int(indexes[0])).Cursor()
	}
	w.result.recordCount, w.lastEventID = w.result.recordCount+len(indexes), c.At(int(indexes[len(indexes)-1])).Cursor()
	return w.encoder.AppendRecords(c, indexes)
}

func (w *writer) appendCheckpointIfDue() {
	position, isCaughtUp := w.reader.LastCovered, w.result.isCaughtUp || w.reader.HasCompacted && !w.hasAnnouncedCaughtUp
	w.isCheckpointDue = position.Cursor > w.lastEventID
	if isCaughtUp && !w.hasAnnouncedCaughtUp || w.isCheckpointDue && time.Since(w.lastCheckpoint) >= checkpointInterval {
		w.encoder.AppendCheckpoint(position, isCaughtUp)
		w.lastEventID, w.lastCheckpoint = position.Cursor, time.Now()
		w.isCheckpointDue, w.hasAnnouncedCaughtUp = false, w.hasAnnouncedCaughtUp || isCaughtUp
	}
}

func (w *writer) skipBacklog() error {
	through, err := w.reader.SkipToNewest(retainedRecordCount)
	if through > 0 {
		w.encoder.AppendGap(w.lastEventID, through)
		w.lastEventID = through
	}
	return err
}

func getCloseReason(err error) state.CloseReason {
	if reason, ok := errors.AsType[state.CloseReason](err); ok {
		return reason
	}
	if problem.Is(err, problem.CursorExpired) {
		return state.ReasonCursorExpired
	}
	if problem.Is(err, problem.PartyRequired) {
		return state.ReasonPartyRequired
	}
	if !problem.Is(err, problem.Unavailable) {
		slog.Error("a stream could not read the log", "error", err)
	}
	return state.ReasonUnavailable
}
