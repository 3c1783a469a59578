package state

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/plaitlog/plait/raftlog/record"
)

// idempotencyEntry suffices to return the original receipts for a duplicate write, without reading the log.
type idempotencyEntry struct {
	key IdempotencyKey
	// cursor is that of the first record. The others of a batch follow it consecutively.
	bodyHash, cursor uint64
	// These locate the entry's part of queueContents.seqs. seqsOffset wraps around.
	seqsOffset, seqsBytes uint32
}

const (
	entryBytes       = 40
	entryHeaderBytes = 32
)

// getWeight counts a batch over many agents as several keys, in proportion to its memory.
func (e idempotencyEntry) getWeight() int { return 1 + int(e.seqsBytes)/entryBytes }

// queueScope identifies a queue by API key and agent. The shared queues have owner 0.
type queueScope struct {
	owner ID
	agent string
}

func (a queueScope) compare(b queueScope) int {
	return cmp.Or(cmp.Compare(a.owner, b.owner), cmp.Compare(a.agent, b.agent))
}

// queueContents is the replicated part of a queue. Its slices are only appended to and resliced,
// so a copy of the struct is a consistent snapshot.
type queueContents struct {
	scope   queueScope
	entries []idempotencyEntry
	// seqs has, for each entry, the first seq of each of its agents in order of appearance, as uvarints.
	seqs       []byte
	seqsOffset uint32
	// evictableCount is the number of leading entries that are older than minKeyLifetime.
	evictableCount int
}

func (q *queueContents) push(e idempotencyEntry, seqs []byte) idempotencyEntry {
	e.seqsOffset, e.seqsBytes = q.seqsOffset+uint32(len(q.seqs)), uint32(len(seqs))
	q.entries, q.seqs = append(q.entries, e), append(q.seqs, seqs...)
	return e
}

func (q *queueContents) pop() idempotencyEntry {
	e := q.entries[0]
	q.entries, q.seqs, q.seqsOffset = q.entries[1:], q.seqs[e.seqsBytes:], q.seqsOffset+e.seqsBytes
	return e
}

func (q *queueContents) getSeqs(e idempotencyEntry) []byte {
	return q.seqs[e.seqsOffset-q.seqsOffset:][:e.seqsBytes]
}

// getDeadline is the time after which an entry expires or becomes evictable. The queue must not be empty.
func (q *queueContents) getDeadline() uint64 {
	deadline := uint64(math.MaxUint64)
	if q.evictableCount < len(q.entries) {
		deadline = q.entries[q.evictableCount].cursor + minKeyLifetime
	}
	return min(deadline, q.entries[0].cursor+keyLifetime)
}

func appendEntryHeader(dst []byte, e idempotencyEntry) []byte {
	return le.AppendUint64(le.AppendUint64(append(dst, e.key[:]...), e.bodyHash), e.cursor)
}

func decodeEntryHeader(b []byte) idempotencyEntry {
	return idempotencyEntry{key: IdempotencyKey(b), bodyHash: le.Uint64(b[16:]), cursor: le.Uint64(b[24:])}
}

// encode writes the queue into a snapshot.
//
//	owner u64 | entry count u32 | evictable count u32 | agent length u8 | agent
//	per entry: key [16] | body hash u64 | cursor u64 | length of seqs u32 | seqs
func (q *queueContents) encode(out *bufio.Writer) {
	b := le.AppendUint32(le.AppendUint32(le.AppendUint64(out.AvailableBuffer(), uint64(q.scope.owner)), uint32(len(q.entries))), uint32(q.evictableCount))
	_, _ = out.Write(append(append(b, byte(len(q.scope.agent))), q.scope.agent...)) // Flush returns any error
	for _, e := range q.entries {
		_, _ = out.Write(append(le.AppendUint32(appendEntryHeader(out.AvailableBuffer(), e), e.seqsBytes), q.getSeqs(e)...))
	}
}

var errInvalidQueue = errors.New("an idempotency queue has an invalid length")

// queueDecoder reads what encode wrote, through one reused buffer.
type queueDecoder struct {
	in     io.Reader
	buffer []byte
	err    error
}

// readBytes returns n bytes that are valid until the next call. After an error their content is undefined.
func (d *queueDecoder) readBytes(n int) []byte {
	if n > len(d.buffer) {
		d.buffer = make([]byte, n)
	}
	if d.err == nil {
		_, d.err = io.ReadFull(d.in, d.buffer[:n])
	}
	return d.buffer[:n]
}

func (d *queueDecoder) decodeQueue() (q queueContents, err error) {
	header := d.readBytes(17)
	entryCount := int(le.Uint32(header[8:]))
	q.scope.owner, q.evictableCount = ID(le.Uint64(header)), int(le.Uint32(header[12:]))
	q.scope.agent = string(d.readBytes(int(header[16])))
	if entryCount == 0 || q.evictableCount > entryCount {
		return q, cmp.Or(d.err, errInvalidQueue)
	}
	for d.err == nil && len(q.entries) < entryCount {
		b := d.readBytes(entryHeaderBytes + 4)
		e, seqsBytes := decodeEntryHeader(b), le.Uint32(b[entryHeaderBytes:])
		if seqsBytes > record.MaxBatchRecords*binary.MaxVarintLen64 {
			return q, cmp.Or(d.err, errInvalidQueue)
		}
		q.push(e, d.readBytes(int(seqsBytes)))
	}
	return q, d.err
}
