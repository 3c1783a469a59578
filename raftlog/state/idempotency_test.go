package state

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitlog/plait/raftlog/record"
)

type modelKey struct {
	scope  queueScope
	cursor uint64
	weight int
}

// expireModel is idempotencyTable.expire over a list in cursor order, with no index.
func expireModel(keys []modelKey, now uint64) []modelKey {
	keys = slices.DeleteFunc(keys, func(k modelKey) bool { return k.cursor+keyLifetime < now })
	for {
		total, byOwner, byScope := 0, map[ID]int{}, map[queueScope]int{}
		for _, k := range keys {
			if k.cursor+minKeyLifetime < now {
				total, byOwner[k.scope.owner], byScope[k.scope] = total+k.weight, byOwner[k.scope.owner]+k.weight, byScope[k.scope]+k.weight
			}
		}
		if total <= maxEvictableWeight {
			return keys
		}
		victim := slices.MinFunc(keys, func(a, b modelKey) int {
			return cmp.Or(cmp.Compare(byOwner[b.scope.owner], byOwner[a.scope.owner]), cmp.Compare(a.scope.owner, b.scope.owner),
				cmp.Compare(byScope[b.scope], byScope[a.scope]), cmp.Compare(a.cursor, b.cursor))
		}).scope
		if byScope[generatedScope] > 0 {
			victim = generatedScope
		}
		i := slices.IndexFunc(keys, func(k modelKey) bool { return k.scope == victim })
		keys = slices.Delete(keys, i, i+1)
	}
}

// Heavy entries fill the table with few keys. The table is rebuilt from its queues at random steps, as after a snapshot.
func TestEvictionMatchesReferenceModel(t *testing.T) {
	scopes := []queueScope{generatedScope, {1, "a"}, {1, "b"}, {2, "a"}, {2, "c"}, {3, "a"}}
	seqs := make([]byte, 150_000*entryBytes)
	for i := range seqs {
		seqs[i] = byte(i)
	}
	toKey := func(cursor uint64) IdempotencyKey { return NewIdempotencyKey("", nil, fmt.Sprint(cursor)) }
	rapid.Check(t, func(t *rapid.T) {
		table, now := newIdempotencyTable(0, 0), uint64(startTime)
		var model []modelKey
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			now += rapid.SampledFrom([]uint64{1, minKeyLifetime / 2, minKeyLifetime + 1, keyLifetime / 20}).Draw(t, "elapsed")
			table.expire(now, record.MaxBatchRecords)
			model = expireModel(model, now)
			k := modelKey{rapid.SampledFrom(scopes).Draw(t, "scope"), now, rapid.SampledFrom([]int{150_000, 100_000, 1}).Draw(t, "weight")}
			table.add(k.scope, idempotencyEntry{key: toKey(now), cursor: now}, seqs[:(k.weight-1)*entryBytes+3])
			model = append(model, k)
			if rapid.IntRange(0, 5).Draw(t, "restore") == 0 {
				queues := table.byScope.beginCapture()(new(sync.Mutex))
				table = newIdempotencyTable(0, 0)
				for _, q := range queues {
					table.addQueue(q.queueContents)
				}
			}
			for _, k := range model {
				e, q := table.find(toKey(k.cursor))
				if q == nil || q.scope != k.scope || e.cursor != k.cursor || e.getWeight() != k.weight || !bytes.Equal(q.getSeqs(e)[:3], seqs[:3]) {
					t.Fatalf("expected %+v, found %+v among %v", k, e, slices.Collect(maps.Keys(table.byScope.rows)))
				}
			}
			if len(table.locations) != len(model) {
				t.Fatalf("the table has %d keys, expected %d", len(table.locations), len(model))
			}
		}
	})
}
