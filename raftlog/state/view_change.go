package state

import (
	"cmp"
	"crypto/sha256"
	"math"
	"slices"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/view"
)

// This file has the rules that detect when a position no longer covers every earlier record of its view.

// GetFingerprint returns the value of "view" for v in this log.
func (m *Metadata) GetFingerprint(v *view.View) string {
	return m.getFingerprintAt(v, len(m.Recoveries))
}

func (m *Metadata) getFingerprintAt(v *view.View, recoveryCount int) string {
	return v.Fingerprint(m.ID + 2*uint64(recoveryCount))
}

// CheckView rejects a fingerprint unless it is empty or that of v. A fingerprint from before a
// recovery is accepted, but guarantees the seqs only of the records up to validThrough.
func (m *Metadata) CheckView(v *view.View, fingerprint string) (validThrough uint64, err error) {
	current := m.GetFingerprint(v)
	if fingerprint == "" || fingerprint == current {
		return math.MaxUint64, nil
	}
	for i, head := range m.Recoveries {
		if fingerprint == m.getFingerprintAt(v, i) {
			return head, nil
		}
	}
	return 0, problem.New(problem.ViewChanged,
		"the view is now %s, so a position saved under %.40q may miss records: rebuild from an earlier one", current, fingerprint)
}

// GetViewDigest returns the digest that represents the publication's agents in the slot's fingerprint.
func (s *Slot) GetViewDigest(p *Publication) [sha256.Size]byte {
	return *cmp.Or(s.ViewDigest, &p.Coverage.Digest)
}

func (s *Slot) getFingerprintedView(p *Publication) *view.View {
	return &view.View{Coverage: &view.Coverage{Digest: s.GetViewDigest(p)}, Party: s.Party, Select: s.Selection}
}

// GetSlotFingerprint returns the value of "view" for a slot.
func (m *Metadata) GetSlotFingerprint(p *Publication, slot *Slot) string {
	return m.GetFingerprint(slot.getFingerprintedView(p))
}

func (m *Metadata) checkSlotView(p *Publication, slot *Slot, fingerprint string) error {
	if slot.ViewChanged && fingerprint != "" {
		return problem.New(problem.ViewChanged,
			"the view of slot %q has gained records at or before its position: seek it back to read them, or to \"current\" to continue without them", slot.Name)
	}
	_, err := m.CheckView(slot.getFingerprintedView(p), fingerprint)
	return err
}

// applyCoverageChange updates the slots of a publication whose agents change. A slot's fingerprint changes only
// if it may have passed a record that is now in its view.
func (s *State) applyCoverageChange(old, next *Publication) {
	// The second bound drops what only a removed agent has lost.
	earliest := min(s.GetEarliest(old.Coverage, old.TrimBaseline), s.GetEarliest(next.Coverage, TrimBaseline{}))
	next.TrimBaseline = TrimBaseline{Trimmed: s.Trimmed, Earliest: earliest}
	firstGained := uint64(math.MaxUint64)
	for a := range s.ListCoveredAgents(next.Coverage) {
		if a.Seq > a.Trimmed.Seq && !old.Coverage.Covers([]byte(a.Name)) {
			firstGained = min(firstGained, max(a.First, NormalizeCursor(s.Trimmed)+1))
		}
	}
	next.LastCovered = s.getLastCovered(old)
	for _, stored := range slices.Collect(s.ListSlots(old.ID, 0)) {
		slot, digest := *stored, stored.GetViewDigest(old)
		switch {
		case !slot.noteGainedRecords(firstGained, next.LastCovered):
		case digest != next.Coverage.Digest:
			digest = next.Coverage.Digest
		default:
			// The agent was removed and added again.
			digest = sha256.Sum256(le.AppendUint64(digest[:], s.Head))
		}
		if slot.ViewDigest = nil; digest != next.Coverage.Digest {
			slot.ViewDigest = &digest
		}
		s.Slots.replace(slot)
	}
}

// getLastCovered returns the highest cursor that the publication can have delivered, also from an agent since removed.
func (s *Strands) getLastCovered(p *Publication) uint64 {
	_, last := s.CountRecords(p.Coverage)
	return max(last, p.LastCovered)
}

// noteGainedRecords receives the cursors of the oldest record that is new to the slot's view, and of the newest one that
// it has covered. It reports whether the slot or one of its streams may have passed the former.
func (s *Slot) noteGainedRecords(first, lastCovered uint64) bool {
	switch {
	case first <= s.ResumeCursor():
		s.ViewChanged = true
		return true
	case first > lastCovered:
		return false
	}
	// A history page is not recorded in the state, so any slot's consumer may be about to acknowledge past first.
	s.UnsentFrom = min(first, cmp.Or(s.UnsentFrom, first))
	return s.Holder != Holder{} || first <= s.SentThrough
}

// checkUnsent sets ViewChanged on slot, the caller's copy, if position passes a record that no stream has sent.
func (s *State) checkUnsent(slot *Slot, position uint64) {
	if slot.UnsentFrom != 0 && position >= slot.UnsentFrom {
		slot.ViewChanged, slot.UnsentFrom = true, 0
		s.sink.NotifyChanged(slot.ID)
	}
}
