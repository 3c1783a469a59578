package replica

import (
	"iter"
	"time"

	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// scanStepRows is how many rows a scan copies each time that it holds the lock.
	scanStepRows = 512
	// A list that has skipped longScanRows rows gets half of one core, which it shares with every other such list.
	longScanRows = 8 * scanStepRows
)

// scanner reads a table in key order, a step at a time. It is not a snapshot: each step sees the rows of its moment.
type scanner[K, T any] struct {
	data *data
	// iterate is called with the lock held. Its rows must stay valid without the lock.
	iterate func(s *state.State, after K) iter.Seq[T]
	// getResumeKey returns the key after which the scan continues from a row.
	getResumeKey func(T) K
	after        K
	rows         []T
	isDone       bool
}

// readStep returns the next rows, which are valid until the next call.
func (s *scanner[K, T]) readStep(rowCount int) []T {
	s.rows, s.isDone = s.rows[:0], true
	s.data.mu.RLock()
	for row := range s.iterate(s.data.state, s.after) {
		if s.rows = append(s.rows, row); len(s.rows) == rowCount {
			s.isDone = false
			break
		}
	}
	if s.data.mu.RUnlock(); !s.isDone {
		s.after = s.getResumeKey(s.rows[rowCount-1])
	}
	return s.rows
}

// Page is one page of a list.
type Page[T any] struct {
	Items   []T
	HasMore bool
}

// collectPage calls include without the lock, so the cost of matching delays no write.
func (s *scanner[K, T]) collectPage(limit int, include func(T) bool) (page Page[T]) {
	skippedCount := 0
	runStep := func() {
		for _, row := range s.readStep(min(scanStepRows, limit+1-len(page.Items)+skippedCount)) {
			if !include(row) {
				skippedCount++
			} else if page.HasMore = len(page.Items) == limit; page.HasMore {
				return
			} else {
				page.Items = append(page.Items, row)
			}
		}
	}
	for !s.isDone && !page.HasMore {
		if skippedCount < longScanRows {
			runStep()
			continue
		}
		s.data.longScans.Lock()
		start := time.Now()
		for runStep(); !s.isDone && !page.HasMore && time.Since(start) < time.Millisecond; {
			runStep()
		}
		time.Sleep(time.Since(start))
		s.data.longScans.Unlock()
	}
	return page
}

func mapPage[T, U any](page Page[T], convert func(T) U) Page[U] {
	items := make([]U, len(page.Items))
	for i, item := range page.Items {
		items[i] = convert(item)
	}
	return Page[U]{items, page.HasMore}
}
