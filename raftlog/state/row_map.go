package state

import (
	"runtime"
	"slices"
	"sync"
)

// captureStepRows is how many rows a capture copies each time that it holds the lock.
const captureStepRows = 1024

// rowMap is a map that can be copied as it was at one moment, while it changes. Its rows are pointers, and never nil.
type rowMap[K comparable, V comparable] struct {
	rows map[K]V
	// cloneRow is nil if rows are immutable.
	cloneRow func(V) V
	captures []*rowCapture[K, V]
}

type rowCapture[K comparable, V comparable] struct {
	// originals has the rows that have changed since the capture began, with nil for one that did not exist.
	originals map[K]V
	isDone    bool
}

// beforeChange must precede every change to a row, and every insertion and deletion.
func (m *rowMap[K, V]) beforeChange(key K) {
	if len(m.captures) == 0 {
		return
	}
	m.dropFinishedCaptures()
	for _, c := range m.captures {
		if _, isSaved := c.originals[key]; !isSaved {
			c.originals[key] = m.copyRow(m.rows[key])
		}
	}
}

func (m *rowMap[K, V]) dropFinishedCaptures() {
	m.captures = slices.DeleteFunc(m.captures, func(c *rowCapture[K, V]) bool { return c.isDone })
}

func (m *rowMap[K, V]) copyRow(row V) V {
	if m.cloneRow == nil || row == *new(V) {
		return row
	}
	return m.cloneRow(row)
}

// beginCapture is a change to the map. It returns a function that returns the rows as they are now, in no order.
// readLock must exclude changes.
func (m *rowMap[K, V]) beginCapture() func(readLock sync.Locker) []V {
	c, rowCount := &rowCapture[K, V]{originals: map[K]V{}}, len(m.rows)
	m.dropFinishedCaptures()
	m.captures = append(m.captures, c)
	return func(readLock sync.Locker) []V {
		keys, rows := make([]K, 0, rowCount), make([]V, 0, rowCount)
		readLock.Lock()
		// An iteration visits every row that is neither added nor removed during it, exactly once.
		visitedCount := 0
		for key, row := range m.rows {
			if _, hasChanged := c.originals[key]; !hasChanged {
				keys, rows = append(keys, key), append(rows, m.copyRow(row))
			}
			if visitedCount++; visitedCount%captureStepRows == 0 {
				readLock.Unlock()
				runtime.Gosched()
				readLock.Lock()
			}
		}
		c.isDone = true
		readLock.Unlock()
		// A row that changed after its visit is in both.
		for _, key := range keys {
			delete(c.originals, key)
		}
		for _, row := range c.originals {
			if row != *new(V) {
				rows = append(rows, row)
			}
		}
		return rows
	}
}
