package wal

import (
	"bytes"
	"errors"
	"sync"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// The keys of raft's stable store.
var termKey, voteTermKey, voteKey = []byte("CurrentTerm"), []byte("LastVoteTerm"), []byte("LastVoteCand")

// stableStore is a raft.StableStore.
type stableStore struct {
	db *database
	// flushEntries waits until every appended entry is durable.
	flushEntries func()
	// checkWrite receives the result of each write, and returns it.
	checkWrite func(error) error
	// vote holds raft's values for voteTermKey and voteKey. See restoreVote for why they are not durable.
	vote sync.Map
}

// Term is the stored term.
func (s *stableStore) Term() (uint64, error) { return s.GetUint64(termKey) }

// SetTerm stores a term. Raft must not be running.
func (s *stableStore) SetTerm(term uint64) error { return s.SetUint64(termKey, term) }

// restoreVote makes this node abstain for the rest of the stored term. Raft stores a term before it votes in it,
// so the node cannot vote twice in one term, and the vote itself needs no write. That saves four syncs for each vote.
func (s *stableStore) restoreVote(lastIndex uint64) error {
	term, err := s.Term()
	if err != nil || term == 0 {
		return err
	}
	// Raft bootstraps a cluster in two writes, and rejects a retry after the first. No election has term 1.
	if term == 1 && lastIndex == 0 {
		return s.SetTerm(0)
	}
	return errors.Join(s.Set(voteKey, []byte("nobody")), s.SetUint64(voteTermKey, term))
}

func isVoteKey(key []byte) bool { return bytes.Equal(key, voteKey) || bytes.Equal(key, voteTermKey) }

// Set stores raft's term or vote. The entries that this node appended as leader are made durable first,
// since in a later term it acknowledges them as a follower.
func (s *stableStore) Set(key, value []byte) error {
	s.flushEntries()
	if isVoteKey(key) {
		s.vote.Store(string(key), bytes.Clone(value))
		return nil
	}
	// Raft sets an unchanged term at each start, and whenever a candidate receives a request from its leader.
	if stored, err := s.Get(key); err == nil && bytes.Equal(stored, value) {
		return nil
	}
	return s.checkWrite(s.db.writeValue(key, value))
}

// Get returns the value that Set stored, or raftboltdb.ErrKeyNotFound.
func (s *stableStore) Get(key []byte) ([]byte, error) {
	if !isVoteKey(key) {
		return s.db.readValue(key)
	}
	if value, ok := s.vote.Load(string(key)); ok {
		return value.([]byte), nil
	}
	return nil, raftboltdb.ErrKeyNotFound
}

// SetUint64 is Set for a number.
func (s *stableStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, le.AppendUint64(nil, value))
}

// GetUint64 is Get for a number. It returns 0 for a missing key.
func (s *stableStore) GetUint64(key []byte) (uint64, error) { return decodeUint64(s.Get(key)) }
