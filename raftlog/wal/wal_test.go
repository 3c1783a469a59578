package wal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/record"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir, nil, Options{CanWriteAsync: func() bool { return false }, IsDiskLow: func() bool { return false }, OnStored: func() {}, Fail: func(err error) { t.Error(err) }})
	requireNoError(t, err)
	return s
}

// openWithVote returns a log with entries 1 to n, and a vote for "old" in term 5.
func openWithVote(t *testing.T, n uint64) (*Store, string) {
	dir := t.TempDir()
	s := openStore(t, dir)
	requireNoError(t, errors.Join(s.SetUint64([]byte("CurrentTerm"), 5), s.SetUint64([]byte("LastVoteTerm"), 5), s.Set([]byte("LastVoteCand"), []byte("old"))))
	for index := range n {
		requireNoError(t, s.StoreLog(&raft.Log{Index: index + 1, Term: 5, Data: []byte("data")}))
	}
	return s, dir
}

// wouldGrant reproduces how raft interprets the stored vote.
func wouldGrant(t *testing.T, s *Store, term uint64, candidate string) bool {
	voteTerm, err := s.GetUint64([]byte("LastVoteTerm"))
	requireNoError(t, err)
	vote, _ := s.Get([]byte("LastVoteCand"))
	return voteTerm != term || vote == nil || string(vote) == candidate
}

func TestInterruptedVoteIsNotGrantedToPreviousCandidate(t *testing.T) {
	s, dir := openWithVote(t, 1)
	requireNoError(t, errors.Join(s.SetUint64([]byte("CurrentTerm"), 6), s.SetUint64([]byte("LastVoteTerm"), 6), s.Close()))
	s = openStore(t, dir)
	defer s.Close()
	if wouldGrant(t, s, 6, "old") || !wouldGrant(t, s, 7, "old") {
		t.Fatal("expected the node to abstain in term 6, and to vote in term 7")
	}
}

// Bolt keeps the term and the vote inside its root leaf, where only the values have checksums.
func TestBitFlipDoesNotAllowSecondVote(t *testing.T) {
	s, dir := openWithVote(t, 1)
	requireNoError(t, s.Close())
	path := filepath.Join(dir, boltFile)
	f, err := os.Open(path)
	requireNoError(t, err)
	meta, pageBytes, _ := readNewestMeta(f)
	original := make([]byte, int64(meta.pageCount())*pageBytes)
	_, err = f.ReadAt(original, 0)
	requireNoError(t, errors.Join(err, f.Close()))
	watermarkData, err := os.ReadFile(filepath.Join(dir, watermarkFile))
	requireNoError(t, err)
	rootOffset := int(meta.rootPageID()) * int(pageBytes)
	for offset := rootOffset; offset < rootOffset+len(bytes.TrimRight(original[rootOffset:][:pageBytes], "\x00")); offset++ {
		corrupted := bytes.Clone(original)
		corrupted[offset] ^= 1 << (offset % 8)
		requireNoError(t, errors.Join(os.WriteFile(path, corrupted, 0o600), os.WriteFile(filepath.Join(dir, watermarkFile), watermarkData, 0o600)))
		if _, err := Verify(dir, nil); errors.Is(err, record.ErrCorrupt) {
			continue
		}
		s := openStore(t, dir)
		if term, _ := s.GetUint64([]byte("CurrentTerm")); term != 5 || wouldGrant(t, s, 5, "other") || !s.HasEntry(1, 5) {
			t.Errorf("a flip in byte %d of the root leaf was not detected, and lost the term, the vote or the entry", offset-rootOffset)
		}
		requireNoError(t, s.Close())
	}
}

func TestInterruptedBootstrapCanBeRetried(t *testing.T) {
	dir := t.TempDir()
	s := openStore(t, dir)
	requireNoError(t, errors.Join(s.SetUint64([]byte("CurrentTerm"), 1), s.Close()))
	s = openStore(t, dir)
	defer s.Close()
	if hasState, err := raft.HasExistingState(s, s, raft.NewInmemSnapshotStore()); hasState || err != nil {
		t.Fatal("raft would reject another bootstrap:", err)
	}
}

