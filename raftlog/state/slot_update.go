package state

import (
	"cmp"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/view"
)

// UpdateSlot changes a slot's settings. Its result is the *Slot.
type UpdateSlot struct {
	Ref SlotRef `json:"ref"`
	// Explicit sets the ACK mode, unless KeepMode is set.
	Explicit bool `json:"explicit,omitzero"`
	KeepMode bool `json:"keep_mode,omitzero"`
	// Each of these is nil for no change. An empty Party removes the slot's.
	PublicOnly *bool   `json:"public_only,omitzero"`
	Party      *string `json:"party,omitzero"`
	AllParties *bool   `json:"all_parties,omitzero"`
}

func (*UpdateSlot) kind() Kind { return KindUpdateSlot }

func (op *UpdateSlot) apply(s *State, caller *Key) (any, error) {
	p, old, err := s.FindSlot(caller, op.Ref)
	if err != nil {
		return nil, err
	}
	slot := *old
	if slot.Party, err = op.resolveParty(caller, old.Party); err != nil {
		return nil, err
	}
	if slot.PublicOnly = old.PublicOnly && !slot.HasParty(); op.PublicOnly != nil {
		slot.PublicOnly = *op.PublicOnly
	}
	if slot.PublicOnly && slot.HasParty() {
		return nil, errPublicOnlyWithParty
	}
	if slot.Party != old.Party {
		if err := s.moveToParty(p, old, &slot); err != nil {
			return nil, err
		}
	}
	if !op.KeepMode {
		if op.Explicit != old.Explicit {
			slot.Acked, slot.Cursor = old.ResumeCursor(), old.ResumeCursor()
		}
		slot.Explicit, slot.IsModeSet = op.Explicit, true
	}
	s.sink.NotifyChanged(slot.ID)
	return s.storeUsedSlot(slot), nil
}

func (op *UpdateSlot) resolveParty(caller *Key, party view.Party) (view.Party, error) {
	if op.Party == nil && op.AllParties == nil {
		return party, nil
	}
	isNamed, isAll := op.Party != nil && *op.Party != "", op.AllParties != nil && *op.AllParties
	switch {
	case !caller.Admin:
		return party, problem.New(problem.Forbidden, "only an admin key can change a slot's party or all_parties")
	case isNamed && isAll:
		return party, problem.New(problem.InvalidValue, "party and all_parties exclude each other: give one of them")
	case isNamed:
		return view.Party{Name: *op.Party}, record.CheckLabel("party", *op.Party)
	case isAll:
		return view.Party{All: true}, nil
	}
	return view.Party{Name: *cmp.Or(op.Party, &party.Name), All: *cmp.Or(op.AllParties, &party.All)}, nil
}

// moveToParty reindexes a slot whose copy has a new party. Its name then belongs to that party, so it needs an unused
// generation.
func (s *State) moveToParty(p *Publication, old, slot *Slot) error {
	if err := s.Slots.reindexName(old, slot); err != nil {
		return err
	}
	s.generations.retire(p, old)
	slot.Generation = s.generations.getFirstUnused(p, slot.Name)
	if slot.HasParty() && !old.Party.All && !s.StopsAtAudience(old) {
		slot.noteGainedRecords(max(old.Start, s.Trimmed)+1, s.getLastCovered(p))
	}
	return nil
}
