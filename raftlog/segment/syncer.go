package segment

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/plaitlog/plait/raftlog/disk"
)

// syncIntervalBytes spreads the cost of a snapshot's sync over the writes before it.
const syncIntervalBytes = 2 << 20

// syncer tracks the files that have unsynced bytes, and syncs them.
type syncer struct {
	// unsyncedBytes is used only by the goroutine that calls countWrite.
	unsyncedBytes int
	background    sync.WaitGroup

	dirtyMu    sync.Mutex
	dirtyPaths map[string]bool

	// syncMu is held for the duration of a sync, and guards err.
	syncMu sync.Mutex
	// err is never cleared: the kernel reports a lost write once, and a later sync would appear to succeed.
	err error
}

func (s *syncer) markDirty(path string) {
	s.dirtyMu.Lock()
	defer s.dirtyMu.Unlock()
	s.dirtyPaths[path] = true
}

// countWrite starts a sync in the background when one is due.
func (s *syncer) countWrite(byteCount int) {
	if s.unsyncedBytes += byteCount; s.unsyncedBytes >= syncIntervalBytes && s.syncMu.TryLock() {
		s.unsyncedBytes = 0
		s.background.Go(func() {
			defer s.syncMu.Unlock()
			s.syncFilesLocked()
		})
	}
}

// syncFiles syncs every dirty file, and returns the first error of any sync so far.
func (s *syncer) syncFiles() error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	s.syncFilesLocked()
	return s.err
}

func (s *syncer) syncFilesLocked() {
	s.dirtyMu.Lock()
	paths := s.dirtyPaths
	s.dirtyPaths = map[string]bool{}
	s.dirtyMu.Unlock()
	for path := range paths {
		if err := disk.SyncFile(path); err != nil && !errors.Is(err, os.ErrNotExist) && s.err == nil {
			s.err = fmt.Errorf("sync a segment: %w", err)
		}
	}
}
