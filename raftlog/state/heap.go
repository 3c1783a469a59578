package state

import "container/heap"

// indexedHeap is a priority queue whose items store their own index, so that any item can be updated or removed.
// less must be a total order: the top item is then the same on every replica, whatever the order of insertion.
type indexedHeap[T any] struct {
	items    []T
	less     func(a, b T) bool
	getIndex func(T) *int
}

func (h *indexedHeap[T]) add(batchItem T)    { heap.Push(h, batchItem) }
func (h *indexedHeap[T]) update(batchItem T) { heap.Fix(h, *h.getIndex(batchItem)) }
func (h *indexedHeap[T]) remove(batchItem T) { heap.Remove(h, *h.getIndex(batchItem)) }

// The remaining methods implement heap.Interface.

func (h *indexedHeap[T]) Len() int           { return len(h.items) }
func (h *indexedHeap[T]) Less(i, j int) bool { return h.less(h.items[i], h.items[j]) }

func (h *indexedHeap[T]) Swap(i, j int) {
	h.items[i], h.items[j] = h.items[j], h.items[i]
	*h.getIndex(h.items[i]), *h.getIndex(h.items[j]) = i, j
}

func (h *indexedHeap[T]) Push(batchItem any) {
	*h.getIndex(batchItem.(T)) = len(h.items)
	h.items = append(h.items, batchItem.(T))
}

func (h *indexedHeap[T]) Pop() any {
	last := len(h.items) - 1
	batchItem := h.items[last]
	clear(h.items[last:])
	h.items = h.items[:last]
	return batchItem
}
