package state

import "slices"

const (
	// maxOrigins is the number of past and present server processes whose commands are deduplicated.
	maxOrigins = 1024
	// maxWindowSeqs bounds the seqs above an origin's floor. It is minutes of commands at any realistic rate.
	maxWindowSeqs = 1 << 26
)

// originWindow records which of one process's commands have been applied.
type originWindow struct {
	// Floor is the lowest seq that may still be applied.
	Floor uint64 `json:"floor"`
	// Applied has a bit for each seq, starting with the word that contains Floor.
	Applied []uint64 `json:"done"`
	// LastUsed is the head at the origin's latest command.
	LastUsed uint64 `json:"used"`
}

// raiseFloor drops the words of the bitmap that are below floor.
func (w *originWindow) raiseFloor(floor uint64) {
	if floor > w.Floor {
		w.Applied = slices.Delete(w.Applied, 0, int(min(floor/64-w.Floor/64, uint64(len(w.Applied)))))
		w.Floor = floor
	}
}

// markApplied reports whether seq is within the window and was not marked before.
func (w *originWindow) markApplied(seq uint64) bool {
	if seq < w.Floor || seq-w.Floor > maxWindowSeqs {
		return false
	}
	word, bit := int(seq/64-w.Floor/64), uint64(1)<<(seq%64)
	if word >= len(w.Applied) {
		w.Applied = append(w.Applied, make([]uint64, word+1-len(w.Applied))...)
	}
	isNew := w.Applied[word]&bit == 0
	w.Applied[word] |= bit
	return isNew
}

// originTable deduplicates commands by origin and seq.
type originTable map[uint64]*originWindow

// admitCommand reports whether c arrives for the first time. It raises meta.Horizon if it evicts an origin.
func (t originTable) admitCommand(c Command, meta *Metadata) bool {
	if c.Seq() == 0 {
		return true
	}
	window := t[c.Origin()]
	if window == nil {
		// An earlier copy may have been applied before its origin was evicted.
		if c.observedHead() < meta.Horizon {
			return false
		}
		if len(t) >= maxOrigins {
			meta.Horizon = max(meta.Horizon, t.evictOldest(meta.Head))
		}
		window = &originWindow{}
		t[c.Origin()] = window
	}
	window.LastUsed = meta.Head
	window.raiseFloor(c.floor())
	return window.markApplied(c.Seq())
}

// evictOldest removes the least recently used origin, and returns its LastUsed.
func (t originTable) evictOldest(head uint64) uint64 {
	oldestID, lastUsed := uint64(0), head
	for id, window := range t {
		if window.LastUsed < lastUsed {
			oldestID, lastUsed = id, window.LastUsed
		}
	}
	delete(t, oldestID)
	return lastUsed
}

func (t originTable) copyWindows() map[uint64]originWindow {
	windows := make(map[uint64]originWindow, len(t))
	for id, w := range t {
		windows[id] = originWindow{w.Floor, slices.Clone(w.Applied), w.LastUsed}
	}
	return windows
}
