package segment

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"sort"

	"github.com/plaitlog/plait/raftlog/record"
)

// blockBytes is the granularity of an index: a block ends with the first record that brings it to this size.
const blockBytes = 4 << 10

// index finds records in one segment, by cursor or by agent.
type index struct {
	// These have each block's file offset, first cursor, and count of earlier records.
	offsets     []uint32
	cursors     []uint64
	ordinals    []uint32
	recordCount uint32

	// openPostings is the agent directory while records are being added, and nil once the index is sealed.
	openPostings map[string]*postings

	// keys is likewise nil once it is sealed.
	keys *openKeys
	// The sealed directory is flat, so that loading it allocates nothing per agent.
	names                 []byte
	nameEnds, postingEnds []uint32
	firstSeqs             []uint64
	blocks                []uint16
}

// postings holds the block of each of an agent's records, in seq order.
type postings struct {
	firstSeq uint64
	blocks   []uint16
}

func newIndex() *index { return &index{openPostings: map[string]*postings{}, keys: new(openKeys)} }

func (x *index) add(r record.Record, offset int64) {
	if n := len(x.offsets); n == 0 || offset-int64(x.offsets[n-1]) >= blockBytes {
		x.offsets = append(x.offsets, uint32(offset))
		x.cursors = append(x.cursors, r.Cursor())
		x.ordinals = append(x.ordinals, x.recordCount)
	}
	x.recordCount++
	x.keys.add(r, offset)
	agent := r.Draft().Agent()
	p := x.openPostings[string(agent)]
	if p == nil {
		p = &postings{firstSeq: r.Seq()}
		x.openPostings[string(agent)] = p
	}
	p.blocks = append(p.blocks, uint16(len(x.offsets)-1))
}

// findBlock returns the block in which the records after cursor begin.
func (x *index) findBlock(cursor uint64) int {
	return max(0, sort.Search(len(x.cursors), func(i int) bool { return x.cursors[i] > cursor+1 })-1)
}

func (x *index) findPostings(agent string) postings {
	if x.openPostings != nil {
		if p := x.openPostings[agent]; p != nil {
			return *p
		}
		return postings{}
	}
	i := sort.Search(len(x.nameEnds), func(i int) bool { return string(getRange(x.names, x.nameEnds, i)) >= agent })
	if i == len(x.nameEnds) || string(getRange(x.names, x.nameEnds, i)) != agent {
		return postings{}
	}
	return postings{x.firstSeqs[i], getRange(x.blocks, x.postingEnds, i)}
}

func getRange[T any](values []T, ends []uint32, i int) []T {
	if i == 0 {
		return values[:ends[0]]
	}
	return values[ends[i-1]:ends[i]]
}

// countBefore counts the records in the blocks before block.
func (p postings) countBefore(block int) int {
	return sort.Search(len(p.blocks), func(i int) bool { return int(p.blocks[i]) >= block })
}

// seal returns the flat form of an open index.
func (x *index) seal() *index {
	sealed := &index{offsets: x.offsets, cursors: x.cursors, ordinals: x.ordinals, recordCount: x.recordCount}
	for _, name := range slices.Sorted(maps.Keys(x.openPostings)) {
		p := x.openPostings[name]
		sealed.names, sealed.blocks = append(sealed.names, name...), append(sealed.blocks, p.blocks...)
		sealed.nameEnds, sealed.postingEnds = append(sealed.nameEnds, uint32(len(sealed.names))), append(sealed.postingEnds, uint32(len(sealed.blocks)))
		sealed.firstSeqs = append(sealed.firstSeqs, p.firstSeq)
	}
	return sealed
}

// indexHeader begins an index file. The arrays follow, then a checksum of the whole file.
type indexHeader struct {
	Magic                              [8]byte
	Segment                            Info
	Blocks, Agents, NameBytes, Records uint32
}

var indexMagic = [8]byte{'p', 'l', 'a', 'i', 't', 'i', 'x', '1'}

func (x *index) listArrays() []any {
	return []any{x.offsets, x.cursors, x.ordinals, x.names, x.nameEnds, x.postingEnds, x.firstSeqs, x.blocks}
}

func (x *index) sizeBytes() int {
	return 16*len(x.offsets) + len(x.names) + 16*len(x.nameEnds) + 2*len(x.blocks)
}

func (x *index) encode(info Info) []byte {
	h := indexHeader{indexMagic, info, uint32(len(x.offsets)), uint32(len(x.nameEnds)), uint32(len(x.names)), x.recordCount}
	b := make([]byte, 0, x.sizeBytes()+128)
	for _, part := range append([]any{h}, x.listArrays()...) {
		b, _ = binary.Append(b, binary.LittleEndian, part) // fixed-size values cannot fail
	}
	return binary.LittleEndian.AppendUint32(b, record.Checksum(b))
}

// decodeIndex returns nil unless b is the valid index of exactly this segment.
func decodeIndex(b []byte, info Info) *index {
	end := len(b) - 4
	if end < 0 || record.Checksum(b[:end]) != binary.LittleEndian.Uint32(b[end:]) {
		return nil
	}
	var h indexHeader
	r := bytes.NewReader(b[:end])
	if binary.Read(r, binary.LittleEndian, &h) != nil || h.Magic != indexMagic || h.Segment != info ||
		16*int64(h.Blocks)+int64(h.NameBytes)+16*int64(h.Agents)+2*int64(h.Records) != int64(r.Len()) {
		return nil
	}
	x := &index{
		offsets: make([]uint32, h.Blocks), cursors: make([]uint64, h.Blocks), ordinals: make([]uint32, h.Blocks), recordCount: h.Records,
		names: make([]byte, h.NameBytes), nameEnds: make([]uint32, h.Agents), postingEnds: make([]uint32, h.Agents),
		firstSeqs: make([]uint64, h.Agents), blocks: make([]uint16, h.Records),
	}
	for _, part := range x.listArrays() {
		_ = binary.Read(r, binary.LittleEndian, part) // the length was checked above
	}
	return x
}

func (x *index) getExtent(block int, info Info) extent {
	if block+1 == len(x.offsets) {
		return extent{int64(x.offsets[block]), info.Bytes}
	}
	return extent{int64(x.offsets[block]), int64(x.offsets[block+1])}
}
