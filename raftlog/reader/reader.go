// Package reader is the only way in which records leave a replica: it reads a view in cursor order,
// wakes the readers that new records are for, and measures lag.
package reader

import (
	"errors"
	"math"
	"sync"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// maxScanBytes bounds how much of the tail one Read scans.
const maxScanBytes = 4 << 20

// ErrPartyRequired stops a slot without a party from passing a record that it cannot deliver.
var ErrPartyRequired = problem.New(problem.PartyRequired,
	"this slot has no party, and its next record has an audience: have an admin PATCH its \"party\" or \"all_parties\", or PATCH \"public_only\": true to pass such records")

// Reader reads one view of the log, oldest first. Backfill and live delivery are the same call: it takes
// records from the shared tail if they are there, and otherwise from the segments. Between calls it holds no buffer.
type Reader struct {
	// LastCovered is the last covered record that has been scanned, whether or not the view contains it. It begins as the start.
	LastCovered state.RecordPosition
	// ScannedBytes counts the bytes of the records scanned.
	ScannedBytes int
	// IsOnDisk is set while the reader is too far behind for the tail.
	IsOnDisk bool
	// HasCompacted is set once a compact read has emitted the whole state. Later records are all emitted.
	HasCompacted bool

	stopsAtAudience bool
	// hasCaughtUp is set once the reader has reached the end. With a watch it then stops at
	// routedThrough, and leaves newer records for its next wake-up.
	hasCaughtUp bool

	replica *replica.Replica
	view    view.View
	// feed, unless nil, is checked against the same state that each Read then reads.
	feed *state.Feed
	// position is the cursor of the last record scanned, covered or not.
	position uint64
	scanner  segment.Scanner
	keyScan  keyScan

	watch   *Watch
	indexes skipIndexes
	// routedThrough is how far the hub had routed records before this Read.
	routedThrough uint64
}

// Emit receives the records of a view as indexes into a chunk. Both are valid only during the call.
// It returns the number of bytes that it produced from them.
type Emit func(c *record.Chunk, indexes []int32) int

// scan is the state of one Read.
type scan struct {
	limit view.Limit
	emit  Emit
	// isBlocked is set on reaching a record at which the reader must stop.
	isBlocked bool
	*scanBuffers
}

type scanBuffers struct {
	chunk   record.Chunk
	indexes []int32
}

var scanBufferPool = sync.Pool{New: func() any { return new(scanBuffers) }}

// Read does a bounded amount of work, which may emit nothing, and reports whether it reached the end.
// It may emit records and then fail. A feed that has ended fails with its state.CloseReason.
func (r *Reader) Read(limit view.Limit, emit Emit) (isCaughtUp bool, err error) {
	window, err := r.refresh()
	if err == nil && !r.keyScan.hasBegun {
		r.beginKeyScan()
	}
	if err == nil && r.position < window.Last {
		err = r.readWindow(&window, limit, emit)
	}
	if err == nil && r.keyScan.scanner != nil && r.position >= r.keyScan.scanner.Horizon {
		r.endKeyScan()
	}
	isCaughtUp = err == nil && r.position >= window.Last && r.keyScan.scanner == nil
	r.hasCaughtUp, r.IsOnDisk = r.hasCaughtUp || isCaughtUp, r.IsOnDisk && !isCaughtUp
	return isCaughtUp, err
}

// refresh takes the scope and the end of the log from one state, and skips what cannot be for this reader.
func (r *Reader) refresh() (replica.Window, error) {
	for {
		if r.watch != nil {
			r.armWatch()
		}
		// For globs the state assumes that a trim removed covered records, so the position must first pass those known not to be.
		if r.view.Coverage.HasGlobs() {
			r.skipUnmatched(r.routedThrough)
		}
		scope := state.Scope{Coverage: r.view.Coverage, StopsAtAudience: r.stopsAtAudience}
		window, err := r.replica.Feeds.GetWindow(r.feed, scope, r.position, !r.hasCaughtUp)
		if err != nil {
			return window, err
		}
		if !window.Scope.ReadsLike(scope) {
			r.changeScope(window.Scope)
			continue
		}
		if r.position = window.Start; r.hasCaughtUp && r.indexes.group != nil {
			window.Last = r.routedThrough
		}
		r.skipUnmatched(window.Last)
		return window, nil
	}
}

// armWatch precedes the query of the log's end, so that no record falls between the two.
func (r *Reader) armWatch() {
	if r.watch.isArmed.Store(true); r.indexes.group == nil {
		party := r.view.Party
		party.All = party.All || r.stopsAtAudience
		r.indexes = r.watch.subscribe(r.view.Coverage, party)
	}
	r.routedThrough = r.watch.subscriptions.routedThrough.Load()
}

// changeScope returns to LastCovered, because the scan since then may have passed records of agents that are now covered.
func (r *Reader) changeScope(scope state.Scope) {
	r.view.Coverage, r.stopsAtAudience, r.position = scope.Coverage, scope.StopsAtAudience, r.LastCovered.Cursor
	r.scanner, r.indexes = segment.Scanner{Store: r.scanner.Store, Agents: scope.Coverage.Names}, skipIndexes{}
	if r.keyScan.scanner != nil {
		r.beginKeyScan()
	}
}

// skipUnmatched advances past the ranges that the skip indexes show to have no record of the view.
func (r *Reader) skipUnmatched(last uint64) {
	for previous := uint64(math.MaxUint64); r.indexes.group != nil && previous != r.position && r.position < last; {
		previous = r.position
		r.position = min(r.indexes.findSkipTarget(r.position, r.routedThrough), last)
	}
}

func (r *Reader) readWindow(window *replica.Window, limit view.Limit, emit Emit) (err error) {
	s := scan{limit: limit, emit: emit, scanBuffers: scanBufferPool.Get().(*scanBuffers)}
	defer scanBufferPool.Put(s.scanBuffers)
	chunks, isInTail := window.Tail.ListChunksAfter(r.position)
	if r.IsOnDisk = !isInTail || r.keyScan.scanner != nil; !r.IsOnDisk {
		r.readTail(&s, window, chunks)
	} else {
		err = r.readSegments(&s, window.Last)
	}
	if s.isBlocked {
		return ErrPartyRequired
	}
	return err
}

func (r *Reader) readTail(s *scan, window *replica.Window, chunks []*record.Chunk) {
	for maxScanned := r.ScannedBytes + maxScanBytes; r.readChunk(s, chunks[0], window.Last); {
		chunkEnd := r.position
		if r.skipUnmatched(window.Last); r.position >= window.Last || r.ScannedBytes >= maxScanned {
			return
		}
		if chunks = chunks[1:]; r.position != chunkEnd {
			chunks, _ = window.Tail.ListChunksAfter(r.position)
		}
	}
}

func (r *Reader) readSegments(s *scan, last uint64) error {
	// An event is about twice the size of its record. Everything that is read is emitted, so that nothing is read twice.
	read := r.scanner.Read
	if r.keyScan.scanner != nil {
		read = r.keyScan.scanner.Read
	}
	through, err := read(&s.chunk, r.position, s.limit.Bytes/2)
	if r.keyScan.scanner != nil {
		through = min(through, r.keyScan.scanner.Horizon)
	}
	switch {
	// After a trim since refresh, the scanner may have started at a later segment. The next refresh decides what was lost.
	case errors.Is(err, segment.ErrTrimmed) || r.replica.GetMetadata().Trimmed > r.position:
		return nil
	case err != nil:
		return err
	}
	s.limit.Bytes = math.MaxInt
	if through = min(through, last); r.readChunk(s, &s.chunk, through) {
		r.position = through
	}
	return nil
}

// readChunk scans a chunk's records up to a cursor, and reports whether the scan may continue.
func (r *Reader) readChunk(s *scan, c *record.Chunk, through uint64) bool {
	first, end := 0, c.Len()
	if end > 0 && c.At(0).Cursor() <= r.position {
		first = c.IndexAfter(r.position)
	}
	if end > 0 && c.LastCursor() > through {
		end = c.IndexAfter(through)
	}
	blockedAt := end
	if r.stopsAtAudience {
		blockedAt = r.view.FindFirstWithAudience(c, first, end)
	}
	if first >= blockedAt {
		s.isBlocked = blockedAt < end
		return !s.isBlocked
	}
	var stop int
	if s.indexes, stop = r.view.Filter(s.indexes[:0], c, first, blockedAt, s.limit); len(s.indexes) > 0 {
		s.limit.Bytes -= s.emit(c, s.indexes)
	}
	if covered := r.view.FindLastCovered(c, first, stop); covered != nil {
		r.LastCovered = state.RecordPosition{Seq: covered.Seq(), Cursor: covered.Cursor()}
	}
	r.position, r.ScannedBytes = c.At(stop-1).Cursor(), r.ScannedBytes+int(c.Offsets[stop-1]-c.Offsets[first])+record.HeaderBytes
	isFull := s.limit.Records > 0 && len(s.indexes) == s.limit.Records
	if s.limit.Records > 0 {
		s.limit.Records -= len(s.indexes)
	}
	s.isBlocked = stop == blockedAt && blockedAt < end
	return stop == end && !isFull && s.limit.Bytes > 0
}

// SkipToNewest skips what retention has removed, and then all but the view's newest count records.
// It returns the cursor through which it skipped any, or 0.
func (r *Reader) SkipToNewest(count int) (through uint64, err error) {
	ring, total := make([]uint64, count+1), 0
	lookahead := NewRecords(r.replica, r.scanner.Store).NewReader(r.view, state.RecordPosition{Cursor: r.position})
	for end, isDone := r.replica.Head(), false; !isDone && lookahead.position < end; {
		isDone, err = lookahead.Read(view.Limit{Bytes: maxScanBytes / 4}, func(c *record.Chunk, indexes []int32) int {
			for _, i := range indexes {
				ring[total%len(ring)], total = c.At(int(i)).Cursor(), total+1
			}
			return 0
		})
		if problem.Is(err, problem.CursorExpired) {
			through, total = *problem.From(err).Earliest, 0
			lookahead.position = through
		} else if err != nil {
			return 0, err
		}
	}
	if total > count {
		through = ring[total%len(ring)]
	}
	if through > 0 {
		r.position, r.LastCovered.Cursor = through, through
	}
	return through, nil
}
