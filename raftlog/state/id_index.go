package state

import (
	"iter"

	"github.com/google/btree"
)

// idIndex is a secondary index: ids ordered by a value, such as a parent's id or a time, and then by id.
type idIndex[V ID | int64] struct{ tree *btree.BTreeG[indexEntry] }

type indexEntry struct {
	value uint64
	id    ID
}

func newIDIndex[V ID | int64]() idIndex[V] {
	return idIndex[V]{btree.NewG(treeDegree, func(a, b indexEntry) bool { return a.value < b.value || a.value == b.value && a.id < b.id })}
}

func (x idIndex[V]) add(value V, id ID) { x.tree.ReplaceOrInsert(indexEntry{uint64(value), id}) }

func (x idIndex[V]) remove(value V, id ID) (wasPresent bool) {
	_, wasPresent = x.tree.Delete(indexEntry{uint64(value), id})
	return wasPresent
}

// findFirst returns the id with the lowest value, if that value is at most limit.
func (x idIndex[V]) findFirst(limit V) (ID, bool) {
	first, ok := x.tree.Min()
	return first.id, ok && V(first.value) <= limit
}

// iterateAfter yields the ids that have this value and are greater than after.
func (x idIndex[V]) iterateAfter(value V, after ID) iter.Seq[ID] {
	return func(yield func(ID) bool) {
		x.tree.AscendGreaterOrEqual(indexEntry{uint64(value), after}, func(e indexEntry) bool {
			return e.value == uint64(value) && (e.id == after || yield(e.id))
		})
	}
}
