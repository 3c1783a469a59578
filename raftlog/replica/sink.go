package replica

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	chunkBytes = 64 << 10
	// Small chunks share a slab, so that a single record needs no allocation of its own.
	slabBytes = 4 * chunkBytes
)

var (
	recordsApplied = promauto.NewCounter(prometheus.CounterOpts{Name: "plait_records_applied_total", Help: "Records added to this replica."})
	trimsApplied   = promauto.NewCounter(prometheus.CounterOpts{Name: "plait_trims_total", Help: "Trims applied by this replica."})
)

// sink is the state.Sink that writes records to the segments and the tail. Its caller holds the lock.
type sink struct {
	segments *segment.Store
	tail     *Tail

	// The chunk under construction is slab[chunkStart:], with records at recordOffsets.
	slab          []byte
	chunkStart    int
	recordOffsets []uint32

	changedIDs         []state.ID
	hasDroppedSegments bool
}

func (s *sink) Append(d record.Draft, cursor, seq, salt uint64) record.Record {
	size := record.HeaderBytes + len(d)
	if len(s.slab)-s.chunkStart+size > chunkBytes || len(s.slab)+size > cap(s.slab) {
		s.flushChunk()
	}
	if len(s.slab)+size > cap(s.slab) {
		capacity := slabBytes
		if size > chunkBytes/2 {
			capacity = size
		}
		s.slab, s.chunkStart = make([]byte, 0, capacity), 0
	}
	offset := len(s.slab)
	s.slab, s.recordOffsets = record.Append(s.slab, d, cursor, seq, salt), append(s.recordOffsets, uint32(offset-s.chunkStart))
	return slices.Clip(s.slab[offset:])
}

func (s *sink) flushChunk() {
	if len(s.recordOffsets) == 0 {
		return
	}
	c := &record.Chunk{Data: slices.Clip(s.slab[s.chunkStart:]), Offsets: slices.Clone(s.recordOffsets), Attachments: &record.Attachments{}}
	s.chunkStart, s.recordOffsets = len(s.slab), s.recordOffsets[:0]
	s.segments.Append(c.Data)
	s.tail.add(c)
	recordsApplied.Add(float64(c.Len()))
}

func (s *sink) Roll() {
	s.flushChunk()
	s.segments.Roll()
}

func (s *sink) Trim(through uint64) {
	s.flushChunk()
	s.segments.Trim(through)
	failpoint.Crash("trim-applied")
	trimsApplied.Inc()
	s.hasDroppedSegments = len(s.segments.ListDropped()) > 0
}

func (s *sink) NotifyChanged(id state.ID) { s.changedIDs = append(s.changedIDs, id) }
