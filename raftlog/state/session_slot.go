package state

import (
	"math"
	"time"
)

// A slot that a session created is deleted after sessionSlotLifetimeMs without use.
const (
	sessionSlotLifetimeMs = int64(7 * 24 * time.Hour / time.Millisecond)
	// usedResolutionMs is the precision of Slot.UsedMs. It keeps most commands from updating the expiry index.
	usedResolutionMs = int64(time.Hour / time.Millisecond)
)

// NeedsKeepAlive reports whether a stream that holds the slot should send NewKeepAlive at now, in microseconds.
func (s *Slot) NeedsKeepAlive(now uint64) bool {
	return s.Session && int64(now/1000)-s.UsedMs >= usedResolutionMs
}

// NewKeepAlive returns a command that counts as a use of the slot, and moves no cursor.
func NewKeepAlive(slot ID, generation uint64) Command {
	return NewProgress(slot, generation, math.MaxUint64)
}

func (s *State) expireSessionSlots() {
	for slot := s.Slots.findExpired(s.nowMs()); slot != nil; slot = s.Slots.findExpired(s.nowMs()) {
		s.removeSlot(slot)
	}
}
