package replica

import (
	"iter"

	"github.com/plaitlog/plait/raftlog/state"
)

// Keys queries API keys and sessions.
type Keys struct{ data *data }

// Get returns a key, or nil.
func (q Keys) Get(id state.ID) *state.Key {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.Keys.Get(id)
}

// FindByToken returns the stored key with this token hash, or nil, and the replicated hash of the root key.
func (q Keys) FindByToken(token state.Hash) (key *state.Key, rootHash state.Hash) {
	defer q.data.lockForRead().RUnlock()
	s := q.data.state
	return s.Keys.Get(s.FindKeyID(token)), s.RootHash
}

// CheckValid rejects a key that has expired or been revoked.
func (q Keys) CheckValid(key *state.Key) error {
	now := q.data.getExpiryTime(key)
	defer q.data.lockForRead().RUnlock()
	_, err := q.data.state.FindKey(key.ID, now)
	return err
}

// CheckStatusAccess is [state.State.CheckStatusAccess].
func (q Keys) CheckStatusAccess(key *state.Key) error {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.CheckStatusAccess(key)
}

// List returns the keys and sessions after an id.
func (q Keys) List(after state.ID, limit int) Page[*state.Key] {
	keys := scanner[state.ID, *state.Key]{
		data: q.data, after: after, getResumeKey: func(k *state.Key) state.ID { return k.ID },
		iterate: func(s *state.State, after state.ID) iter.Seq[*state.Key] { return s.Keys.IterateAfter(after) },
	}
	return keys.collectPage(limit, func(*state.Key) bool { return true })
}

// CheckQuota is [state.State.CheckQuota]. It passes the creation of a slot that exists, which fails for that reason.
func (q Keys) CheckQuota(by *state.Key, op state.Op) error {
	defer q.data.lockForRead().RUnlock()
	if create, ok := op.(*state.CreateSlot); ok {
		if _, _, err := q.data.state.FindSlot(by, state.SlotRef{Publication: create.Publication, Slot: create.Name}); err == nil {
			return nil
		}
	}
	return q.data.state.CheckQuota(by, op)
}

// getExpiryTime reads the clock only for a key that expires.
func (d *data) getExpiryTime(key *state.Key) uint64 {
	if key.ExpiresMs == 0 {
		return 0
	}
	return d.now()
}
