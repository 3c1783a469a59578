package load

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

// A payload ends with `"@":"<stamp>"}`, and contains no other StampDelimiter.
const (
	StampDelimiter = '@'
	// StampTailBytes is the length of the payload suffix that starts at StampDelimiter.
	StampTailBytes = len(`@":"`) + stampLetters + len(`"}`)

	stampLetters = 12 // one for each four bits
	groupBits    = 14
	serialBits   = 27
	maxWriters   = 1 << (4*stampLetters - groupBits - serialBits)

	// Bodies repeat only after bodyPoolBytes, which exceeds every system's compression window.
	bodyPoolBytes = 4 << 20
)

// Stamp identifies a record by its writer, its group, and its serial number among that
// writer's records for that group.
type Stamp uint64

func newStamp(writer, group, serial int) Stamp {
	return Stamp(writer<<(groupBits+serialBits) | group<<serialBits | serial)
}

func (s Stamp) writer() int { return int(s >> (groupBits + serialBits)) }
func (s Stamp) serial() int { return int(s & (1<<serialBits - 1)) }

// Group returns the index of the reader group that receives the record.
func (s Stamp) Group() int { return int(s >> serialBits & (1<<groupBits - 1)) }

// Append appends the stamp to dst as twelve letters from a to p.
func (s Stamp) Append(dst []byte) []byte {
	for shift := 4 * (stampLetters - 1); shift >= 0; shift -= 4 {
		dst = append(dst, 'a'+byte(s>>shift&15))
	}
	return dst
}

// parseStamp decodes the stamp in a payload's suffix. It runs millions of times per second on
// cores shared with the servers, so it decodes eight letters at a time.
func parseStamp(tail []byte) Stamp {
	pack := func(x uint64) Stamp {
		x -= 0x6161616161616161
		x = (x | x>>4) & 0x00ff00ff00ff00ff
		x = (x | x>>8) & 0x0000ffff0000ffff
		return Stamp(uint32(x | x>>16))
	}
	letters := tail[len(`@":"`):]
	return pack(binary.BigEndian.Uint64(letters))>>16<<32 | pack(binary.BigEndian.Uint64(letters[4:]))
}

// Record is one record to write.
type Record struct {
	Agent int
	Key   int // from 1, or 0 for none
	Stamp Stamp
	body  []byte // the payload up to its stamp
}

// PayloadBytes is the length of the payload.
func (r Record) PayloadBytes() int { return len(r.body) + stampLetters + len(`"}`) }

// AppendPayload appends the record's JSON payload to dst.
func (r Record) AppendPayload(dst []byte) []byte {
	return append(r.Stamp.Append(append(dst, r.body...)), `"}`...)
}

// makeBodies returns distinct payload prefixes that end before the stamp. Body i is for group
// i modulo GroupCount.
func makeBodies(s Params) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	bodies := make([][]byte, (bodyPoolBytes/s.PayloadBytes/s.GroupCount+1)*s.GroupCount)
	for i := range bodies {
		bodies[i] = makeBody(random, s.PayloadBytes, i%s.GroupCount)
	}
	return bodies
}

// makeBody generates an order with as many fields and line items as fit in size bytes.
func makeBody(random *rand.Rand, size, group int) []byte {
	const open, end = `"note":"`, `",`
	capacity := size - StampTailBytes - len(`"`)
	body := append(make([]byte, 0, size), '{')
	addField := func(format string, args ...any) bool {
		field := fmt.Sprintf(format, args...)
		fits := len(body)+len(field)+len(open)+len(end) <= capacity
		if fits {
			body = append(body, field...)
		}
		return fits
	}
	pickRandom := func(words ...string) string { return words[random.IntN(len(words))] }

	addField(`"order":"ord_%012x",`, random.Uint64()>>16)
	addField(`"status":%q,`, pickRandom("created", "paid", "packed", "shipped", "refunded"))
	addField(`"customer":{"id":%d,"tier":%q},`, random.IntN(1e7), pickRandom("gold", "silver", "basic"))
	addField(`"shard":%d,`, group)
	addField(`"total":%d.%02d,`, random.IntN(2000), random.IntN(100))
	addField(`"currency":%q,`, pickRandom("EUR", "USD", "GBP", "JPY"))
	for line := 1; addField(`"line%d":{"sku":"%08x","qty":%d},`, line, random.Uint32(), 1+random.IntN(9)); {
		line++
	}
	if addField("") {
		body = append(body, open...)
		for len(body)+len(end) < capacity {
			body = append(body, 'a'+byte(random.IntN(26)))
		}
		body = append(body, end...)
	}
	return append(body, `"@":"`...)
}
