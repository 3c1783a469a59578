package quota

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/plaitlog/plait/raftlog/state"
)

// keyedSemaphore has a semaphore for each key that holds or awaits a part of one.
type keyedSemaphore struct {
	capacity int64
	// maxUsers bounds the holders and waiters of one key.
	maxUsers int

	mu    sync.Mutex
	byKey map[state.ID]*keySemaphore
}

type keySemaphore struct {
	*semaphore.Weighted
	userCount int
}

func newKeyedSemaphore(capacity int64, maxUsers int) *keyedSemaphore {
	return &keyedSemaphore{capacity: capacity, maxUsers: maxUsers, byKey: map[state.ID]*keySemaphore{}}
}

// addUsers returns the key's semaphore, and its new number of users.
func (s *keyedSemaphore) addUsers(key *state.Key, delta int) (*semaphore.Weighted, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.byKey[key.GetOwnerID()]
	if k == nil {
		k = &keySemaphore{Weighted: semaphore.NewWeighted(s.capacity)}
		s.byKey[key.GetOwnerID()] = k
	}
	if k.userCount += delta; k.userCount == 0 {
		delete(s.byKey, key.GetOwnerID())
	}
	return k.Weighted, k.userCount
}

// acquire returns false if the key has maxUsers already, or ctx ends first.
func (s *keyedSemaphore) acquire(ctx context.Context, key *state.Key, weight int64) bool {
	if weighted, userCount := s.addUsers(key, 1); userCount <= s.maxUsers && weighted.Acquire(ctx, weight) == nil {
		return true
	}
	s.addUsers(key, -1)
	return false
}

func (s *keyedSemaphore) release(key *state.Key, weight int64) {
	weighted, _ := s.addUsers(key, -1)
	weighted.Release(weight)
}
