package state

import (
	"cmp"
	"iter"

	"github.com/google/btree"
)

const treeDegree = 32

// Table is a map that can also be iterated in key order.
type Table[K cmp.Ordered, V comparable] struct {
	rowMap[K, V]
	order *btree.BTreeG[K]
}

func newTable[K cmp.Ordered, V comparable]() *Table[K, V] {
	return &Table[K, V]{rowMap[K, V]{rows: map[K]V{}}, btree.NewG(treeDegree, cmp.Less[K])}
}

// Get returns the row, or the zero value.
func (t *Table[K, V]) Get(key K) V { return t.rows[key] }

// Len is the number of rows.
func (t *Table[K, V]) Len() int { return len(t.rows) }

// IterateAfter yields the rows whose key is greater than after, in order. No row has the zero key.
func (t *Table[K, V]) IterateAfter(after K) iter.Seq[V] {
	return func(yield func(V) bool) {
		t.order.AscendGreaterOrEqual(after, func(key K) bool { return key == after || yield(t.rows[key]) })
	}
}

func (t *Table[K, V]) put(key K, row V) {
	t.beforeChange(key)
	oldLen := len(t.rows)
	if t.rows[key] = row; len(t.rows) > oldLen {
		t.order.ReplaceOrInsert(key)
	}
}

func (t *Table[K, V]) deleteRow(key K) {
	t.beforeChange(key)
	delete(t.rows, key)
	t.order.Delete(key)
}
