package state

import (
	"cmp"
	"slices"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/view"
)

// CreateKey creates a key or a session. Its result is the *Key.
type CreateKey struct {
	Session     bool     `json:"session,omitzero"`
	Hash        Hash     `json:"hash"`
	Name        *string  `json:"name,omitzero"`
	Admin       bool     `json:"admin,omitzero"`
	Write       []string `json:"write,omitzero"`
	Read        []string `json:"read,omitzero"`
	Consume     []string `json:"consume,omitzero"`
	Watch       []string `json:"watch,omitempty"`
	Slots       []string `json:"slots,omitzero"`
	Erase       []string `json:"erase,omitempty"`
	Monitor     bool     `json:"monitor,omitzero"`
	AnyAudience bool     `json:"any_audience,omitzero"`
	Party       *string  `json:"party,omitzero"`
	AllParties  bool     `json:"all_parties,omitzero"`
	// RootHash identifies the root key in the environment of the proposing node, which may not have been replicated yet.
	RootHash Hash `json:"root_hash,omitzero"`
	// TTLMs is 0 for the longest lifetime that the caller can grant.
	TTLMs int64 `json:"life_ms,omitzero"`
}

func (*CreateKey) kind() Kind { return KindCreateKey }

// Check validates the fields that do not depend on the state.
func (op *CreateKey) Check() (err error) {
	if count := max(len(op.Write), len(op.Read), len(op.Consume), len(op.Watch), len(op.Slots), len(op.Erase)); count > MaxGrants {
		return problem.New(problem.LimitExceeded, "write, read, erase, consume, watch or slots has %d entries; the limit is %d", count, MaxGrants)
	}
	for _, glob := range slices.Concat(op.Write, op.Read, op.Erase) {
		if err := record.CheckAgentGlob(glob); err != nil {
			return err
		}
	}
	for _, glob := range op.Slots {
		err = cmp.Or(err, record.CheckLabel("a glob in slots", glob))
	}
	if op.Name != nil {
		err = cmp.Or(err, record.CheckLabel("name", *op.Name))
	}
	if op.Party != nil {
		err = cmp.Or(err, record.CheckLabel("party", *op.Party))
	}
	return err
}

func (op *CreateKey) apply(s *State, caller *Key) (any, error) {
	if !op.Session && !caller.Admin {
		return nil, caller.CheckAdmin()
	}
	if err := op.Check(); err != nil {
		return nil, err
	}
	if err := s.CheckQuota(caller, op); err != nil {
		return nil, err
	}
	k := &Key{
		ID: s.newID(), Hash: op.Hash, Admin: op.Admin, Write: op.Write, Read: op.Read, Erase: op.Erase, Slots: op.Slots,
		Monitor: op.Monitor, AnyAudience: op.AnyAudience, Party: view.Party{All: op.AllParties || op.Admin}, CreatedMs: s.nowMs(),
	}
	// A session expires with its parent. A key outlives a session that created it, but not that session's owner.
	owner := cmp.Or(s.Keys.Get(caller.Owner), Root)
	if !caller.IsSession() {
		owner = caller
	}
	if k.ExpiresMs = owner.ExpiresMs; op.Session {
		k.Parent, k.Owner, k.Party.Name, k.ExpiresMs = caller.ID, owner.ID, caller.Party.Name, caller.ExpiresMs
		if op.Slots == nil {
			k.InheritedSlots = op.getSlotGlobs(caller)
		}
	} else if s.IsLevel2() {
		k.MadeBy, k.Ancestor = owner.ID, caller.ID
	}
	if expiresMs := k.CreatedMs + op.TTLMs; op.TTLMs > 0 && (k.ExpiresMs == 0 || expiresMs < k.ExpiresMs) {
		k.ExpiresMs = expiresMs
	}
	if k.Parent == RootID {
		k.RootHash = cmp.Or(op.RootHash, s.RootHash)
	}
	if op.Name != nil {
		k.Name = *op.Name
	}
	if op.Party != nil {
		k.Party.Name = *op.Party
	}
	var consumeErr, watchErr error
	k.Consume, consumeErr = resolveGrants(caller, op.Consume, s.FindPublicationToConsume)
	k.Watch, watchErr = resolveGrants(caller, op.Watch, s.FindPublicationToWatch)
	switch err := cmp.Or(consumeErr, watchErr, caller.checkDelegation(k, s.usesSessionSlots(caller))); {
	case err != nil:
		return nil, err
	case s.Keys.Len() >= MaxKeys:
		return nil, newLimitError("keys and sessions", MaxKeys)
	}
	s.Keys.add(k)
	return k, nil
}

// getSlotGlobs returns the globs that limit the slot names of the session.
func (op *CreateKey) getSlotGlobs(caller *Key) []string {
	if op.Slots == nil && !caller.Admin {
		return caller.getSlotGlobs()
	}
	return op.Slots
}

// resolveGrants returns the sorted ids of the publications in refs, each of which find must allow to the granting key.
func resolveGrants(caller *Key, refs []string, find func(*Key, string) (*Publication, error)) (ids []ID, err error) {
	for _, ref := range refs {
		p, err := find(caller, ref)
		if err != nil {
			return nil, err
		}
		ids = append(ids, p.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// checkDelegation rejects a child that has a right which k lacks. usesSessionSlots refers to k.
func (k *Key) checkDelegation(child *Key, usesSessionSlots bool) error {
	exceeds := func(granted, requested []string) bool {
		if len(requested) == 0 {
			return false
		}
		globs := view.NewGlobs(granted)
		return slices.ContainsFunc(requested, func(glob string) bool { return !globs.Matches(glob) })
	}
	var right string
	switch {
	case k.Admin:
		return nil
	case child.Admin:
		right = "admin"
	case child.Party.All && !k.Party.All:
		right = "all_parties"
	case child.Party.Name != k.Party.Name && !k.Party.All:
		right = "party"
	case exceeds(k.Write, child.Write):
		right = "write"
	case exceeds(k.Read, child.Read):
		right = "read"
	case exceeds(k.Erase, child.Erase):
		right = "erase"
	case child.Monitor && !k.Monitor:
		right = "monitor"
	case child.AnyAudience && k.isConfined():
		right = "any_audience"
	case child.Slots != nil && (usesSessionSlots || k.Slots != nil && exceeds(k.Slots, child.Slots)):
		right = "slots"
	default:
		return nil
	}
	return problem.New(problem.Forbidden, "%q asks for more than this key has: a session gets at most its parent's rights", right)
}
