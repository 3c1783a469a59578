package replica

import (
	"cmp"
	"slices"

	"github.com/plaitlog/plait/raftlog/state"
)

// SlotSummary summarizes the slots for status and metrics. It omits those of sessions, which are often abandoned.
type SlotSummary struct {
	// Lagging has, for each publication, the slots with unread records that have the lowest positions. It is sorted by CompareByPosition.
	Lagging []RankedSlot
	// Expired has the slots that have lost the most records.
	Expired                        []RankedSlot
	ExpiredCount, ViewChangedCount int
}

// RankedSlot is a slot in a summary.
type RankedSlot struct {
	Slot        *state.Slot
	Publication *state.Publication
	LostRecords uint64
}

// CompareByPosition orders slots by their resume position.
func CompareByPosition(a, b RankedSlot) int {
	return cmp.Or(cmp.Compare(a.Slot.ResumeCursor(), b.Slot.ResumeCursor()), cmp.Compare(a.Slot.ID, b.Slot.ID))
}

func compareByLoss(a, b RankedSlot) int {
	return cmp.Or(cmp.Compare(b.LostRecords, a.LostRecords), cmp.Compare(a.Slot.ID, b.Slot.ID))
}

// InsertRanked adds item to a sorted list, of which it keeps the first limit items.
func InsertRanked[T any](list []T, item T, limit int, compare func(a, b T) int) []T {
	if len(list) == limit && compare(item, list[limit-1]) >= 0 {
		return list
	}
	i, _ := slices.BinarySearchFunc(list, item, compare)
	return slices.Insert(list[:min(len(list), limit-1)], i, item)
}

// Summarize keeps up to limit expired slots, and up to limit lagging slots of each publication.
func (q Slots) Summarize(limit int) (summary SlotSummary) {
	for publications := q.data.scanPublications(0); !publications.isDone; {
		for _, p := range publications.readStep(scanStepRows) {
			summary.addPublication(q.data, p, limit)
		}
	}
	slices.SortFunc(summary.Lagging, CompareByPosition)
	return summary
}

func (summary *SlotSummary) addPublication(d *data, p *state.Publication, limit int) {
	var lagging []RankedSlot
	losses, last := lossCounter{}, Agents{d}.GetLastCursor(p.Coverage)
	for slots := d.scanSlots(p.ID, 0); !slots.isDone; {
		step := slots.readStep(scanStepRows)
		d.mu.RLock()
		for _, slot := range step {
			if slot.Session {
				continue
			}
			if slot.ViewChanged {
				summary.ViewChangedCount++
			}
			ranked := RankedSlot{slot, p, losses.countLost(d.state, p, slot)}
			if ranked.LostRecords > 0 {
				summary.Expired, summary.ExpiredCount = InsertRanked(summary.Expired, ranked, limit, compareByLoss), summary.ExpiredCount+1
			}
			if max(slot.ResumeCursor(), d.state.Trimmed) < last {
				lagging = InsertRanked(lagging, ranked, limit, CompareByPosition)
			}
		}
		d.mu.RUnlock()
	}
	summary.Lagging = append(summary.Lagging, lagging...)
}

// TrimInputs is what a trim is planned from.
type TrimInputs struct {
	// Trimmed is the cursor through which records have already been removed.
	Trimmed uint64
	// Holds is empty for a forced trim.
	Holds state.RetentionHolds
	// Positions has the distinct slot positions within the range to remove, in no order. It is empty at level 1.
	Positions map[SlotPosition]struct{}
}

// SlotPosition is the resume position of one or more slots of a publication.
type SlotPosition struct {
	Publication *state.Publication
	Cursor      uint64
}

// GetTrimInputs describes the slots for a trim through a cursor.
func (q Slots) GetTrimInputs(through uint64, isForced bool) TrimInputs {
	defer q.data.lockForRead().RUnlock()
	s := q.data.state
	inputs := TrimInputs{Trimmed: s.Trimmed, Positions: map[SlotPosition]struct{}{}}
	if !isForced {
		inputs.Holds = s.GetRetentionHolds()
	}
	for slot := range s.Slots.IterateAfter(0) {
		if cursor := slot.ResumeCursor(); s.IsLevel2() && s.Trimmed < cursor && cursor < through {
			inputs.Positions[SlotPosition{s.Publications.Get(slot.Publication), cursor}] = struct{}{}
		}
	}
	return inputs
}
