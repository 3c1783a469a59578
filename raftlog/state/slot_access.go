package state

import (
	"github.com/plaitlog/plait/raftlog/problem"
)

// usesSessionSlots reports whether the key is limited to the slots that sessions have created.
func (m *Metadata) usesSessionSlots(k *Key) bool {
	return k.IsSession() && !k.Admin && k.Slots == nil && m.IsLevel2()
}

// IsInNamespace reports whether k has access to the slot's namespace.
func (m *Metadata) IsInNamespace(k *Key, slot *Slot) bool {
	return slot.Session || !m.usesSessionSlots(k)
}

// getSlotGlobs returns the globs that limit the key's slot names, or nil.
func (k *Key) getSlotGlobs() []string {
	if k.Slots != nil {
		return k.Slots
	}
	return k.InheritedSlots
}

func (k *Key) allowsSlotName(name string) bool {
	return k.Admin || k.slotGlobs == nil || k.slotGlobs.Matches(name)
}

func (k *Key) checkSlotName(name string) error {
	if !k.allowsSlotName(name) {
		return problem.New(problem.Forbidden, "this key may not use a slot named %.260q: use one whose \"slots\" covers it", name)
	}
	return nil
}

// CanUseSlot reports whether the key may read, move and delete the slot.
func (m *Metadata) CanUseSlot(k *Key, slot *Slot) bool {
	isOwnParty := slot.Party.Name == k.Party.Name
	if slot.Party.All {
		isOwnParty = k.Party.All
	}
	return k.Admin || isOwnParty && k.CanConsume(slot.Publication) && m.IsInNamespace(k, slot) && k.allowsSlotName(slot.Name)
}

// FindSlot returns a slot that caller may use. A name is resolved in the caller's own party first; for an admin it also
// resolves to another party's slot, if only one party has the name.
func (s *State) FindSlot(caller *Key, ref SlotRef) (*Publication, *Slot, error) {
	p, err := s.FindPublicationToConsume(caller, ref.Publication)
	if err != nil {
		return nil, nil, err
	}
	id, isID := SlotPrefix.Parse(ref.Slot)
	if !isID {
		if id, err = s.Slots.resolveName(caller, p.ID, s.usesSessionSlots(caller), ref.Slot); err != nil {
			return nil, nil, err
		}
	}
	if slot := s.Slots.Get(id); slot != nil && slot.Publication == p.ID && s.CanUseSlot(caller, slot) {
		return p, slot, nil
	}
	return nil, nil, problem.New(problem.NotFound, "the publication %q has no slot %.260q that this key may use: create it first", p.Name, ref.Slot)
}

// FindSlotToConsume is FindSlot for a stream or an ACK. It requires the id of another party's slot, since an admin that
// shares a slot name with a tenant would otherwise consume the tenant's records.
func (s *State) FindSlotToConsume(caller *Key, ref SlotRef) (*Publication, *Slot, error) {
	p, slot, err := s.FindSlot(caller, ref)
	if _, isID := SlotPrefix.Parse(ref.Slot); isID || !caller.Admin || !s.IsLevel2() {
		return p, slot, err
	}
	isAmbiguous := problem.Is(err, problem.InvalidValue)
	if isAmbiguous || err == nil && slot.Party.Name != "" && slot.Party.Name != caller.Party.Name {
		return nil, nil, problem.New(problem.SlotIDRequired,
			"the slot named %q belongs to another party: give the slot's id to consume it, or create a slot of this name for this key", ref.Slot)
	}
	return p, slot, err
}

// FindSlotToDescribe is FindSlot for a request that changes nothing and returns no records.
func (s *State) FindSlotToDescribe(caller *Key, ref SlotRef) (*Publication, *Slot, error) {
	p, slot, err := s.FindSlot(caller, ref)
	if err != nil && caller.Monitor {
		return s.FindSlot(Root, ref)
	}
	return p, slot, err
}
