package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
)

// AppendResult is the outcome of a batch.
type AppendResult struct {
	// Records is nil for a duplicate of a batch that was written at level 1. Its records then start at the cursor First.
	Records []record.Record
	First   uint64
	// IsDuplicate is set if nothing new was written.
	IsDuplicate bool
}

// appender applies KindAppend commands: it deduplicates a batch, checks its conditions, and assigns cursors and seqs.
type appender struct {
	strands     *Strands
	idempotency *idempotencyTable
	sink        Sink

	// items and firstSeqs are scratch space for the batch being applied.
	items     []batchItem
	firstSeqs []byte
}

func (a *appender) appendBatch(c Command, caller *Key, needsResult bool) (any, error) {
	items, batch, ok := decodeBatch(a.items[:0], c.body())
	a.items = items
	defer clear(items)
	if !ok {
		return nil, fmt.Errorf("%w: invalid batch", ErrUndecodable)
	}
	if a.strands.IsLevel2() {
		a.idempotency.expire(a.strands.Time, len(items))
	} else {
		a.idempotency.expireLevel1(a.strands.Time)
	}
	if c.Kind() == KindAppendEach {
		return a.appendEach(items, caller, needsResult), nil
	}
	result, err := a.appendItems(items, batch, caller, needsResult)
	if result == nil {
		return nil, err
	}
	return result, nil
}

// RecordResult is the outcome of one record of a batch that is not atomic.
type RecordResult struct {
	Record      record.Record
	IsDuplicate bool
	Err         error
}

// appendEach applies each item as a batch of its own.
func (a *appender) appendEach(items []batchItem, caller *Key, needsResult bool) (results []RecordResult) {
	for i := range items {
		a.strands.Head = max(a.strands.Head, a.strands.Last+1)
		switch result, err := a.appendItems(items[i:i+1], Conditions{}, caller, needsResult); {
		case !needsResult:
		case err != nil:
			results = append(results, RecordResult{Err: err})
		default:
			results = append(results, RecordResult{Record: result.Records[0], IsDuplicate: result.IsDuplicate})
		}
	}
	return results
}

func (a *appender) appendItems(items []batchItem, batch Conditions, caller *Key, needsResult bool) (*AppendResult, error) {
	if a.strands.IsLevel2() && caller.isConfined() {
		if err := caller.checkAudiences(items); err != nil {
			return nil, err
		}
	}
	owner, hasRecordKeys := caller.GetOwnerID(), slices.ContainsFunc(items, func(item batchItem) bool { return item.Key != IdempotencyKey{} })
	var (
		entry idempotencyEntry
		scope queueScope
	)
	if batch.Key != (IdempotencyKey{}) {
		// The lowest name represents the batch's agents, whatever their order.
		agent := slices.MinFunc(items, func(x, y batchItem) int { return bytes.Compare(x.draft.Agent(), y.draft.Agent()) }).draft.Agent()
		hash := hashBodies(items...)
		scope = a.getQueueScope(owner, string(agent), batch.KeyIsGenerated)
		batch.Key = a.idempotency.chooseBatchKey(batch.Key, hash, scope)
		switch original, q := a.idempotency.find(batch.Key); {
		case q == nil:
			entry = idempotencyEntry{key: batch.Key, bodyHash: hash, cursor: a.strands.Head}
		case original.bodyHash != hash:
			return nil, newConflictError()
		case !hasRecordKeys && needsResult:
			return &AppendResult{Records: a.rebuildRecords(items, original.cursor, q.getSeqs(original)), First: original.cursor, IsDuplicate: true}, nil
		case !hasRecordKeys:
			return nil, nil
		}
		if hasRecordKeys {
			deriveRecordKeys(items, batch)
		}
	}
	if err := a.checkBatch(items, hasRecordKeys, entry.key != IdempotencyKey{}); err != nil {
		return nil, err
	}
	switch {
	case entry.key == IdempotencyKey{}:
	case hasRecordKeys || !a.strands.IsLevel2():
		a.idempotency.add(scope, entry, nil)
	default:
		defer func() { a.idempotency.add(scope, entry, a.firstSeqs) }()
	}
	return a.storeRecords(items, owner, needsResult), nil
}

func (a *appender) getQueueScope(owner ID, agent string, isGenerated bool) queueScope {
	switch {
	case !a.strands.IsLevel2():
		return level1Scope
	case isGenerated:
		return generatedScope
	}
	return queueScope{owner, agent}
}

// rebuildRecords returns the records of a batch that was stored from cursor on, or nil if firstSeqs is empty.
func (a *appender) rebuildRecords(items []batchItem, cursor uint64, firstSeqs []byte) []record.Record {
	if len(firstSeqs) == 0 {
		return nil
	}
	records, nextSeqs := make([]record.Record, len(items)), map[string]uint64{}
	for i, item := range items {
		seq, ok := nextSeqs[string(item.draft.Agent())]
		if !ok {
			var size int
			seq, size = binary.Uvarint(firstSeqs)
			firstSeqs = firstSeqs[max(size, 0):]
		}
		records[i], nextSeqs[string(item.draft.Agent())] = record.Append(nil, item.draft, cursor+uint64(i), seq, a.strands.Salt), seq+1
	}
	return records
}

