package record

import (
	"bytes"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Draft is a record before it is assigned a cursor and a seq.
//
//	flags u8 | lengths of agent u8, key u16, type u16, audience u32 | those four | [extensions] | payload
//
// The audience is a list of parties, each prefixed by its u16 length. A tombstone's
// payload is the id and the hash of its target. With flagExtended, which needs level 2, there are extensions:
//
//	their length u16 | for each: tag u8 | length u16 | value
type Draft []byte

const (
	draftHeaderBytes = 10
	flagExtended     = 1
	flagTombstone    = 2
	tombstoneBytes   = len(ID{}) + 32
	// headersTag is that of the only extension.
	headersTag           = 1
	extensionHeaderBytes = 3
)

// Fields are the parts of a draft. The caller must have checked them against the limits.
type Fields struct {
	Agent, Key, Type []byte
	Audience         []string
	// Headers is empty, or a JSON object on one line.
	Headers, Payload []byte
}

// AppendDraft appends the encoding of f to dst.
func AppendDraft(dst []byte, f *Fields) []byte {
	audienceBytes := 0
	for _, party := range f.Audience {
		audienceBytes += 2 + len(party)
	}
	start := len(dst)
	dst = append(dst, 0, byte(len(f.Agent)))
	dst = le.AppendUint16(dst, uint16(len(f.Key)))
	dst = le.AppendUint16(dst, uint16(len(f.Type)))
	dst = le.AppendUint32(dst, uint32(audienceBytes))
	dst = append(append(append(dst, f.Agent...), f.Key...), f.Type...)
	for _, party := range f.Audience {
		dst = append(le.AppendUint16(dst, uint16(len(party))), party...)
	}
	if len(f.Headers) > 0 {
		dst[start] = flagExtended
		dst = append(le.AppendUint16(dst, uint16(extensionHeaderBytes+len(f.Headers))), headersTag)
		dst = append(le.AppendUint16(dst, uint16(len(f.Headers))), f.Headers...)
	}
	return append(dst, f.Payload...)
}

// NewTombstone returns the draft that deletes target. It has the target's key, type and audience, so that it reaches the
// same readers.
func NewTombstone(target Record) Draft {
	d, id := target.Draft(), target.ID()
	tombstone := append(Draft(nil), d[:d.audienceEnd()]...)
	tombstone[0] = flagTombstone
	return append(append(tombstone, id[:]...), target.Hash()...)
}

// IsValid reports whether the flags of d are known and its length fields are in bounds.
func (d Draft) IsValid() bool {
	if len(d) < draftHeaderBytes || d[1] == 0 || uint64(le.Uint32(d[6:])) > uint64(len(d)) || d.audienceEnd() > len(d) {
		return false
	}
	for rest := d[d.audienceOffset():d.audienceEnd()]; len(rest) > 0; rest = rest[2+int(le.Uint16(rest)):] {
		if len(rest) < 2 || 2+int(le.Uint16(rest)) > len(rest) {
			return false
		}
	}
	if d[0] == flagExtended {
		rest := d[d.audienceEnd():]
		return len(rest) >= 2+extensionHeaderBytes && d.payloadOffset() <= len(d) && rest[2] == headersTag && int(le.Uint16(rest)) == extensionHeaderBytes+int(le.Uint16(rest[3:]))
	}
	return d[0] == 0 || d.IsTombstone() && len(d.Payload()) == tombstoneBytes
}

func (d Draft) keyOffset() int      { return draftHeaderBytes + int(d[1]) }
func (d Draft) typeOffset() int     { return d.keyOffset() + int(le.Uint16(d[2:])) }
func (d Draft) audienceOffset() int { return d.typeOffset() + int(le.Uint16(d[4:])) }
func (d Draft) audienceEnd() int    { return d.audienceOffset() + int(le.Uint32(d[6:])) }

func (d Draft) payloadOffset() int {
	end := d.audienceEnd()
	if d[0] == flagExtended {
		return end + 2 + int(le.Uint16(d[end:]))
	}
	return end
}

// Headers is a JSON object, or nil.
func (d Draft) Headers() []byte {
	if d[0] != flagExtended {
		return nil
	}
	return d[d.audienceEnd()+2+extensionHeaderBytes : d.payloadOffset()]
}

// HashWithoutHeaders is the xxhash64 of the draft as it would be without headers.
func (d Draft) HashWithoutHeaders() uint64 {
	if d[0] != flagExtended {
		return xxhash.Sum64(d)
	}
	var h xxhash.Digest
	h.Reset()
	for _, part := range [][]byte{{0}, d[1:d.audienceEnd()], d.Payload()} {
		_, _ = h.Write(part) // it never fails
	}
	return h.Sum64()
}

// AppendGroup appends bytes that are equal for drafts with the same agent, key and audience, in any order.
func (d Draft) AppendGroup(dst []byte) []byte {
	dst = append(append(dst, d[1:4]...), d[draftHeaderBytes:d.typeOffset()]...)
	if d.IsPublic() {
		return dst
	}
	for _, party := range slices.CompactFunc(slices.SortedFunc(d.Audience(), bytes.Compare), bytes.Equal) {
		dst = append(le.AppendUint16(dst, uint16(len(party))), party...)
	}
	return dst
}

// Flags is 0, or 2 for a tombstone.
func (d Draft) Flags() byte { return d[0] & flagTombstone }

// IsTombstone reports whether the record deletes another.
func (d Draft) IsTombstone() bool { return d[0] == flagTombstone }

// Agent names the strand.
func (d Draft) Agent() []byte { return d[draftHeaderBytes:d.keyOffset()] }

// Key is the entity that the record is about, or empty.
func (d Draft) Key() []byte { return d[d.keyOffset():d.typeOffset()] }

// Type is the record's label, or empty.
func (d Draft) Type() []byte { return d[d.typeOffset():d.audienceOffset()] }

// Payload is compact JSON on one line, except in a tombstone.
func (d Draft) Payload() []byte { return d[d.payloadOffset():] }

// TargetID is the id of the record that a tombstone deletes.
func (d Draft) TargetID() ID { return ID(d.Payload()) }

// IsPublic reports whether the record has no audience.
func (d Draft) IsPublic() bool { return le.Uint32(d[6:]) == 0 }

// Audience yields the parties that may see the record.
func (d Draft) Audience() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := d[d.audienceOffset():d.audienceEnd()]; len(rest) > 0; {
			end := 2 + int(le.Uint16(rest))
			if !yield(rest[2:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
