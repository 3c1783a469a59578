package state

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
)

// This file has what a cluster needs only while it is at level 1, and the migration from that level.

// RequiresLevel2 reports whether a level 1 node would misapply op from this key.
func RequiresLevel2(op Op, caller *Key) bool {
	switch op := op.(type) {
	case *CreateKey:
		return len(op.Watch) > 0 || op.Slots != nil || len(op.Erase) > 0 || op.Monitor || op.AnyAudience
	case *DeleteKey:
		return op.Cascade
	case *CreateSlot:
		return op.PublicOnly
	case *UpdateSlot:
		return op.KeepMode || op.PublicOnly != nil || op.Party != nil || op.AllParties != nil
	case *Seek:
		return op.ToCurrent || !caller.Admin
	}
	return false
}

func (s *State) migrateFromLevel1() {
	if s.IsLevel2() {
		return
	}
	s.Level, s.Head = 2, max(s.Head, StartCursor+1)
	for _, old := range s.Publications.rows {
		p := *old
		p.LastCovered = s.Last
		s.Publications.put(p.ID, &p)
	}
	for _, old := range s.Slots.rows {
		slot := *old
		slot.Start, slot.Acked, slot.Cursor = NormalizeCursor(slot.Start), NormalizeCursor(slot.Acked), NormalizeCursor(slot.Cursor)
		slot.PublicOnly = !slot.HasParty()
		if slot.Generation > 0 {
			slot.SentThrough = s.Last
		}
		s.Slots.replace(slot)
	}
}

// level1Scope is the queue of all idempotency keys written at level 1.
var level1Scope = queueScope{}

// expireLevel1 evicts the oldest keys, whoever wrote them.
func (t *idempotencyTable) expireLevel1(now uint64) {
	for q := t.byScope.rows[level1Scope]; q != nil && len(q.entries) > 0; {
		lifetime := keyLifetime
		if len(q.entries) > maxEvictableWeight {
			lifetime = minKeyLifetime
		}
		if q.entries[0].cursor+lifetime >= now {
			return
		}
		t.removeOldest(q)
	}
}

// encodeLevel1Keys writes the idempotency keys of a format 1 snapshot, which has no seq for a batch.
//
//	per key: key [16] | body hash u64 | cursor u64 | seq u64
func encodeLevel1Keys(out *bufio.Writer, queues []*queueContents) {
	for _, q := range queues {
		for _, e := range q.entries {
			seq, _ := binary.Uvarint(q.getSeqs(e))
			_, _ = out.Write(le.AppendUint64(appendEntryHeader(out.AvailableBuffer(), e), seq)) // Flush returns any error
		}
	}
}

func decodeLevel1Keys(in io.Reader, count int) ([]*queueContents, error) {
	q := queueContents{scope: level1Scope}
	var b [entryHeaderBytes + 8]byte
	for range count {
		if _, err := io.ReadFull(in, b[:]); err != nil {
			return nil, err
		}
		var seqs []byte
		if seq := le.Uint64(b[entryHeaderBytes:]); seq != 0 {
			seqs = binary.AppendUvarint(b[entryHeaderBytes:entryHeaderBytes], seq)
		}
		q.push(decodeEntryHeader(b[:]), seqs)
	}
	return slices.Repeat([]*queueContents{&q}, min(count, 1)), nil
}
