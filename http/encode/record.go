// Package encode encodes records as JSON, on one line, for receipts, history and streams.
//
// It appends to byte slices by hand, because every delivered record passes through it.
package encode

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"maps"
	"math/bits"
	"slices"
	"strconv"

	"github.com/plaitlog/plait/raftlog/record"
)

// appendIdentity appends the members that every encoding of a record begins with.
func appendIdentity(dst []byte, r record.Record) []byte {
	d := r.Draft()
	// Agent names contain no character that needs escaping.
	dst = append(append(dst, `"agent_id":"`...), d.Agent()...)
	dst = r.ID().AppendText(append(dst, `","record_id":"`...))
	dst = r.AppendHash(append(dst, `","content_hash":"`...))
	dst = append(append(dst, `","flags":`...), '0'+d.Flags())
	dst = AppendUint(append(dst, `,"seq":`...), r.Seq())
	return AppendUint(append(dst, `,"cursor":`...), r.Cursor())
}

func appendLabels(dst []byte, d record.Draft) []byte {
	if key := d.Key(); len(key) > 0 {
		dst = appendQuoted(append(dst, `,"key":`...), key)
	}
	if label := d.Type(); len(label) > 0 {
		dst = appendQuoted(append(dst, `,"type":`...), label)
	}
	return appendRareFields(dst, d)
}

func appendRareFields(dst []byte, d record.Draft) []byte {
	if d.IsTombstone() {
		dst = append(d.TargetID().AppendText(append(dst, `,"deletes":"`...)), `","deletes_cursor":`...)
		dst = AppendUint(dst, d.TargetID().Cursor())
	} else if headers := d.Headers(); headers != nil {
		dst = append(append(dst, `,"headers":`...), headers...)
	}
	return dst
}

func appendTimestamp(dst []byte, r record.Record) []byte {
	return AppendUint(append(dst, `,"timestamp_ms":`...), r.Cursor()/1000)
}

var nullPayload = []byte("null")

func getPayload(d record.Draft) []byte {
	if d.IsTombstone() {
		return nullPayload
	}
	return d.Payload()
}

func appendPayload(dst []byte, d record.Draft) []byte {
	return append(append(append(dst, `,"payload":`...), getPayload(d)...), '}')
}

// AppendReceipt appends the response object of a write.
func AppendReceipt(dst []byte, r record.Record) []byte {
	dst = appendTimestamp(appendIdentity(append(dst, '{'), r), r)
	if d := r.Draft(); d.IsTombstone() {
		return appendPayload(appendLabels(dst, d), d)
	}
	return append(dst, '}')
}

// AppendStored appends the object that history and a single-record read return.
func AppendStored(dst []byte, r record.Record, withAudience bool) []byte {
	if dst = append(dst, '{'); withAudience {
		dst = AppendAudience(dst, r.Draft())
	}
	dst = appendLabels(append(appendIdentity(dst, r), `,"event_type":"record.written"`...), r.Draft())
	return appendPayload(appendTimestamp(dst, r), r.Draft())
}

// AppendEventSuffix appends the members of a record's event that are the same for every stream, and closes the object.
func AppendEventSuffix(dst []byte, r record.Record) []byte {
	return appendPayload(appendLabels(append(appendIdentity(dst, r), `,"event_type":"record.written"`...), r.Draft()), r.Draft())
}

// AppendAudience appends the audience member and a comma, unless the record is public.
func AppendAudience(dst []byte, d record.Draft) []byte {
	if d.IsPublic() {
		return dst
	}
	dst = append(dst, `"audience":[`...)
	for party := range d.Audience() {
		dst = append(appendQuoted(dst, party), ',')
	}
	return append(dst[:len(dst)-1], ']', ',')
}

var littleEndian = binary.LittleEndian

// AppendUint appends n in decimal. It encodes cursors and most seqs four digits at a time.
func AppendUint(dst []byte, n uint64) []byte {
	switch {
	case n < 10:
		return append(dst, '0'+byte(n))
	case n < 1e4:
		return appendWithoutZeros(dst, n)
	case n < 1e8:
		return littleEndian.AppendUint32(appendWithoutZeros(dst, n/1e4), littleEndian.Uint32(fourDigitTable[n%1e4][:]))
	case n < 1e15 || n >= 1e16:
		return strconv.AppendUint(dst, n, 10)
	}
	high, low := uint32(n/1e8), uint32(n%1e8)
	loadDigits := func(n uint32) uint64 { return uint64(littleEndian.Uint32(fourDigitTable[n][:])) }
	return littleEndian.AppendUint64(littleEndian.AppendUint64(dst, loadDigits(high/1e4)|loadDigits(high%1e4)<<32), loadDigits(low/1e4)|loadDigits(low%1e4)<<32)
}

// appendWithoutZeros appends n, from 1 to 9999, without leading zeros.
func appendWithoutZeros(dst []byte, n uint64) []byte {
	digits := littleEndian.Uint32(fourDigitTable[n][:])
	zeroCount := bits.TrailingZeros32(digits^0x30303030) / 8
	return littleEndian.AppendUint32(dst, digits>>(8*zeroCount))[:len(dst)+4-zeroCount]
}

var fourDigitTable = func() (table [10000][4]byte) {
	for i := range table {
		copy(table[i][:], strconv.Itoa(10000 + i)[1:])
	}
	return table
}()

// AppendHeaders appends the stored form of headers: an object with sorted names.
func AppendHeaders(dst []byte, headers map[string]string) []byte {
	separator := byte('{')
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		// Clients take the first member named payload for the record's.
		if dst, separator = append(dst, separator), ','; name == "payload" {
			dst = append(dst, `"\u0070ayload"`...)
		} else {
			dst = appendQuoted(dst, []byte(name))
		}
		dst = appendQuoted(append(dst, ':'), []byte(headers[name]))
	}
	return append(dst, '}')
}

func appendQuoted(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' || c >= 0x80 {
			quoted, _ := jsontext.AppendQuote(nil, text) // it was valid UTF-8 when it was written
			dst, _ = AppendCompact(dst, quoted)
			return dst
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}
