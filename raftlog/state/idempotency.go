package state

import (
	"cmp"
	"crypto/sha256"
	"time"

	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
)

// GeneratedKeyPrefix begins the idempotency keys that an SDK generates for its own retries.
const GeneratedKeyPrefix = "auto:"

// The lifetimes are in microseconds. A key is evictable once it is older than minKeyLifetime.
const (
	keyLifetime    = uint64(24 * time.Hour / time.Microsecond)
	minKeyLifetime = uint64(30 * time.Second / time.Microsecond)

	// Only evictable keys count toward maxEvictableWeight, so a burst of new keys evicts nothing by itself.
	maxEvictableWeight = 1_000_000
	maxTotalWeight     = 4 * maxEvictableWeight
)

// IdempotencyKey is an idempotency key within its scope. The zero value is no key.
type IdempotencyKey [16]byte

// NewIdempotencyKey scopes a writer's key by its party and by the agent, which is empty for a whole batch.
func NewIdempotencyKey[T string | []byte](party string, agent []byte, key T) IdempotencyKey {
	var buf [256]byte
	b := append(le.AppendUint16(buf[:0], uint16(len(party))), party...)
	sum := sha256.Sum256(append(append(append(b, byte(len(agent))), agent...), key...))
	return IdempotencyKey(sum[:])
}

// generatedScope is the queue of all generated keys.
var generatedScope = queueScope{agent: GeneratedKeyPrefix}

// idempotencyTable has a FIFO queue for each API key and agent. When it is full it evicts generated keys first,
// and then from the largest queue of the API key that holds the most.
type idempotencyTable struct {
	// locations contains no pointers, so the garbage collector does not scan it.
	locations map[IdempotencyKey]entryLocation
	byID      []*idempotencyQueue
	freeIDs   []uint32
	byScope   rowMap[queueScope, *idempotencyQueue]
	owners    map[ID]*queueOwner

	queuesByDeadline indexedHeap[*idempotencyQueue]
	ownersByWeight   indexedHeap[*queueOwner]

	totalWeight, evictableWeight int
	// lastEvictedAge is in microseconds, and 0 until a caller's own key is evicted. It is not replicated.
	lastEvictedAge uint64
}

// entryLocation.position is the entry's index plus its queue's removedCount. Both wrap around.
type entryLocation struct{ queueID, position uint32 }

type idempotencyQueue struct {
	queueContents
	id, removedCount           uint32
	owner                      *queueOwner
	evictableWeight            int
	deadlineIndex, weightIndex int
}

// queueOwner is an API key together with its sessions.
type queueOwner struct {
	id              ID
	queuesByWeight  indexedHeap[*idempotencyQueue]
	evictableWeight int
	weightIndex     int
}

func newIdempotencyTable(keyCount, queueCount int) *idempotencyTable {
	t := &idempotencyTable{locations: make(map[IdempotencyKey]entryLocation, keyCount), owners: map[ID]*queueOwner{}}
	t.byScope.rows = make(map[queueScope]*idempotencyQueue, queueCount)
	t.byScope.cloneRow = func(q *idempotencyQueue) *idempotencyQueue { return &idempotencyQueue{queueContents: q.queueContents} }
	t.queuesByDeadline.getIndex = func(q *idempotencyQueue) *int { return &q.deadlineIndex }
	t.queuesByDeadline.less = func(a, b *idempotencyQueue) bool {
		if first, second := a.getDeadline(), b.getDeadline(); first != second {
			return first < second
		}
		return a.scope.compare(b.scope) < 0
	}
	t.ownersByWeight.getIndex = func(o *queueOwner) *int { return &o.weightIndex }
	t.ownersByWeight.less = func(a, b *queueOwner) bool {
		return cmp.Or(cmp.Compare(b.evictableWeight, a.evictableWeight), cmp.Compare(a.id, b.id)) < 0
	}
	return t
}

func newQueueOwner(id ID) *queueOwner {
	o := &queueOwner{id: id}
	o.queuesByWeight.getIndex = func(q *idempotencyQueue) *int { return &q.weightIndex }
	// Of equally large queues, the one with the oldest key is evicted from first.
	o.queuesByWeight.less = func(a, b *idempotencyQueue) bool {
		if order := cmp.Or(cmp.Compare(b.evictableWeight, a.evictableWeight), cmp.Compare(a.entries[0].cursor, b.entries[0].cursor)); order != 0 {
			return order < 0
		}
		return a.scope.agent < b.scope.agent
	}
	return o
}

// find returns a key's entry and its queue, or a nil queue.
func (t *idempotencyTable) find(key IdempotencyKey) (idempotencyEntry, *idempotencyQueue) {
	if location, ok := t.locations[key]; ok && !failpoint.IsDisabled(failpoint.Deduplication) {
		q := t.byID[location.queueID]
		return q.entries[location.position-q.removedCount], q
	}
	return idempotencyEntry{}, nil
}

func (t *idempotencyTable) add(scope queueScope, e idempotencyEntry, seqs []byte) {
	t.byScope.beforeChange(scope)
	q := t.byScope.rows[scope]
	if q == nil {
		contents := queueContents{scope: scope}
		contents.push(e, seqs)
		t.addQueue(contents)
		return
	}
	t.locations[e.key] = entryLocation{q.id, q.removedCount + uint32(len(q.entries))}
	t.totalWeight += q.push(e, seqs).getWeight()
	if q.evictableCount == len(q.entries)-1 {
		t.queuesByDeadline.update(q)
	}
}

