package wal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/types"
)

// Summary describes a valid log together with its snapshot.
type Summary struct {
	// LastIndex and LastTerm are those of the newest entry, in the log or else in the snapshot.
	LastIndex, LastTerm uint64
	// Members is the newest configuration. Verify returns the newest that it has read even with an error.
	Members raft.Configuration

	// isStale is set if the node crashed after installing a snapshot and before emptying the log.
	isStale bool
	// hasEntryFiles is false for format 1, and if there is no log.
	hasEntryFiles bool
}

// Verify checks every entry of the log in dir, and that the log is consistent with snapshot, which may be nil. It changes no file.
func Verify(dir string, snapshot *raft.SnapshotMeta) (Summary, error) {
	if snapshot == nil {
		snapshot = &raft.SnapshotMeta{}
	}
	v := verifier{dir: dir, snapshot: snapshot, Summary: Summary{LastIndex: snapshot.Index, LastTerm: snapshot.Term, Members: snapshot.Configuration}}
	err := v.checkFiles()
	return v.Summary, err
}

type verifier struct {
	Summary
	dir          string
	snapshot     *raft.SnapshotMeta
	minLastIndex uint64
	db           *database
}

func (v *verifier) checkFiles() (err error) {
	path := filepath.Join(v.dir, boltFile)
	file, err := os.Open(filepath.Join(v.dir, watermarkFile))
	if err == nil {
		defer file.Close()
		v.minLastIndex = (&watermark{file}).load()
	}
	// See createLog.
	hasEntryDir := fileExists(filepath.Join(v.dir, entryDir)) && !fileExists(path+tempSuffix)
	if !Exists(v.dir) {
		if err == nil || hasEntryDir {
			return newCorruptionError(path, "is missing")
		}
		return nil
	}
	// Bolt trusts the offsets in a corrupt page, and then panics or reads past the end of the file.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = newCorruptionError(path, "has an invalid page")
		}
	}()
	if err := checkPages(path); err != nil {
		return err
	}
	if v.db, err = openDatabase(path, true); err != nil {
		return err
	}
	defer v.db.bolt.Close()
	// This reads the bucket of format 1's entries, which raft-boltdb requires even when it is empty.
	_, _ = v.db.bolt.FirstIndex()
	switch v.hasEntryFiles = v.db.hasFileList(); {
	case v.hasEntryFiles:
		return v.checkEntryFiles()
	case hasEntryDir:
		return newCorruptionError(path, "lacks the list of entry files")
	}
	return v.checkEntries(v.db.bolt, path)
}

func (v *verifier) checkEntryFiles() error {
	list, err := v.db.readFileList()
	if err != nil {
		return err
	}
	files := &fileSystem{dir: filepath.Join(v.dir, entryDir), isReadOnly: true}
	entries, err := openEntryLog(files, list, func(types.PersistentState) error { return nil }, minFileBytes)
	if err != nil {
		return classifyOpenError(files.dir, err)
	}
	return errors.Join(v.checkEntries(entries.wal, files.dir), entries.close())
}

// classifyOpenError reports err as corruption of path, unless it is a lack of permissions or file descriptors.
func classifyOpenError(path string, err error) error {
	if _, isSystemError := errors.AsType[*fs.PathError](err); isSystemError && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return newCorruptionError(path, "cannot be read (%v)", err)
}

func (v *verifier) checkEntries(store raft.LogStore, path string) error {
	snapshot := v.snapshot
	first, _ := store.FirstIndex()
	last, _ := store.LastIndex()
	if first > snapshot.Index+1 || max(last, snapshot.Index) < v.minLastIndex || first > last {
		return newCorruptionError(path, "has entries %d to %d, expected those after snapshot index %d up to at least %d", first, last, snapshot.Index, v.minLastIndex)
	}
	var entry raft.Log
	v.isStale = last != 0 && last < snapshot.Index
	for index := max(first, 1); index <= last; index++ {
		if err := readChecked(store, path, index, &entry); errors.Is(err, raft.ErrLogNotFound) {
			return newCorruptionError(path, "is missing entry %d", index)
		} else if err != nil {
			return err
		}
		if v.isStale = v.isStale || index == snapshot.Index && entry.Term != snapshot.Term; v.isStale || index <= snapshot.Index {
			continue
		}
		if v.LastIndex, v.LastTerm = index, entry.Term; entry.Type == raft.LogConfiguration {
			v.Members = raft.DecodeConfiguration(entry.Data)
		}
	}
	// A snapshot without members is a restored backup, which precedes every term.
	if len(snapshot.Configuration.Servers) > 0 {
		entry.Term = max(entry.Term, snapshot.Term)
	}
	term, err := decodeUint64(v.db.readValue(termKey))
	if err == nil && term < entry.Term {
		return newCorruptionError(v.db.path, "has term %d, expected at least %d", term, entry.Term)
	}
	return err
}
