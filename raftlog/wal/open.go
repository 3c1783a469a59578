package wal

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/types"

	"github.com/plaitlog/plait/raftlog/disk"
)

const (
	boltFile      = "raft.db"
	entryDir      = "raft"
	watermarkFile = "raft.extent"

	// These bound Options.FileBytes.
	minFileBytes, maxFileBytes = 32 << 10, 16 << 20
)

// Exists reports whether dir has a log.
func Exists(dir string) bool { return fileExists(filepath.Join(dir, boltFile)) }

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Open verifies and opens the log in dir. It creates a missing one, and migrates one of format 1. snapshot is the newest snapshot, or nil.
func Open(dir string, snapshot *raft.SnapshotMeta, options Options) (*Store, error) {
	if snapshot == nil {
		snapshot = &raft.SnapshotMeta{}
	}
	options.FileBytes = min(max(options.FileBytes, minFileBytes), maxFileBytes)
	summary, err := Verify(dir, snapshot)
	if err == nil && !summary.hasEntryFiles {
		err = createLog(dir, snapshot.Index, options.FileBytes)
	}
	if err != nil {
		return nil, err
	}
	s := &Store{options: options, dir: dir}
	s.writeDone = sync.NewCond(&s.mu)
	if err := s.openFiles(); err != nil {
		return nil, err
	}
	if s.SetSnapshotEntry(snapshot.Index, snapshot.Term); summary.isStale {
		err = s.truncateFrom(0)
	}
	lastIndex, lastErr := s.LastIndex()
	if err = errors.Join(err, lastErr, s.db.bolt.Sync(), s.restoreVote(lastIndex), disk.SyncDir(dir)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) openFiles() error {
	db, err := openDatabase(filepath.Join(s.dir, boltFile), false)
	if err != nil {
		return err
	}
	s.stableStore = stableStore{db: db, flushEntries: s.flush, checkWrite: s.failOnError}
	files := &fileSystem{dir: filepath.Join(s.dir, entryDir), checkWrite: s.failOnError}
	saveList := func(list types.PersistentState) error { return s.failOnError(db.writeFileList(list)) }
	stored, err := db.readFileList()
	var list types.PersistentState
	if err == nil {
		list, err = repairTailFile(files, stored)
	}
	if err == nil && list.NextSegmentID != stored.NextSegmentID {
		err = saveList(list)
	}
	if err == nil {
		s.watermark.file, err = os.OpenFile(filepath.Join(s.dir, watermarkFile), os.O_RDWR|os.O_CREATE, 0o600)
	}
	if err == nil {
		s.entries, err = openEntryLog(files, list, saveList, s.options.FileBytes)
	}
	if err != nil {
		return errors.Join(err, db.bolt.Close())
	}
	return nil
}
