// Package record defines the stored format of a record.
//
// A Record references immutable bytes, which are identical in every replica's segment files and memory.
package record

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
)

// Record is a header that the state machine fills in, followed by a Draft.
//
//	crc u32 | size u32 | cursor u64 | seq u64 | nonce u64 | hash [32] | draft
//
// The checksum covers all that follows it.
type Record []byte

// HeaderBytes is the length of the header that precedes a Record's Draft.
const HeaderBytes = 64

// ErrCorrupt is wrapped by every error for stored data that fails validation.
var ErrCorrupt = errors.New("corrupt data")

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Checksum returns the CRC-32C of the concatenated parts. Every stored format uses it.
func Checksum(parts ...[]byte) (sum uint32) {
	for _, p := range parts {
		sum = crc32.Update(sum, castagnoli, p)
	}
	return sum
}

// NewChecksum is Checksum for a stream.
func NewChecksum() hash.Hash32 { return crc32.New(castagnoli) }

// Append appends d to dst as a record. salt makes its id differ from that of another log's record at the same cursor.
func Append(dst []byte, d Draft, cursor, seq, salt uint64) []byte {
	start := len(dst)
	dst = append(append(dst, make([]byte, HeaderBytes)...), d...)
	r := Record(dst[start:])
	le.PutUint32(r[4:], uint32(len(r)))
	le.PutUint64(r[8:], cursor)
	le.PutUint64(r[16:], seq)
	le.PutUint64(r[24:], mixBits(cursor^salt))
	if d.IsTombstone() {
		copy(r.Hash(), d.Payload()[len(ID{}):])
	} else {
		var text [IDChars]byte
		h := sha256.New()
		h.Write(r.ID().AppendText(text[:0]))
		h.Write(d.Payload())
		h.Sum(r.Hash()[:0])
	}
	le.PutUint32(r, crc32.Checksum(r[4:], castagnoli))
	return dst
}

// Decode returns the record at the start of b, and reports whether it is complete and valid.
func Decode(b []byte) (Record, bool) {
	if len(b) < HeaderBytes+draftHeaderBytes {
		return nil, false
	}
	size := uint64(le.Uint32(b[4:]))
	if size < HeaderBytes+draftHeaderBytes || size > uint64(len(b)) {
		return nil, false
	}
	r := Record(b[:size])
	return r, le.Uint32(b) == crc32.Checksum(r[4:], castagnoli) && r.Draft().IsValid()
}

// ReadSize is the length of the record that starts at b, which must contain a header.
func ReadSize(b []byte) int { return int(le.Uint32(b[4:])) }

// Cursor is the record's position in the log.
func (r Record) Cursor() uint64 { return le.Uint64(r[8:]) }

// Seq is the record's position in its strand.
func (r Record) Seq() uint64 { return le.Uint64(r[16:]) }

// ID is the record's UUID.
func (r Record) ID() ID { return newID(r.Cursor(), le.Uint64(r[24:])) }

// Hash is the content hash. A tombstone carries its target's.
func (r Record) Hash() []byte { return r[32:HeaderBytes] }

// Draft is the part that the writer supplied.
func (r Record) Draft() Draft { return Draft(r[HeaderBytes:]) }

// mixBits is a bijection that spreads every input bit over the output.
func mixBits(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
