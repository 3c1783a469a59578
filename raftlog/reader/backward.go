package reader

import (
	"errors"
	"math"
	"slices"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// BackwardReader reads a feed newest first, through the same scanners and filter as a Reader.
type BackwardReader struct {
	// OldestCovered is the cursor of the oldest covered record that has been scanned. It begins as the start.
	OldestCovered uint64
	ScannedBytes  int

	replica    *replica.Replica
	feed       *state.Feed
	readBefore func(c *record.Chunk, before uint64, maxRecords, maxBytes int) (from uint64, err error)
	// before is the cursor from which everything has been scanned.
	before uint64
}

// NewBackwardReader reads the records before a cursor. The feed must be pinned, and have no slot.
func (rs Records) NewBackwardReader(feed *state.Feed, before uint64) *BackwardReader {
	r, agents := &BackwardReader{OldestCovered: before, replica: rs.replica, feed: feed, before: before}, feed.View.Coverage.Names
	if keys := feed.View.Select.GetKeys(); keys != nil {
		keyReads.Inc()
		r.readBefore = rs.segments.NewKeyScanner(agents, keys, before, false).ReadBefore
	} else {
		r.readBefore = (&segment.Scanner{Store: rs.segments, Agents: agents}).ReadBefore
	}
	return r
}

// Read is Reader.Read, with the indexes in descending order. limit.Records must be set. It reports whether it reached the oldest record.
func (r *BackwardReader) Read(limit view.Limit, emit Emit) (isDone bool, err error) {
	if err := r.replica.Feeds.Check(r.feed); err != nil {
		return false, err
	}
	s := scanBufferPool.Get().(*scanBuffers)
	defer scanBufferPool.Put(s)
	c, v := &s.chunk, &r.feed.View
	from, err := r.readBefore(c, r.before, limit.Records, limit.Bytes/2)
	if errors.Is(err, segment.ErrTrimmed) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	trimmed := r.replica.GetMetadata().Trimmed
	first, end := c.IndexAfter(max(trimmed+1, from)-1), c.IndexAfter(r.before-1)
	s.indexes, _ = v.Filter(s.indexes[:0], c, first, end, view.Limit{Bytes: math.MaxInt})
	if slices.Reverse(s.indexes); len(s.indexes) >= limit.Records {
		s.indexes = s.indexes[:limit.Records]
		first = int(s.indexes[limit.Records-1])
		from = c.At(first).Cursor()
	}
	if len(s.indexes) > 0 {
		emit(c, s.indexes)
	}
	for ; first < end; first++ {
		if v.Coverage.Covers(c.At(first).Draft().Agent()) {
			r.OldestCovered = c.At(first).Cursor()
			break
		}
	}
	r.before, r.ScannedBytes = from, r.ScannedBytes+len(c.Data)
	return from <= trimmed+1, nil
}
