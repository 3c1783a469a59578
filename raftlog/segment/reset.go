package segment

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/record"
)

// StagingName is the name of StagingDir within the store.
const StagingName = "staging"

// StagingDir contains the segments that a leader has sent ahead of its snapshot.
func (s *Store) StagingDir() string { return filepath.Join(s.dir, StagingName) }

// ListMissing returns the segments of a leader's manifest that must be staged before Reset can apply it. The others are
// durable locally when it returns.
func (s *Store) ListMissing(manifest []Info) ([]Info, error) {
	storedBytes := map[uint64]int64{}
	for _, info := range s.List() {
		storedBytes[info.First] = info.Bytes
	}
	var missing []Info
	for _, info := range manifest {
		if !s.discarded.covers(info) && storedBytes[info.First] < info.Bytes && getFileSize(info.Path(s.StagingDir())) < info.Bytes {
			missing = append(missing, info)
		}
	}
	return missing, s.Sync()
}

// PruneStaging deletes the staged files that a leader's manifest does not list.
func (s *Store) PruneStaging(manifest []Info) error {
	listedPaths := map[string]bool{}
	for _, info := range manifest {
		for _, path := range info.listPaths(s.StagingDir()) {
			listedPaths[path] = true
		}
	}
	return removeExcept(s.StagingDir(), listedPaths)
}

func getFileSize(path string) int64 {
	stat, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return stat.Size()
}

// Reset makes the store match the manifest of a durable snapshot: it installs staged files, and truncates what the raft
// log will replay. It can be repeated after a crash, and changes nothing if a file is missing or too short. With
// isLastActive, the last segment accepts more records.
func (s *Store) Reset(manifest []Info, isLastActive bool) error {
	for _, info := range manifest {
		if size := max(getFileSize(info.Path(s.dir)), getFileSize(info.Path(s.StagingDir()))); size < info.Bytes && !s.discarded.covers(info) {
			return fmt.Errorf("%w: %s has %d of its %d bytes", record.ErrCorrupt, info.Path(s.dir), size, info.Bytes)
		}
	}
	if err := s.Close(); err != nil {
		return err
	}
	segments := make([]*segment, len(manifest))
	s.discarded.mu.Lock()
	defer s.discarded.mu.Unlock()
	listedPaths := map[string]bool{s.StagingDir(): true, formatDiscardMarkPath(s.dir, s.discarded.through.Load()): true}
	for i, info := range manifest {
		if segments[i] = (&segment{Info: info}); s.discarded.covers(info) {
			continue
		}
		if err := installFile(s.dir, s.StagingDir(), info); err != nil {
			return err
		}
		for _, path := range info.listPaths(s.dir) {
			listedPaths[path] = true
		}
	}
	if isLastActive && len(segments) > 0 {
		last := segments[len(segments)-1]
		if last.index = newIndex(); !s.discarded.covers(last.Info) {
			var err error
			if last.index, err = buildIndex(s.dir, last.Info); err != nil {
				return err
			}
		}
		s.active = last
	}
	s.replaceSegments(segments)
	// The renames must be durable before the remaining staged files are removed.
	if err := disk.SyncDir(s.dir); err != nil {
		return err
	}
	return errors.Join(removeExcept(s.dir, listedPaths), removeExcept(s.StagingDir(), nil))
}

// installFile moves a segment into dir if it is staged, and truncates it to its listed length.
func installFile(dir, stagingDir string, info Info) error {
	path, stagedPath := info.Path(dir), info.Path(stagingDir)
	if getFileSize(stagedPath) >= info.Bytes {
		if err := os.Rename(stagedPath, path); err != nil {
			return err
		}
		failpoint.Crash("install-moving")
		_ = os.Rename(info.indexPath(stagingDir), info.indexPath(dir)) // a missing index is rebuilt
		_ = os.Rename(info.keyFilePath(stagingDir), info.keyFilePath(dir))
	}
	if getFileSize(path) == info.Bytes {
		return nil
	}
	return os.Truncate(path, info.Bytes)
}

func removeExcept(dir string, keptPaths map[string]bool) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if path := filepath.Join(dir, e.Name()); !keptPaths[path] {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
