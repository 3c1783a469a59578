package record

import (
	"sort"
)

// Chunk is a sequence of complete records in cursor order: the unit of reading.
type Chunk struct {
	Data []byte
	// Offsets holds each record's offset in Data.
	Offsets []uint32
	// Attachments is set on a chunk that stays in memory for many readers.
	Attachments *Attachments
	// IsCovered is set on a chunk read for one reader, if that reader covers all of its agents.
	IsCovered bool
}

// Len is the number of records.
func (c *Chunk) Len() int { return len(c.Offsets) }

// At returns the i-th record.
func (c *Chunk) At(i int) Record {
	b := c.Data[c.Offsets[i]:]
	return Record(b[:ReadSize(b)])
}

// SizeAt is the length of the i-th record. Except for the last record, it does not read Data.
func (c *Chunk) SizeAt(i int) int {
	if i+1 < len(c.Offsets) {
		return int(c.Offsets[i+1] - c.Offsets[i])
	}
	return ReadSize(c.Data[c.Offsets[i]:])
}

// LastCursor is the cursor of the last record. The chunk must not be empty.
func (c *Chunk) LastCursor() uint64 { return c.At(c.Len() - 1).Cursor() }

// IndexAfter is the index of the first record after cursor, or Len.
func (c *Chunk) IndexAfter(cursor uint64) int {
	return sort.Search(c.Len(), func(i int) bool { return Record(c.Data[c.Offsets[i]:]).Cursor() > cursor })
}

// Verify rebuilds Offsets from Data, and returns the length of the prefix of Data that consists of valid records.
func (c *Chunk) Verify() (validBytes int) {
	c.Offsets = c.Offsets[:0]
	for {
		r, ok := Decode(c.Data[validBytes:])
		if !ok {
			return validBytes
		}
		c.Offsets = append(c.Offsets, uint32(validBytes))
		validBytes += len(r)
	}
}