func (t *idempotencyTable) addQueue(contents queueContents) {
	q := &idempotencyQueue{queueContents: contents, owner: t.owners[contents.scope.owner]}
	if last := len(t.freeIDs) - 1; last >= 0 {
		q.id, t.freeIDs = t.freeIDs[last], t.freeIDs[:last]
	} else {
		q.id, t.byID = uint32(len(t.byID)), append(t.byID, nil)
	}
	if q.owner == nil {
		q.owner = newQueueOwner(q.scope.owner)
		t.owners[q.owner.id] = q.owner
		t.ownersByWeight.add(q.owner)
	}
	t.byID[q.id], t.byScope.rows[q.scope] = q, q
	t.queuesByDeadline.add(q)
	q.owner.queuesByWeight.add(q)
	for i, e := range q.entries {
		t.locations[e.key], t.totalWeight = entryLocation{q.id, uint32(i)}, t.totalWeight+e.getWeight()
		if i < q.evictableCount {
			t.addEvictableWeight(q, e.getWeight())
		}
	}
	t.reorderQueue(q)
}

func (t *idempotencyTable) addEvictableWeight(q *idempotencyQueue, weight int) {
	q.evictableWeight += weight
	q.owner.evictableWeight += weight
	t.evictableWeight += weight
}

// reorderQueue restores the heaps after a change to q, and removes q if it is empty.
func (t *idempotencyTable) reorderQueue(q *idempotencyQueue) {
	o := q.owner
	if len(q.entries) > 0 {
		t.queuesByDeadline.update(q)
		o.queuesByWeight.update(q)
	} else {
		t.queuesByDeadline.remove(q)
		o.queuesByWeight.remove(q)
		t.byID[q.id], t.freeIDs = nil, append(t.freeIDs, q.id)
		delete(t.byScope.rows, q.scope)
	}
	if o.queuesByWeight.Len() > 0 {
		t.ownersByWeight.update(o)
	} else {
		t.ownersByWeight.remove(o)
		delete(t.owners, o.id)
	}
}

func (t *idempotencyTable) removeOldest(q *idempotencyQueue) {
	t.byScope.beforeChange(q.scope)
	e := q.pop()
	delete(t.locations, e.key)
	q.removedCount, t.totalWeight = q.removedCount+1, t.totalWeight-e.getWeight()
	if q.evictableCount > 0 {
		q.evictableCount--
		t.addEvictableWeight(q, -e.getWeight())
	}
	t.reorderQueue(q)
}

// expire removes the keys older than keyLifetime, and evicts down to maxEvictableWeight. Its work is in proportion to the
// command, and exceeds the weight that the command can add, so a backlog shrinks without delaying any one write.
func (t *idempotencyTable) expire(now uint64, recordCount int) {
	maxExpirySteps := 16 + 3*recordCount
	for steps := 0; steps < maxExpirySteps && t.queuesByDeadline.Len() > 0; steps++ {
		q := t.queuesByDeadline.items[0]
		if q.getDeadline() >= now {
			break
		}
		t.byScope.beforeChange(q.scope)
		for ; q.evictableCount < len(q.entries) && q.entries[q.evictableCount].cursor+minKeyLifetime < now; q.evictableCount++ {
			t.addEvictableWeight(q, q.entries[q.evictableCount].getWeight())
		}
		if t.reorderQueue(q); q.entries[0].cursor+keyLifetime < now {
			t.removeOldest(q)
		}
	}
	for steps := 0; steps < maxExpirySteps && t.evictableWeight > maxEvictableWeight; steps++ {
		q := t.byScope.rows[generatedScope]
		if q == nil || q.evictableCount == 0 {
			q = t.ownersByWeight.items[0].queuesByWeight.items[0]
			t.lastEvictedAge = now - min(now, q.entries[0].cursor)
		}
		t.removeOldest(q)
	}
}

func (t *idempotencyTable) checkCapacity() error {
	if t.totalWeight >= maxTotalWeight {
		return problem.New(problem.Overloaded,
			"the cluster holds %d idempotency keys, which is the limit until the newest are 30 s old: slow down, or send one Idempotency-Key for each batch", maxTotalWeight)
	}
	return nil
}

// GetIdempotencyStats returns the number of idempotency keys, and the age at eviction of the last
// caller-chosen key that this process evicted, or 0.
func (s *State) GetIdempotencyStats() (keyCount int, lastEvictedAge time.Duration) {
	return len(s.idempotency.locations), time.Duration(s.idempotency.lastEvictedAge) * time.Microsecond
}

func newConflictError() *problem.Problem {
	return problem.New(problem.IdempotencyConflict, "this idempotency key was used before with another body: send the same body, or use a new key")
}

// chooseBatchKey returns the key under which a batch is deduplicated. A batch's key is scoped only by party, so
// unrelated writers can collide. If another API key has used it for other agents, it is scoped by agent as well.
func (t *idempotencyTable) chooseBatchKey(key IdempotencyKey, hash uint64, scope queueScope) IdempotencyKey {
	if scope.owner == 0 {
		return key
	}
	byAgent := NewIdempotencyKey(string(key[:]), []byte(scope.agent), "")
	if _, q := t.find(byAgent); q != nil {
		return byAgent
	}
	if e, q := t.find(key); q != nil && e.bodyHash != hash && q.scope.owner != 0 && q.scope.owner != scope.owner && q.scope.agent != scope.agent {
		return byAgent
	}
	return key
}
