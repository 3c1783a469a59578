package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/record"
)

// SnapshotStore is a raft.SnapshotStore that retains only the newest snapshot. The file store verifies a snapshot's
// contents; this type also verifies its index, term and members.
type SnapshotStore struct {
	*raft.FileSnapshotStore
	dir  string
	fail func(error)
}

const (
	checksumBytes = 4
	// tempSuffix ends the name of a file or a snapshot's directory until it is complete.
	tempSuffix = ".tmp"
)

// OpenSnapshotStore opens the snapshots in dir.
func OpenSnapshotStore(dir string, fail func(error)) (*SnapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, hclog.NewNullLogger())
	if err != nil {
		return nil, err
	}
	return &SnapshotStore{files, filepath.Join(dir, "snapshots"), fail}, nil
}

func checksumMeta(index, term uint64, members raft.Configuration, membersIndex uint64) []byte {
	return le.AppendUint32(nil, record.Checksum(fmt.Appendf(nil, "%d %d %d ", index, term, membersIndex), raft.EncodeConfiguration(members)))
}

// Create starts a snapshot. No other may be in progress.
func (s *SnapshotStore) Create(v raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	// The file store leaves a directory behind after a crash or a failed write, and on Windows if it was open.
	_, others, _ := s.listDirectories()
	for _, name := range others {
		_ = os.RemoveAll(filepath.Join(s.dir, name)) // the next snapshot tries again
	}
	sink, err := s.FileSnapshotStore.Create(v, index, term, members, membersIndex, t)
	if err != nil {
		return nil, err
	}
	_, err = sink.Write(checksumMeta(index, term, members, membersIndex))
	// The file store syncs the files and the directory's own entry, but not the files' entries in that directory.
	if err = errors.Join(err, disk.SyncDir(filepath.Join(s.dir, sink.ID()+tempSuffix))); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return &SnapshotSink{sink, index, term}, nil
}

// SnapshotSink is what Create returns. Its last entry can be one that raft does not pass to the state machine.
type SnapshotSink struct {
	raft.SnapshotSink
	Index, Term uint64
}

// Open reads a snapshot for raft, and stops the node if it cannot.
func (s *SnapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, r, err := s.openVerified(id)
	if err != nil {
		// A newer snapshot may just have replaced it.
		if list, _ := s.List(); len(list) == 0 || list[0].ID == id {
			s.fail(err)
		}
	}
	return meta, r, err
}

func (s *SnapshotStore) openVerified(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	path := filepath.Join(s.dir, id)
	meta, r, err := s.FileSnapshotStore.Open(id)
	if err != nil {
		return nil, nil, classifyOpenError(path, err)
	}
	checksum := make([]byte, checksumBytes)
	_, err = io.ReadFull(r, checksum)
	stat, statErr := os.Stat(filepath.Join(path, "state.bin"))
	if err != nil || statErr != nil || stat.Size() != meta.Size || meta.ID != id || meta.Version != raft.SnapshotVersionMax ||
		!bytes.Equal(checksum, checksumMeta(meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex)) {
		_ = r.Close()
		return nil, nil, newCorruptionError(path, "does not match its header")
	}
	meta.Size -= checksumBytes
	return meta, r, nil
}

// OpenNewest opens the newest snapshot, or returns nil if there is none.
func (s *SnapshotStore) OpenNewest() (*raft.SnapshotMeta, io.ReadCloser, error) {
	newest, _, err := s.listDirectories()
	if err != nil || newest == "" {
		return nil, nil, err
	}
	return s.openVerified(newest)
}

// listDirectories orders snapshots by directory name, because the file store skips one whose header it cannot parse.
func (s *SnapshotStore) listDirectories() (newest string, others []string, err error) {
	entries, err := os.ReadDir(s.dir)
	var newestIndex, newestMs uint64
	for _, e := range entries {
		var term, index, ms uint64
		if n, _ := fmt.Sscanf(e.Name(), "%d-%d-%d", &term, &index, &ms); n < 3 {
			continue
		}
		others = append(others, e.Name())
		if !strings.HasSuffix(e.Name(), tempSuffix) && (index > newestIndex || index == newestIndex && ms > newestMs) {
			newest, newestIndex, newestMs = e.Name(), index, ms
		}
	}
	return newest, slices.DeleteFunc(others, func(name string) bool { return name == newest }), err
}
