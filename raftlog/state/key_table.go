package state

import (
	"cmp"
	"slices"

	"github.com/plaitlog/plait/raftlog/view"
)

// KeyTable holds the keys and sessions, with their indexes. It does not contain Root.
type KeyTable struct {
	*Table[ID, *Key]
	byToken          map[Hash]ID
	byAncestor       idIndex[ID]
	byExpiry         idIndex[int64]
	sessionsByParent idIndex[ID]
	usage            usageTable
}

func newKeyTable(usage usageTable) *KeyTable {
	return &KeyTable{
		Table: newTable[ID, *Key](), byToken: map[Hash]ID{}, byAncestor: newIDIndex[ID](), byExpiry: newIDIndex[int64](),
		sessionsByParent: newIDIndex[ID](), usage: usage,
	}
}

var noAgents = view.NewCoverage([]string{})

func (k *Key) compileCoverage(globs []string) *view.Coverage {
	switch {
	case k.Admin:
		return view.AllAgents
	case len(globs) == 0:
		return noAgents
	}
	return view.NewGlobCoverage(globs)
}

// add stores a new key, and compiles its globs.
func (t *KeyTable) add(k *Key) {
	k.WriteCoverage, k.ReadCoverage = k.compileCoverage(k.Write), k.compileCoverage(k.Read)
	if globs := k.getSlotGlobs(); globs != nil {
		k.slotGlobs = view.NewGlobs(globs)
	}
	t.put(k.ID, k)
	t.byToken[k.Hash] = k.ID
	if k.IsSession() {
		t.sessionsByParent.add(k.Parent, k.ID)
		t.usage.add(k.Owner, 1, k.getUsage())
	}
	if k.Ancestor != 0 {
		t.byAncestor.add(k.Ancestor, k.ID)
	}
	if k.ExpiresMs != 0 {
		t.byExpiry.add(k.ExpiresMs, k.ID)
	}
}

// revoke removes a key and its sessions, and notifies sink of each removal. The keys that they created are
// revoked too with cascade, and are otherwise linked to its ancestor.
func (t *KeyTable) revoke(id ID, cascade bool, sink Sink) {
	revoked := t.Get(id)
	newAncestor := cmp.Or(revoked.Parent, revoked.Ancestor)
	for pending := []ID{id}; len(pending) > 0; {
		k := t.Get(pending[0])
		pending = slices.AppendSeq(pending[1:], t.sessionsByParent.iterateAfter(k.ID, 0))
		for _, child := range slices.Collect(t.byAncestor.iterateAfter(k.ID, 0)) {
			if cascade {
				pending = append(pending, child)
			} else {
				t.setAncestor(child, newAncestor)
			}
		}
		t.remove(k)
		sink.NotifyChanged(k.ID)
	}
}

func (t *KeyTable) remove(k *Key) {
	t.deleteRow(k.ID)
	delete(t.byToken, k.Hash)
	t.byExpiry.remove(k.ExpiresMs, k.ID)
	t.byAncestor.remove(k.Ancestor, k.ID)
	if t.sessionsByParent.remove(k.Parent, k.ID) {
		t.usage.add(k.Owner, -1, k.getUsage())
	}
}

func (t *KeyTable) setAncestor(id, ancestor ID) {
	k := *t.Get(id)
	t.byAncestor.remove(k.Ancestor, id)
	if k.Ancestor = ancestor; ancestor != 0 {
		t.byAncestor.add(ancestor, id)
	}
	t.put(id, &k)
}

func (t *KeyTable) revokeExpired(nowMs int64, sink Sink) {
	for id, ok := t.byExpiry.findFirst(nowMs); ok; id, ok = t.byExpiry.findFirst(nowMs) {
		t.revoke(id, false, sink)
	}
}

// revokeStaleRootSessions revokes the sessions of every root key but the one with currentHash.
func (t *KeyTable) revokeStaleRootSessions(currentHash Hash, sink Sink) {
	for _, id := range slices.Collect(t.sessionsByParent.iterateAfter(RootID, 0)) {
		if t.Get(id).RootHash != currentHash {
			t.revoke(id, false, sink)
		}
	}
}
