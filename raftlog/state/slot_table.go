package state

import (
	"cmp"
	"iter"

	"github.com/google/btree"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/view"
)

// SlotTable holds the slots, with their indexes.
type SlotTable struct {
	*Table[ID, *Slot]
	byName        *btree.BTreeG[slotName]
	byPublication idIndex[ID]
	// byLastUse contains only the slots that sessions have created.
	byLastUse idIndex[int64]
	usage     usageTable
}

func newSlotTable(usage usageTable) *SlotTable {
	return &SlotTable{newTable[ID, *Slot](), btree.NewG(treeDegree, slotName.less), newIDIndex[ID](), newIDIndex[int64](), usage}
}

// add stores a new slot, and sets its Selection.
func (t *SlotTable) add(slot *Slot) (err error) {
	if slot.Selection, err = slot.Select.Compile(); err != nil {
		return err
	}
	if err := t.checkNameFree(slot); err != nil {
		return err
	}
	t.byName.ReplaceOrInsert(slot.getName())
	t.byPublication.add(slot.Publication, slot.ID)
	if slot.Session {
		t.byLastUse.add(slot.UsedMs, slot.ID)
	}
	t.put(slot.ID, slot)
	t.usage.add(slot.Owner, 1, getSlotUsage(slot.Select))
	return nil
}

func (t *SlotTable) remove(slot *Slot) {
	t.byName.Delete(slot.getName())
	t.byPublication.remove(slot.Publication, slot.ID)
	t.byLastUse.remove(slot.UsedMs, slot.ID)
	t.deleteRow(slot.ID)
	t.usage.add(slot.Owner, -1, getSlotUsage(slot.Select))
}

// replace stores a modified copy of a slot. It updates no index: see reindexName and markUsed.
func (t *SlotTable) replace(slot Slot) *Slot {
	t.beforeChange(slot.ID)
	t.rows[slot.ID] = &slot
	return &slot
}

// reindexName updates the name index for slot, the caller's copy of old with another party.
func (t *SlotTable) reindexName(old, slot *Slot) error {
	if err := t.checkNameFree(slot); err != nil {
		return err
	}
	t.byName.Delete(old.getName())
	t.byName.ReplaceOrInsert(slot.getName())
	return nil
}

// markUsed updates UsedMs of slot, which is the caller's copy. now is in microseconds.
func (t *SlotTable) markUsed(slot *Slot, now uint64) {
	if slot.NeedsKeepAlive(now) {
		t.byLastUse.remove(slot.UsedMs, slot.ID)
		slot.UsedMs = int64(now / 1000)
		t.byLastUse.add(slot.UsedMs, slot.ID)
	}
}

// findExpired returns a session's slot that has been unused for its lifetime, or nil.
func (t *SlotTable) findExpired(nowMs int64) *Slot {
	if id, ok := t.byLastUse.findFirst(nowMs - sessionSlotLifetimeMs - usedResolutionMs); ok {
		return t.Get(id)
	}
	return nil
}

func (t *SlotTable) checkNameFree(slot *Slot) error {
	if other, isTaken := t.byName.Get(slot.getName()); isTaken {
		return newNameTakenError("slot", slot.Name, SlotPrefix.Format(other.id))
	}
	return nil
}

// resolveName returns the id of the slot that name denotes for caller, or 0. isSession selects the namespace.
func (t *SlotTable) resolveName(caller *Key, publication ID, isSession bool, name string) (ID, error) {
	if err := caller.checkSlotName(name); err != nil {
		return 0, err
	}
	for _, party := range []view.Party{caller.Party, {Name: caller.Party.Name}} {
		if match, ok := t.byName.Get(newSlotName(publication, isSession, name, party)); ok && (!caller.Admin || party.All) {
			return match.id, nil
		}
	}
	var ids []ID
	if caller.Admin {
		t.byName.AscendGreaterOrEqual(slotName{publication: publication, name: name}, func(n slotName) bool {
			if n.publication == publication && n.name == name && !n.isSession {
				ids = append(ids, n.id)
				return len(ids) < 2
			}
			return false
		})
	}
	switch len(ids) {
	case 0:
		return 0, nil
	case 1:
		return ids[0], nil
	}
	return 0, problem.New(problem.InvalidValue, "several parties have a slot named %q: give its id", name)
}

func (t *SlotTable) iteratePublication(publication, after ID) iter.Seq[*Slot] {
	return func(yield func(*Slot) bool) {
		for id := range t.byPublication.iterateAfter(publication, after) {
			if !yield(t.Get(id)) {
				return
			}
		}
	}
}

// slotName is an entry of the name index. All fields but id form its key.
type slotName struct {
	publication ID
	isSession   bool
	name, party string
	id          ID
}

func (a slotName) less(b slotName) bool {
	if a.isSession != b.isSession {
		return b.isSession
	}
	return cmp.Or(cmp.Compare(a.publication, b.publication), cmp.Compare(a.name, b.name), cmp.Compare(a.party, b.party)) < 0
}

func newSlotName(publication ID, isSession bool, name string, party view.Party) slotName {
	if party.All {
		return slotName{publication: publication, isSession: isSession, name: name}
	}
	return slotName{publication: publication, isSession: isSession, name: name, party: "=" + party.Name}
}

func (s *Slot) getName() slotName {
	name := newSlotName(s.Publication, s.Session, s.Name, s.Party)
	name.id = s.ID
	return name
}
