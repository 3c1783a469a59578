package segment

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
)

// discardMarkPrefix and a cursor name an empty file, which a full disk can still create.
const discardMarkPrefix = "discarded-"

// ErrDiscarded is the result of reading a segment that has been discarded, and that this replica has yet to trim.
var ErrDiscarded = problem.New(problem.Unavailable, "this node is catching up, and has deleted records that the cluster has trimmed: try another node")

// discardMark says which segments may have no files, although the newest snapshot lists them.
type discardMark struct {
	// through is the highest Info.First among them.
	through atomic.Uint64
	// mu serializes the changes to the mark's file.
	mu sync.Mutex
}

func (m *discardMark) covers(info Info) bool { return info.First <= m.through.Load() }

func formatDiscardMarkPath(dir string, through uint64) string {
	return filepath.Join(dir, fmt.Sprint(discardMarkPrefix, through))
}

// ReadDiscardMark returns the highest Info.First of the discarded segments in dir, or 0.
func ReadDiscardMark(dir string) (through uint64) {
	entries, _ := os.ReadDir(dir) // a node that has never started has none
	for _, e := range entries {
		var cursor uint64
		if _, err := fmt.Sscanf(e.Name(), discardMarkPrefix+"%d", &cursor); err == nil {
			through = max(through, cursor)
		}
	}
	return through
}

// Discard deletes the files of every segment that begins at or before a cursor, without waiting for a snapshot that omits them.
// A committed trim must cover all of those segments. This replica applies it before it serves another read.
func (s *Store) Discard(through uint64) error {
	s.discarded.mu.Lock()
	defer s.discarded.mu.Unlock()
	if previous := s.discarded.through.Load(); through > previous {
		if err := errors.Join(os.WriteFile(formatDiscardMarkPath(s.dir, through), nil, 0o600), disk.SyncDir(s.dir)); err != nil {
			return err
		}
		s.discarded.through.Store(through)
		_ = os.Remove(formatDiscardMarkPath(s.dir, previous)) // only the highest mark counts
	}
	failpoint.Crash("install-discarding")
	s.writer.flush()
	for _, info := range slices.Concat(s.ListDropped(), s.List()) {
		if s.discarded.covers(info) {
			if err := s.Unlink(info); err != nil {
				return err
			}
		}
	}
	return nil
}

// FindLastDiscarded returns the cursor of the last record that has been discarded and not yet trimmed, or 0.
func (s *Store) FindLastDiscarded() (cursor uint64) {
	for _, info := range s.List() {
		if s.discarded.covers(info) {
			cursor = info.Last
		}
	}
	return cursor
}

// ClearDiscardMark is for a log that continues without its cluster, whose later cursors may be below the mark.
// The newest snapshot must list no discarded segment.
func (s *Store) ClearDiscardMark() error {
	return errors.Join(os.RemoveAll(formatDiscardMarkPath(s.dir, s.discarded.through.Swap(0))), disk.SyncDir(s.dir))
}
