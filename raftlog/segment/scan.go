package segment

import (
	"errors"
	"io"
	"os"
	"slices"
	"sort"
	"syscall"

	"github.com/plaitlog/plait/raftlog/record"
)

// Scanner reads the blocks that contain some agents' records. Between reads it keeps no file and no buffer, only a
// bitmap of the blocks to read in one segment.
type Scanner struct {
	Store *Store
	// Agents is nil for all of them.
	Agents []string

	// selectedBlocks has a bit for each block of the segment planned, as it was at planning time.
	planned        Info
	selectedBlocks bitSet
	// isCovered is set if that segment had no records of other agents.
	isCovered bool
}

type extent struct{ start, end int64 }

// Read fills c with about maxBytes of verified records. They include every record of the scanner's agents in (cursor,
// through], and possibly others. If nothing is stored after cursor, through is cursor. cursor must not decrease between
// calls.
func (sc *Scanner) Read(c *record.Chunk, cursor uint64, maxBytes int) (through uint64, err error) {
	var (
		info    Info
		extents []extent
	)
	c.Data, c.Offsets, through = c.Data[:0], c.Offsets[:0], cursor
	_, err = sc.Store.visitIndex(cursor, func(i Info, x *index) {
		info = i
		extents, through = sc.selectExtents(i, x, cursor, int64(maxBytes))
	})
	if err != nil || len(extents) == 0 {
		return through, err
	}
	c.IsCovered = sc.isCovered && info == sc.planned
	return through, sc.Store.readChunk(c, info, extents...)
}

func (sc *Scanner) selectExtents(info Info, x *index, cursor uint64, remainingBytes int64) (extents []extent, through uint64) {
	block := x.findBlock(cursor)
	if sc.Agents != nil && (sc.planned.First != info.First || cursor >= sc.planned.Last) {
		sc.planSegment(info, x, block)
	}
	through = info.Last
	if sc.Agents != nil {
		through = sc.planned.Last
	}
	for ; block < len(x.offsets) && x.cursors[block] <= through; block++ {
		if !sc.isSelected(block) {
			continue
		}
		if remainingBytes <= 0 {
			return extents, x.cursors[block] - 1
		}
		e := x.getExtent(block, info)
		extents, remainingBytes = appendExtent(extents, e), remainingBytes-(e.end-e.start)
	}
	return extents, through
}

// appendExtent merges adjacent extents.
func appendExtent(extents []extent, e extent) []extent {
	if n := len(extents); n > 0 && extents[n-1].end == e.start {
		extents[n-1].end = e.end
		return extents
	}
	return append(extents, e)
}

// ReadBefore fills c with about maxBytes of verified records. They include every record of the scanner's agents in [from, before),
// and possibly others. from is 0 if nothing is stored before them. A scanner reads in one direction only.
func (sc *Scanner) ReadBefore(c *record.Chunk, before uint64, _, maxBytes int) (from uint64, err error) {
	manifest := sc.Store.List()
	segmentIndex := sort.Search(len(manifest), func(i int) bool { return manifest[i].First >= before }) - 1
	if c.Data, c.Offsets, c.IsCovered = c.Data[:0], c.Offsets[:0], false; segmentIndex < 0 {
		return 0, nil
	}
	var (
		info    Info
		extents []extent
	)
	_, err = sc.Store.visitIndex(manifest[segmentIndex].First-1, func(i Info, x *index) {
		if info = i; i.First != manifest[segmentIndex].First {
			return
		}
		if sc.Agents != nil && sc.planned.First != i.First {
			sc.planSegment(i, x, 0)
		}
		end := x.findBlock(before-2) + 1
		first := end
		for ; first > 0 && maxBytes > 0; first-- {
			if e := x.getExtent(first-1, i); sc.isSelected(first - 1) {
				maxBytes -= int(e.end - e.start)
			}
		}
		for block := first; block < end; block++ {
			if sc.isSelected(block) {
				extents = appendExtent(extents, x.getExtent(block, i))
			}
		}
		if from = x.cursors[first]; first == 0 && segmentIndex == 0 {
			from = 0
		}
	})
	if err != nil || len(extents) == 0 {
		return from, err
	}
	return from, sc.Store.readChunk(c, info, extents...)
}

func (sc *Scanner) isSelected(block int) bool {
	return sc.Agents == nil || sc.selectedBlocks.has(block)
}

func (sc *Scanner) planSegment(info Info, x *index, firstBlock int) {
	sc.planned, sc.selectedBlocks = info, newBitSet(len(x.offsets))
	otherCount := int(x.recordCount)
	for _, agent := range sc.Agents {
		p := x.findPostings(agent)
		otherCount -= len(p.blocks)
		for _, block := range p.blocks[p.countBefore(firstBlock):] {
			sc.selectedBlocks.add(int(block))
		}
	}
	sc.isCovered = otherCount == 0
}

// readChunk fills c with the extents of one segment, and verifies every record.
func (t *table) readChunk(c *record.Chunk, info Info, extents ...extent) error {
	if err := t.writer.awaitWritten(filePosition{info.First, extents[len(extents)-1].end}); err != nil {
		return err
	}
	return t.classifyError(info, readExtents(c, info.Path(t.dir), extents))
}

func readExtents(c *record.Chunk, path string, extents []extent) error {
	// O_NONBLOCK has no effect on a regular file, and saves the four system calls by which Go would set and clear it.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	c.Data = c.Data[:0]
	for _, e := range extents {
		offset, n := len(c.Data), int(e.end-e.start)
		c.Data = slices.Grow(c.Data, n)[:offset+n]
		if readBytes, err := f.ReadAt(c.Data[offset:], e.start); errors.Is(err, io.EOF) {
			return newCorruptionError(f.Name(), e.start+int64(readBytes))
		} else if err != nil {
			return err
		}
	}
	validBytes := int64(c.Verify())
	for _, e := range extents {
		if validBytes < e.end-e.start {
			return newCorruptionError(f.Name(), e.start+validBytes)
		}
		validBytes -= e.end - e.start
	}
	return nil
}
