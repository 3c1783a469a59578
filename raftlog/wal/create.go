package wal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/types"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/failpoint"
)

// maxCopyBytes is how much of a format 1 log is copied in one write.
const maxCopyBytes = 4 << 20

// createLog creates the entry files and a new bolt file, and copies into them the log of format 1 if dir has one.
//
// The rename of the bolt file commits all of it. Until then its temporary name marks the entry files
// as incomplete, so it is created before them and removed after them.
func createLog(dir string, snapshotIndex uint64, fileBytes int) error {
	path, files := filepath.Join(dir, boltFile), &fileSystem{dir: filepath.Join(dir, entryDir), checkWrite: func(err error) error { return err }}
	if err := errors.Join(os.RemoveAll(files.dir), disk.SyncDir(dir)); err != nil {
		return err
	}
	if err := os.RemoveAll(path + tempSuffix); err != nil {
		return err
	}
	db, err := openDatabase(path+tempSuffix, false)
	if err != nil {
		return err
	}
	failpoint.Crash("migrate-begun")
	var entries *entryLog
	if err = disk.SyncDir(dir); err == nil {
		err = disk.MakeDir(files.dir)
	}
	if err == nil {
		entries, err = openEntryLog(files, types.PersistentState{}, db.writeFileList, fileBytes)
	}
	if err == nil {
		if Exists(dir) {
			err = copyFormat1(path, snapshotIndex, db, entries)
		}
		err = errors.Join(err, entries.close())
	}
	if err = errors.Join(err, db.bolt.Close()); err != nil {
		return fmt.Errorf("create the raft log in %s: %w", files.dir, err)
	}
	failpoint.Crash("migrate-copied")
	if err := os.Rename(db.path, path); err != nil {
		return err
	}
	failpoint.Crash("migrate-renamed")
	return disk.SyncDir(dir)
}

// copyFormat1 copies the term, and the entries from the snapshot's last on, out of a bolt file that has been verified.
func copyFormat1(path string, snapshotIndex uint64, db *database, entries *entryLog) error {
	old, err := openDatabase(path, true)
	if err != nil {
		return err
	}
	defer old.bolt.Close()
	first, _ := old.bolt.FirstIndex()
	last, _ := old.bolt.LastIndex()
	var batch []*raft.Log
	for index, batchBytes := max(first, min(snapshotIndex, last), 1), 0; index <= last; index++ {
		e := new(raft.Log)
		if err := readChecked(old.bolt, path, index, e); err != nil {
			return err
		}
		if batch, batchBytes = append(batch, e), batchBytes+len(e.Data); batchBytes >= maxCopyBytes || index == last {
			if err := entries.writeEntries(batch); err != nil {
				return err
			}
			batch, batchBytes = nil, 0
			failpoint.Crash("migrate-copying")
		}
	}
	term, err := decodeUint64(old.readValue(termKey))
	if err != nil {
		return err
	}
	return db.writeValue(termKey, le.AppendUint64(nil, term))
}
