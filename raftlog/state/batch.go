package state

import (
	"github.com/plaitlog/plait/raftlog/record"
)

// Batch builds the command that appends records atomically.
//
//	batch key [16] | per record: flags u8 | [expected seq u64] | [key [16]] | size u32 | draft
type Batch struct {
	command Command
	// Len is the number of records so far.
	Len int
	// HasHeaders is set if any of them has headers, which need level 2.
	HasHeaders bool
}

const (
	flagExpectedSeq = 1 << iota
	flagKey
	// flagKeyGenerated refers to the record's key. flagBatchKeyGenerated refers to the batch's, and is set on its first
	// record.
	flagKeyGenerated
	flagBatchKeyGenerated
	knownFlags = flagExpectedSeq | flagKey | flagKeyGenerated | flagBatchKeyGenerated
)

// Conditions are the conditions on one record of a batch.
type Conditions struct {
	// ExpectedSeq must equal the strand's last seq, if HasExpectedSeq is set.
	ExpectedSeq    uint64
	HasExpectedSeq bool
	Key            IdempotencyKey
	// KeyIsGenerated marks a key with GeneratedKeyPrefix. It needs level 2.
	KeyIsGenerated bool
}

// NewBatch starts a batch with a capacity of about sizeBytes. key, unless zero, deduplicates the whole batch.
func NewBatch(callerID ID, key IdempotencyKey, sizeBytes int) Batch {
	return Batch{command: append(newCommand(KindAppend, callerID, sizeBytes+64), key[:]...)}
}

// Add appends a record.
func (b *Batch) Add(f *record.Fields, conditions Conditions) {
	draftOffset := b.beginItem(conditions)
	b.command, b.HasHeaders = record.AppendDraft(b.command, f), b.HasHeaders || len(f.Headers) > 0
	b.endItem(draftOffset)
}

// AddTombstone appends the deletion of target. The target's id is its idempotency key.
func (b *Batch) AddTombstone(target record.Record) {
	draftOffset := b.beginItem(Conditions{Key: IdempotencyKey(target.ID())})
	b.command = append(b.command, record.NewTombstone(target)...)
	b.endItem(draftOffset)
}

func (b *Batch) beginItem(conditions Conditions) (draftOffset int) {
	flagsOffset := len(b.command)
	c := append(b.command, 0)
	if conditions.HasExpectedSeq {
		c[flagsOffset] |= flagExpectedSeq
		c = le.AppendUint64(c, conditions.ExpectedSeq)
	}
	if conditions.Key != (IdempotencyKey{}) {
		c[flagsOffset] |= flagKey
		c = append(c, conditions.Key[:]...)
	}
	if conditions.KeyIsGenerated {
		c[flagsOffset] |= flagKeyGenerated
	}
	b.command = append(c, 0, 0, 0, 0)
	return len(b.command)
}

func (b *Batch) endItem(draftOffset int) {
	le.PutUint32(b.command[draftOffset-4:], uint32(len(b.command)-draftOffset))
	b.Len++
}

// MarkKeyGenerated is Conditions.KeyIsGenerated for the batch's key. The batch must not be empty.
func (b *Batch) MarkKeyGenerated() { b.command.body()[len(IdempotencyKey{})] |= flagBatchKeyGenerated }

// MakeNonAtomic makes each record succeed or fail by itself, with []RecordResult as the result. It needs level 2, and a batch without a key.
func (b *Batch) MakeNonAtomic() { b.command[0] = byte(KindAppendEach) }

// Command is the finished batch.
func (b *Batch) Command() Command { return b.command }

// FirstAgent names the strand of an append's first record.
func (c Command) FirstAgent() []byte {
	item, _, _ := decodeItem(c.body()[len(IdempotencyKey{}):])
	return item.draft.Agent()
}

// item is one record of a batch being applied.
type batchItem struct {
	Conditions
	draft record.Draft
	// isDuplicate is set when an earlier write, or an earlier record of the batch, had the same key.
	isDuplicate bool
}

func decodeItem(b []byte) (item batchItem, rest []byte, ok bool) {
	if len(b) < 1+4 || b[0]&^knownFlags != 0 {
		return item, nil, false
	}
	flags, b := b[0], b[1:]
	item.KeyIsGenerated = flags&flagKeyGenerated != 0
	if item.HasExpectedSeq = flags&flagExpectedSeq != 0; item.HasExpectedSeq && len(b) >= 8 {
		item.ExpectedSeq, b = le.Uint64(b), b[8:]
	}
	if flags&flagKey != 0 && len(b) >= len(item.Key) {
		item.Key, b = IdempotencyKey(b), b[len(item.Key):]
	}
	if len(b) < 4 || uint64(le.Uint32(b)) > uint64(len(b)-4) {
		return item, nil, false
	}
	end := 4 + int(le.Uint32(b))
	item.draft = b[4:end]
	return item, b[end:], item.draft.IsValid()
}

// decodeBatch appends the records of an append's body to items. It returns the batch's own key as Conditions.
func decodeBatch(items []batchItem, body []byte) (_ []batchItem, batch Conditions, ok bool) {
	if len(body) <= len(batch.Key) {
		return items, batch, false
	}
	rest := body[len(batch.Key):]
	batch.Key, batch.KeyIsGenerated = IdempotencyKey(body), rest[0]&flagBatchKeyGenerated != 0
	for len(rest) > 0 {
		var item batchItem
		if item, rest, ok = decodeItem(rest); !ok {
			return items, batch, false
		}
		items = append(items, item)
	}
	return items, batch, true
}

// hashBodies distinguishes a retry from another write under the same key. It excludes headers and expected seqs, which a writer may
// have refreshed before it retries.
func hashBodies(items ...batchItem) (sum uint64) {
	for _, item := range items {
		sum = sum*0x9e3779b97f4a7c15 + item.draft.HashWithoutHeaders()
	}
	return sum
}
