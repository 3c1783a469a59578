package wal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"

	"github.com/plaitlog/plait/raftlog/record"
)

func newEntry(index uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: 5, Data: bytes.Repeat([]byte{byte(index)}, size)}
}

func listEntryFiles(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, entryDir, "*.wal"))
	return paths
}

// Raft's own Barrier adds an entry that the state machine never sees, so a snapshot can end after the last applied command.
func TestCompactionPastTheLastCommandKeepsLaterEntries(t *testing.T) {
	s, _ := openWithVote(t, 3)
	defer s.Close()
	requireNoError(t, s.StoreLogs([]*raft.Log{{Index: 4, Term: 5, Type: raft.LogBarrier}, newEntry(5, 1)}))
	s.SetSnapshotEntry(2, 5)
	s.SetSnapshotEntry(4, 5)
	requireNoError(t, s.DeleteRange(1, 4))
	if first, _ := s.FirstIndex(); first != 3 || s.HasEntry(1, 5) || !s.HasEntry(5, 5) {
		t.Fatalf("expected entries 3 to 5, got first index %d", first)
	}
}

// A crash leaves any prefix of an append, perhaps with a hole, and the list of files from before it. The append may have filled its file.
func TestATornAppendLosesNoEarlierEntryAndBlocksNoLaterOne(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		s, dir := openWithVote(t, 0)
		count := rapid.Uint64Range(1, 3).Draw(rt, "count")
		for index := range count {
			requireNoError(t, s.StoreLog(newEntry(index+1, 100)))
		}
		requireNoError(t, s.Close())
		path, before := listEntryFiles(dir)[0], map[string][]byte{}
		for _, name := range []string{filepath.Join(dir, boltFile), filepath.Join(dir, watermarkFile), path} {
			before[name], _ = os.ReadFile(name)
		}
		s = openStore(t, dir)
		size := rapid.SampledFrom([]int{1, 5000, minFileBytes}).Draw(rt, "size")
		requireNoError(t, errors.Join(s.StoreLogs([]*raft.Log{newEntry(count+1, size), newEntry(count+2, size)}), s.Close()))

		data, _ := os.ReadFile(path)
		durableBytes := len(before[path])
		if rapid.Bool().Draw(rt, "isTruncated") {
			data = data[:rapid.IntRange(durableBytes, len(data)).Draw(rt, "end")]
		}
		if rapid.Bool().Draw(rt, "hasHole") {
			start := rapid.IntRange(durableBytes, len(data)).Draw(rt, "holeStart")
			clear(data[start:min(start+512, len(data))])
		}
		before[path] = data
		for _, later := range listEntryFiles(dir)[1:] {
			requireNoError(t, os.Remove(later))
		}
		for name, contents := range before {
			requireNoError(t, os.WriteFile(name, contents, 0o600))
		}

		for range 2 {
			s = openStore(t, dir)
			last, _ := s.LastIndex()
			for index := range last {
				if !s.HasEntry(index+1, 5) {
					rt.Fatalf("entry %d of %d is missing", index+1, last)
				}
			}
			if last < count {
				rt.Fatalf("last index=%d, expected at least %d", last, count)
			}
			requireNoError(t, errors.Join(s.StoreLog(newEntry(last+1, 10)), s.Close()))
			count = last + 1
		}
	})
}

func TestNoBitFlipInAnEntryFileChangesOrHidesAnEntry(t *testing.T) {
	s, dir := openWithVote(t, 2)
	requireNoError(t, s.Close())
	path := listEntryFiles(dir)[0]
	original, err := os.ReadFile(path)
	requireNoError(t, err)
	for offset := range original {
		corrupted := bytes.Clone(original)
		corrupted[offset] ^= 1 << (offset % 8)
		requireNoError(t, os.WriteFile(path, corrupted, 0o600))
		if summary, err := Verify(dir, nil); !errors.Is(err, record.ErrCorrupt) && (err != nil || summary.LastIndex != 2 || summary.LastTerm != 5) {
			t.Errorf("a flip in byte %d gave %+v, %v", offset, summary, err)
		}
	}
}
