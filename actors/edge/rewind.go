package edge

import "slices"

const (
	// maxUnreadBytes is how much a dead consumer's receive buffer is assumed to have held.
	maxUnreadBytes = 8 << 20
	// rewindStepBytes is the minimum distance between two entries of a rewindHistory.
	rewindStepBytes = 128 << 10
)

// rewindHistory finds the cursor to which an auto slot returns after a connection reset.
// It allocates nothing until the stream has written rewindStepBytes, and then
// holds one entry for each step of maxUnreadBytes and of the kernel's send queue.
type rewindHistory struct {
	// base is the stream's start, or a write that ended at least maxUnreadBytes before the confirmed offset.
	base writeEnd
	// entries follow base, oldest first.
	entries []writeEnd
}

// add records the end of a write, and reports whether it kept an entry for it.
func (h *rewindHistory) add(end writeEnd) bool {
	last := h.base
	if len(h.entries) > 0 {
		last = h.entries[len(h.entries)-1]
	}
	if end.offset < last.offset+rewindStepBytes {
		return false
	}
	h.entries = append(h.entries, end)
	return true
}

// advance discards the entries that a rewind from confirmedBytes or later cannot need.
// Afterwards every event in the last maxUnreadBytes before confirmedBytes follows base.cursor.
func (h *rewindHistory) advance(confirmedBytes uint64) {
	count := 0
	for ; count < len(h.entries) && h.entries[count].offset+maxUnreadBytes <= confirmedBytes; count++ {
		h.base = h.entries[count]
	}
	h.entries = slices.Delete(h.entries, 0, count)
}
