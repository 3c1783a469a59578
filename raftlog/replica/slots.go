package replica

import (
	"iter"

	"github.com/plaitlog/plait/raftlog/state"
)

// Slots queries slots.
type Slots struct{ data *data }

// Get returns a slot, or nil.
func (q Slots) Get(id state.ID) *state.Slot {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.Slots.Get(id)
}

// Find is [state.State.FindSlot].
func (q Slots) Find(by *state.Key, ref state.SlotRef) (*state.Publication, *state.Slot, error) {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.FindSlot(by, ref)
}

// FindToConsume is [state.State.FindSlotToConsume].
func (q Slots) FindToConsume(by *state.Key, ref state.SlotRef) (*state.Publication, *state.Slot, error) {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.FindSlotToConsume(by, ref)
}

// FindToDescribe is [state.State.FindSlotToDescribe].
func (q Slots) FindToDescribe(by *state.Key, ref state.SlotRef) (*state.Publication, *state.Slot, error) {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.FindSlotToDescribe(by, ref)
}

// List returns the slots after an id that the key may see: those of one publication, or of all if publication is empty.
func (q Slots) List(by *state.Key, publication string, after state.ID, limit int) (Page[*state.Slot], error) {
	id, metadata, err := q.findListed(by, publication)
	if err != nil {
		return Page[*state.Slot]{}, err
	}
	return q.data.scanSlots(id, after).collectPage(limit, func(slot *state.Slot) bool { return by.Monitor || metadata.CanUseSlot(by, slot) }), nil
}

func (q Slots) findListed(by *state.Key, publication string) (state.ID, state.Metadata, error) {
	defer q.data.lockForRead().RUnlock()
	s := q.data.state
	if publication == "" {
		return 0, s.Metadata, nil
	}
	findPublication := s.FindPublicationToConsume
	if by.Monitor {
		findPublication = s.FindPublicationToDescribe
	}
	p, err := findPublication(by, publication)
	if err != nil {
		return 0, s.Metadata, err
	}
	return p.ID, s.Metadata, nil
}

// scanSlots reads the slots of a publication, or of all if that is 0.
func (d *data) scanSlots(publication, after state.ID) *scanner[state.ID, *state.Slot] {
	return &scanner[state.ID, *state.Slot]{
		data: d, after: after, getResumeKey: func(slot *state.Slot) state.ID { return slot.ID },
		iterate: func(s *state.State, after state.ID) iter.Seq[*state.Slot] {
			if publication == 0 {
				return s.Slots.IterateAfter(after)
			}
			return s.ListSlots(publication, after)
		},
	}
}

// SlotStatus is what a slot's description needs beyond its row.
type SlotStatus struct {
	Fingerprint string
	// LostRecords is 0 unless the slot is expired, and at least 1 if it is.
	LostRecords uint64
}

// GetStatuses returns the status of each slot. It is zero for a slot whose publication has been deleted.
func (q Slots) GetStatuses(slots []*state.Slot) []SlotStatus {
	statuses, losses := make([]SlotStatus, len(slots)), lossCounter{}
	for i, slot := range slots {
		q.data.mu.RLock()
		s := q.data.state
		if p := s.Publications.Get(slot.Publication); p != nil {
			statuses[i] = SlotStatus{s.GetSlotFingerprint(p, slot), losses.countLost(s, p, slot)}
		}
		q.data.mu.RUnlock()
	}
	return statuses
}

// lossCounter caches the earliest valid position of each publication.
type lossCounter map[*state.Publication]uint64

func (c lossCounter) countLost(s *state.State, p *state.Publication, slot *state.Slot) uint64 {
	if slot.ResumeCursor() >= s.Trimmed {
		return 0
	}
	earliest, ok := c[p]
	if !ok {
		earliest = s.GetEarliest(p.Coverage, p.TrimBaseline)
		c[p] = earliest
	}
	if slot.ResumeCursor() >= earliest {
		return 0
	}
	return max(1, slot.Lost)
}
