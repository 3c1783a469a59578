package record

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
)

// ID is a UUIDv7 whose timestamp, with the 12 bits after the version, encodes the record's cursor. A lookup by id
// therefore needs no index.
type ID [16]byte

// IDChars is the length of an id as text.
const IDChars = 36

func newID(cursor, nonce uint64) (id ID) {
	binary.BigEndian.PutUint64(id[:], cursor/1000<<16|0x7000|cursor%1000)
	binary.BigEndian.PutUint64(id[8:], nonce>>2|1<<63)
	return id
}

// ParseID parses the 8-4-4-4-12 text form, in either case.
func ParseID(text string) (id ID, ok bool) {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil || len(raw) != len(id) {
		return id, false
	}
	id = ID(raw)
	return id, strings.EqualFold(string(id.AppendText(nil)), text)
}

// Cursor is the cursor of the record with this id, if that record exists.
func (id ID) Cursor() uint64 {
	high := binary.BigEndian.Uint64(id[:])
	return high>>16*1000 + high&0xfff
}

// AppendText appends the 8-4-4-4-12 text form to dst.
func (id ID) AppendText(dst []byte) []byte {
	dst = slices.Grow(dst, IDChars)
	text := dst[len(dst) : len(dst)+IDChars]
	bytes4To7, bytes8To11 := encodeHex(le.Uint32(id[4:])), encodeHex(le.Uint32(id[8:]))
	le.PutUint64(text, encodeHex(le.Uint32(id[:])))
	le.PutUint32(text[9:], uint32(bytes4To7))
	le.PutUint32(text[14:], uint32(bytes4To7>>32))
	le.PutUint32(text[19:], uint32(bytes8To11))
	le.PutUint32(text[24:], uint32(bytes8To11>>32))
	le.PutUint64(text[28:], encodeHex(le.Uint32(id[12:])))
	text[8], text[13], text[18], text[23] = '-', '-', '-', '-'
	return dst[:len(dst)+IDChars]
}

// AppendHash appends the record's content hash to dst, in hex.
func (r Record) AppendHash(dst []byte) []byte {
	dst = slices.Grow(dst, 64)
	text, hash := (*[64]byte)(dst[len(dst):len(dst)+64]), (*[32]byte)(r.Hash())
	for i := 0; i < len(hash); i += 4 {
		le.PutUint64(text[2*i:], encodeHex(le.Uint32(hash[i:])))
	}
	return dst[:len(dst)+64]
}

// encodeHex encodes four bytes at once. Every delivered record needs 96 digits, and encoding/hex would take a third of a
// backfill's time.
func encodeHex(v uint32) uint64 {
	return uint64(hexPairs[byte(v)]) | uint64(hexPairs[byte(v>>8)])<<16 | uint64(hexPairs[byte(v>>16)])<<32 | uint64(hexPairs[v>>24])<<48
}

var hexPairs = func() (pairs [256]uint16) {
	for i := range pairs {
		pairs[i] = le.Uint16(hex.AppendEncode(nil, []byte{byte(i)}))
	}
	return pairs
}()