func TestInterruptedCreationIsNotCorruption(t *testing.T) {
	dir := t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(dir, boltFile+".tmp"), make([]byte, 1<<16), 0o600))
	if _, err := Verify(dir, nil); err != nil || Exists(dir) {
		t.Fatal("an incomplete temporary file counts as a log:", err)
	}
	requireNoError(t, openStore(t, dir).Close())
	if remaining, _ := filepath.Glob(filepath.Join(dir, "*.tmp")); len(remaining) > 0 || !Exists(dir) {
		t.Fatal("expected a new log and no temporary files:", remaining)
	}
}

func TestRepeatedSnapshotCompactsNoFurther(t *testing.T) {
	s, _ := openWithVote(t, 9)
	defer s.Close()
	for _, index := range []uint64{4, 9, 9} {
		s.SetSnapshotEntry(index, 5)
		first, _ := s.FirstIndex()
		requireNoError(t, s.DeleteRange(first, index))
	}
	if first, _ := s.FirstIndex(); first != 5 {
		t.Fatalf("first index=%d, expected 5", first)
	}
}

func TestFailedDeletionStopsNode(t *testing.T) {
	s, _ := openWithVote(t, 9)
	s.SetSnapshotEntry(2, 5)
	s.SetSnapshotEntry(4, 5)
	requireNoError(t, s.Close())
	failureCount := 0
	s.options.Fail = func(error) { failureCount++ }
	if compaction, conflict := s.DeleteRange(1, 4), s.DeleteRange(8, 9); compaction == nil || conflict == nil || failureCount != 2 {
		t.Fatalf("%d failures were reported, expected 2: %v, %v", failureCount, compaction, conflict)
	}
}

func createSnapshot(t *testing.T, s *SnapshotStore, index uint64) raft.SnapshotSink {
	_, addresses := raft.NewInmemTransport("")
	sink, err := s.Create(raft.SnapshotVersionMax, index, 1, raft.Configuration{}, 1, addresses)
	requireNoError(t, err)
	return sink
}

func TestDirectoriesOfFailedSnapshotsAreRemoved(t *testing.T) {
	s, err := OpenSnapshotStore(t.TempDir(), nil)
	requireNoError(t, err)
	requireNoError(t, createSnapshot(t, s, 5).Close())
	// The file store leaves the first after a failed write, and the second if it could not remove all of it.
	for _, name := range []string{"1-6-1.tmp", "1-4-1"} {
		requireNoError(t, os.Mkdir(filepath.Join(s.dir, name), 0o700))
	}
	requireNoError(t, createSnapshot(t, s, 7).Cancel())
	meta, r, err := s.OpenNewest()
	requireNoError(t, err)
	defer r.Close()
	if remaining, _ := os.ReadDir(s.dir); len(remaining) != 1 || meta.Index != 5 {
		t.Fatalf("the directory has %v, expected only the snapshot at index 5", remaining)
	}
}

func TestSystemErrorOnSnapshotReadIsNotCorruption(t *testing.T) {
	s, err := OpenSnapshotStore(t.TempDir(), nil)
	requireNoError(t, err)
	sink := createSnapshot(t, s, 5)
	requireNoError(t, sink.Close())
	path := filepath.Join(s.dir, sink.ID(), "state.bin")
	requireNoError(t, os.Remove(path))
	if _, _, err := s.OpenNewest(); !errors.Is(err, record.ErrCorrupt) {
		t.Fatalf("a missing file returned %v, expected ErrCorrupt", err)
	}
	// A directory simulates any system error, such as a lack of permissions or file descriptors.
	requireNoError(t, os.Mkdir(path, 0o700))
	if _, _, err := s.OpenNewest(); err == nil || errors.Is(err, record.ErrCorrupt) {
		t.Fatalf("a failed read returned %v, expected an error other than ErrCorrupt", err)
	}
}
