package segment

import (
	"fmt"
	"slices"

	"github.com/plaitlog/plait/raftlog/record"
)

// Suffix describes the records after a position.
type Suffix struct {
	// Next is the cursor of the first of them, or 0.
	Next uint64
	// Records and Bytes are their count and size.
	Records uint64
	Bytes   int64
}

// boundary is the block in which the records after a cursor begin.
type boundary struct {
	info    Info
	block   int
	ordinal uint32
	offset  int64
	chunk   record.Chunk
	// firstIndex is the index in chunk of the first record after the cursor.
	firstIndex int
	// nextCursor is the cursor of the first record after the cursor, or 0 if this segment has none.
	nextCursor uint64
}

func (t *table) findBoundary(cursor uint64) (*boundary, error) {
	var (
		b           boundary
		blockExtent extent
		// isAtBlockStart is set if the whole block follows the cursor, and so need not be read.
		isAtBlockStart bool
	)
	exists, err := t.visitIndex(cursor, func(info Info, x *index) {
		b.info, b.block = info, x.findBlock(cursor)
		b.ordinal, blockExtent = x.ordinals[b.block], x.getExtent(b.block, info)
		if isAtBlockStart = x.cursors[b.block] > cursor; isAtBlockStart {
			b.offset, b.nextCursor = blockExtent.start, x.cursors[b.block]
		} else if b.block+1 < len(x.cursors) {
			b.nextCursor = x.cursors[b.block+1]
		}
	})
	if !exists {
		return nil, err
	}
	if isAtBlockStart {
		return &b, nil
	}
	if err := t.readChunk(&b.chunk, b.info, blockExtent); err != nil {
		return nil, err
	}
	if b.firstIndex, b.offset = b.chunk.IndexAfter(cursor), blockExtent.end; b.firstIndex < b.chunk.Len() {
		b.offset, b.nextCursor = blockExtent.start+int64(b.chunk.Offsets[b.firstIndex]), b.chunk.At(b.firstIndex).Cursor()
	}
	return &b, nil
}

// MeasureAfter describes the records after cursor.
func (t *table) MeasureAfter(cursor uint64) (Suffix, error) {
	b, err := t.findBoundary(cursor)
	if b == nil {
		return Suffix{}, err
	}
	var suffix Suffix
	t.mu.RLock()
	defer t.mu.RUnlock()
	for i := len(t.segments) - 1; i >= 0 && t.segments[i].First >= b.info.First; i-- {
		suffix.Records, suffix.Bytes = suffix.Records+t.segments[i].Records, suffix.Bytes+t.segments[i].Bytes
	}
	if len(t.segments) == 0 || t.segments[0].First > b.info.First {
		return Suffix{}, ErrTrimmed
	}
	return Suffix{b.nextCursor, suffix.Records - uint64(b.ordinal) - uint64(b.firstIndex), suffix.Bytes - b.offset}, nil
}

// FindNextSeqs returns the seq of each agent's first record after a cursor, or 0 if it has none,
// and the cursor of the first of those records. The agents must be sorted.
func (t *table) FindNextSeqs(agents []string, cursor uint64) (seqs []uint64, nearest uint64, _ error) {
	seqs = make([]uint64, len(agents))
	b, err := t.findBoundary(cursor)
	if b == nil {
		return seqs, 0, err
	}
	skippedCounts := make([]int, len(agents))
	for i := range b.firstIndex {
		if agentIndex, ok := slices.BinarySearch(agents, string(b.chunk.At(i).Draft().Agent())); ok {
			skippedCounts[agentIndex]++
		}
	}
	// These locate the block that contains the nearest record.
	var (
		blockInfo Info
		block     extent
	)
	for hasMore, after := true, cursor; hasMore && err == nil && slices.Contains(seqs, 0); {
		hasMore, err = t.visitIndex(after, func(info Info, x *index) {
			for agentIndex, agent := range agents {
				if seqs[agentIndex] != 0 {
					continue
				}
				p, skipCount := x.findPostings(agent), 0
				if info.First == b.info.First {
					skipCount = p.countBefore(b.block) + skippedCounts[agentIndex]
				}
				if skipCount >= len(p.blocks) {
					continue
				}
				seqs[agentIndex] = p.firstSeq + uint64(skipCount)
				if e := x.getExtent(int(p.blocks[skipCount]), info); block.end == 0 || info == blockInfo && e.start < block.start {
					blockInfo, block = info, e
				}
			}
			after = info.Last
		})
	}
	if err != nil || block.end == 0 {
		return seqs, 0, err
	}
	nearest, err = t.searchBlock(blockInfo, block, func(r record.Record) bool {
		_, ok := slices.BinarySearch(agents, string(r.Draft().Agent()))
		return ok && r.Cursor() > cursor
	})
	return seqs, nearest, err
}

// searchBlock returns the cursor of the first matching record of a block. The index must show that there is one.
func (t *table) searchBlock(blockInfo Info, block extent, isMatch func(record.Record) bool) (uint64, error) {
	var c record.Chunk
	if err := t.readChunk(&c, blockInfo, block); err != nil {
		return 0, err
	}
	for i := range c.Len() {
		if r := c.At(i); isMatch(r) {
			return r.Cursor(), nil
		}
	}
	return 0, t.classifyError(blockInfo, fmt.Errorf("%w: the index of %s refers to a block without the expected record", record.ErrCorrupt, blockInfo.Path(t.dir)))
}

// FindCursor returns the cursor of an agent's record, which must have been stored.
func (t *table) FindCursor(agent string, seq uint64) (uint64, error) {
	manifest := t.List()
	// Readers resume near the end, so the newest segment is searched first.
	for i := len(manifest) - 1; i >= 0; i-- {
		var (
			blockInfo Info
			block     extent
		)
		_, err := t.visitIndex(manifest[i].First-1, func(info Info, x *index) {
			if p := x.findPostings(agent); seq >= p.firstSeq && seq-p.firstSeq < uint64(len(p.blocks)) {
				blockInfo, block = info, x.getExtent(int(p.blocks[seq-p.firstSeq]), info)
			}
		})
		if err != nil {
			return 0, err
		}
		if block.end != 0 {
			return t.searchBlock(blockInfo, block, func(r record.Record) bool { return r.Seq() == seq && string(r.Draft().Agent()) == agent })
		}
	}
	return 0, ErrTrimmed
}
