package state

import (
	"cmp"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/view"
)

// The quotas on what one key stores, together with its sessions.
const (
	MaxSessionsPerKey = 200_000
	// MaxSlotsPerKey does not apply to an admin.
	MaxSlotsPerKey = 200_000
	// MaxLargeBytesPerKey counts each selection, and each session's rights, beyond its first smallBytes.
	MaxLargeBytesPerKey = 32 << 20
	smallBytes          = 2 << 10
	// MaxSessionPatterns bounds the globs with a * before their end that a session adds to one of its parent's lists.
	// maxGlobComparisons bounds the work of checking what it adds against such globs of its parent.
	MaxSessionPatterns = 32
	maxGlobComparisons = MaxSessionPatterns * MaxGrants
)

// usage is what one key stores, or a change to that.
type usage struct{ sessionCount, slotCount, largeBytes int }

// usageTable is indexed by Key.GetOwnerID. Slots created at level 1 are under 0.
type usageTable map[ID]usage

// add takes a sign of 1 or -1.
func (t usageTable) add(owner ID, sign int, change usage) {
	u := t[owner]
	u = usage{u.sessionCount + sign*change.sessionCount, u.slotCount + sign*change.slotCount, u.largeBytes + sign*change.largeBytes}
	if t[owner] = u; u == (usage{}) {
		delete(t, owner)
	}
}

func getSlotUsage(selection *view.Spec) usage {
	return usage{slotCount: 1, largeBytes: max(0, selection.EstimateBytes()-smallBytes)}
}

func getSessionUsage(publicationCount int, globs ...[]string) usage {
	return usage{sessionCount: 1, largeBytes: max(0, view.EstimateListBytes(globs...)+24*publicationCount-smallBytes)}
}

func (k *Key) getUsage() usage {
	return getSessionUsage(len(k.Consume)+len(k.Watch), k.Write, k.Read, k.Erase, k.getSlotGlobs())
}

// GetOwnerID returns the id of the key whose quotas k uses: its own, or for a session that of its owner.
func (k *Key) GetOwnerID() ID { return cmp.Or(k.Owner, k.ID) }

// CheckQuota rejects an operation that would take the caller past a quota. Applying the operation checks that again.
func (s *State) CheckQuota(caller *Key, op Op) error {
	switch op := op.(type) {
	case *CreateSlot:
		return s.checkUsage(caller, getSlotUsage(op.Select))
	case *CreateKey:
		if !op.Session {
			return nil
		}
		return cmp.Or(s.checkUsage(caller, getSessionUsage(len(op.Consume)+len(op.Watch), op.Write, op.Read, op.Erase, op.getSlotGlobs(caller))), s.checkGlobCost(caller, op))
	}
	return nil
}

func (s *State) checkUsage(caller *Key, added usage) error {
	switch u := s.usage[caller.GetOwnerID()]; {
	case u.sessionCount+added.sessionCount > MaxSessionsPerKey:
		return problem.New(problem.LimitExceeded, "this key has reached its quota of %d sessions: delete some, or give them a shorter ttl_s", MaxSessionsPerKey)
	case !s.IsLevel2():
	case u.slotCount+added.slotCount > MaxSlotsPerKey && added.slotCount > 0 && !caller.Admin:
		return problem.New(problem.LimitExceeded, "this key and its sessions have reached their quota of %d slots: delete some", MaxSlotsPerKey)
	case u.largeBytes+added.largeBytes > MaxLargeBytesPerKey && added.largeBytes > 0:
		return problem.New(problem.LimitExceeded,
			"this key has reached its quota of %d MiB for large selections and sessions: delete some of them, or list fewer values", MaxLargeBytesPerKey>>20)
	}
	return nil
}

func (s *State) checkGlobCost(caller *Key, op *CreateKey) error {
	if caller.Admin || !s.IsLevel2() {
		return nil
	}
	for _, pair := range [][2][]string{{caller.Write, op.Write}, {caller.Read, op.Read}, {caller.Erase, op.Erase}, {caller.Slots, op.Slots}} {
		if len(pair[1]) <= MaxSessionPatterns {
			continue
		}
		granted, addedCount, patternCount := view.NewGlobs(pair[0]), 0, 0
		for _, glob := range pair[1] {
			if granted.Contains(glob) {
				continue
			}
			if addedCount++; view.IsPattern(glob) {
				patternCount++
			}
		}
		if patternCount > MaxSessionPatterns || addedCount*granted.CountPatterns() > maxGlobComparisons {
			return problem.New(problem.LimitExceeded,
				"these globs exceed the quota on matching: a session may add %d to a list of its parent, or more if they and the parent's have a * only at the end", MaxSessionPatterns)
		}
	}
	return nil
}
