package wal

import (
	"bytes"
	"errors"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftwal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/plaitlog/plait/raftlog/record"
)

// entryLog is raft-wal, with a checksum on every entry. An append is one write and one sync.
type entryLog struct {
	files *fileSystem
	wal   *raftwal.WAL
	// deleteMu keeps reads out of a deletion, during which raft-wal can close a file that a read has just selected.
	deleteMu sync.RWMutex
}

// openEntryLog opens the files in list. It calls saveList when that changes.
func openEntryLog(files *fileSystem, list types.PersistentState, saveList func(types.PersistentState) error, fileBytes int) (*entryLog, error) {
	w, err := raftwal.Open(files.dir, raftwal.WithSegmentFiler(segment.NewFiler(files.dir, files)), raftwal.WithSegmentSize(fileBytes),
		raftwal.WithMetaStore(metaStore{list: list, save: saveList}), raftwal.WithLogger(hclog.NewNullLogger()))
	return &entryLog{files: files, wal: w}, err
}

// metaStore is the part of types.MetaStore that raft-wal uses as a log store.
type metaStore struct {
	types.MetaStore
	list types.PersistentState
	save func(types.PersistentState) error
}

func (m metaStore) Load(string) (types.PersistentState, error)   { return m.list, nil }
func (m metaStore) CommitState(list types.PersistentState) error { return m.save(list) }
func (metaStore) Close() error                                   { return nil }

func checksumEntry(e *raft.Log) []byte {
	header := append(le.AppendUint64(le.AppendUint64(make([]byte, 0, 17), e.Index), e.Term), byte(e.Type))
	return le.AppendUint32(header[:0], record.Checksum(header, e.Data))
}

// readChecked reads an entry from store, whose files are at path, and verifies its checksum.
func readChecked(store raft.LogStore, path string, index uint64, out *raft.Log) (err error) {
	// Raft-wal's decoder trusts the lengths in an entry.
	defer func() {
		if recover() != nil {
			err = newCorruptionError(path, "has an invalid length in entry %d", index)
		}
	}()
	*out = raft.Log{}
	if err = store.GetLog(index, out); errors.Is(err, raft.ErrLogNotFound) {
		return raft.ErrLogNotFound
	}
	if err != nil || out.Index != index || !bytes.Equal(out.Extensions, checksumEntry(out)) {
		return newCorruptionError(path, "has a checksum mismatch in entry %d", index)
	}
	out.Extensions = nil
	return nil
}

func (l *entryLog) readEntry(index uint64, out *raft.Log) error {
	l.deleteMu.RLock()
	defer l.deleteMu.RUnlock()
	// Raft-wal goes on serving the deleted entries of its last file.
	if first, _ := l.wal.FirstIndex(); index < first {
		return raft.ErrLogNotFound
	}
	return readChecked(l.wal, l.files.dir, index, out)
}

// writeEntries stores each entry's checksum in Extensions, which raft does not interpret.
func (l *entryLog) writeEntries(entries []*raft.Log) error {
	copies := make([]*raft.Log, len(entries))
	for i, e := range entries {
		copies[i] = &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: checksumEntry(e)}
	}
	return l.wal.StoreLogs(copies)
}

// deleteRange removes a prefix or a suffix.
func (l *entryLog) deleteRange(first, last uint64) error {
	l.deleteMu.Lock()
	defer l.deleteMu.Unlock()
	lastIndex, err := l.wal.LastIndex()
	if err != nil || lastIndex == 0 {
		return err
	}
	return l.wal.DeleteRange(first, min(last, lastIndex))
}

func (l *entryLog) close() error {
	defer l.files.deletions.Wait()
	return l.wal.Close()
}