// deriveRecordKeys derives a key from the batch's for each record that has none. If some records can be duplicates, the
// batch's receipts are not contiguous in the log, and one entry cannot describe them.
func deriveRecordKeys(items []batchItem, batch Conditions) {
	for i := range items {
		if item := &items[i]; item.Key == (IdempotencyKey{}) {
			item.Key, item.KeyIsGenerated = batch.Key, batch.KeyIsGenerated
			le.PutUint32(item.Key[:], le.Uint32(batch.Key[:])^uint32(i+1))
		}
	}
}

// checkBatch sets isDuplicate on items, and rejects the batch if any record cannot be written.
func (a *appender) checkBatch(items []batchItem, hasRecordKeys, hasNewKey bool) error {
	needsSeqs := a.strands.Agents.Len()+len(items) > MaxAgents || slices.ContainsFunc(items, func(item batchItem) bool { return item.HasExpectedSeq })
	bodyHashes, addedCounts, agentCount := map[IdempotencyKey]uint64{}, map[string]uint64{}, a.strands.Agents.Len()
	for i := 0; i < len(items) && (hasRecordKeys || needsSeqs); i++ {
		item := &items[i]
		if item.Key != (IdempotencyKey{}) {
			hash := hashBodies(*item)
			knownHash, isKnown := bodyHashes[item.Key]
			if original, q := a.idempotency.find(item.Key); q != nil {
				knownHash, isKnown = original.bodyHash, true
			}
			if item.isDuplicate = isKnown; isKnown && knownHash != hash {
				return newConflictError().WithIndex(i)
			} else if isKnown {
				continue
			}
			bodyHashes[item.Key], hasNewKey = hash, true
		}
		if !needsSeqs {
			continue
		}
		name := string(item.draft.Agent())
		seq := addedCounts[name]
		if agent := a.strands.Agents.Get(name); agent != nil {
			seq += agent.Seq
		}
		if item.HasExpectedSeq && item.ExpectedSeq != seq {
			p := problem.New(problem.SeqMismatch, "expect_seq is %d, but the last seq of %s is %d: read what is new and decide again", item.ExpectedSeq, name, seq)
			p.Seq = &seq
			return p.WithIndex(i)
		}
		if seq == 0 {
			if agentCount++; agentCount > MaxAgents {
				return newLimitError("agents", MaxAgents)
			}
		}
		addedCounts[name]++
	}
	if hasNewKey {
		return a.idempotency.checkCapacity()
	}
	return nil
}

// storeRecords appends the items that are not duplicates. It leaves the first seq of each agent in a.firstSeqs.
func (a *appender) storeRecords(items []batchItem, owner ID, needsResult bool) (result *AppendResult) {
	a.firstSeqs = a.firstSeqs[:0]
	if needsResult {
		result = &AppendResult{Records: make([]record.Record, len(items))}
	}
	firstCursor := a.strands.Head
	nextCursor := firstCursor
	var agent *Agent
	for i := range items {
		item := &items[i]
		if item.isDuplicate {
			if needsResult {
				original, q := a.idempotency.find(item.Key)
				seq, _ := binary.Uvarint(q.getSeqs(original))
				result.Records[i] = record.Append(nil, item.draft, original.cursor, seq, a.strands.Salt)
			}
			continue
		}
		if name := item.draft.Agent(); agent == nil || agent.Name != string(name) {
			if agent = a.strands.Agents.rows[string(name)]; agent != nil {
				a.strands.Agents.beforeChange(agent.Name)
			} else {
				if agent = (&Agent{Name: string(name)}); a.strands.IsLevel2() {
					agent.First = nextCursor
				}
				a.strands.Agents.put(agent.Name, agent)
			}
			if agent.Cursor < firstCursor {
				a.firstSeqs = binary.AppendUvarint(a.firstSeqs, agent.Seq+1)
			}
		}
		agent.Seq, agent.Cursor = agent.Seq+1, nextCursor
		a.strands.Head, a.strands.Last, a.strands.Records = nextCursor, nextCursor, a.strands.Records+1
		a.strands.globTotals.visitMatches(item.draft.Agent(), func(t *coverageTotals) { t.count, t.last = t.count+1, nextCursor })
		r := a.sink.Append(item.draft, nextCursor, agent.Seq, a.strands.Salt)
		a.countSegmentBytes(r)
		if item.Key != (IdempotencyKey{}) {
			var seq [binary.MaxVarintLen64]byte
			entry := idempotencyEntry{key: item.Key, bodyHash: hashBodies(*item), cursor: nextCursor}
			a.idempotency.add(a.getQueueScope(owner, agent.Name, item.KeyIsGenerated), entry, binary.AppendUvarint(seq[:0], agent.Seq))
		}
		if needsResult {
			result.Records[i] = r
		}
		nextCursor++
	}
	if needsResult {
		result.First, result.IsDuplicate = firstCursor, nextCursor == firstCursor
	}
	return result
}

// countSegmentBytes seals segments deterministically, so that every replica's files are identical.
func (a *appender) countSegmentBytes(r record.Record) {
	if a.strands.ActiveBytes == 0 {
		a.strands.ActiveFirst = r.Cursor()
	}
	if a.strands.ActiveBytes += int64(len(r)); a.strands.ActiveBytes >= a.strands.SegmentBytes {
		a.rollSegment()
	}
}

func (a *appender) rollSegment() {
	a.strands.ActiveBytes = 0
	a.sink.Roll()
}
