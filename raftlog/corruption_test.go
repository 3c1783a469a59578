package raftlog

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/snapshot"
)

func equalRecords(a, b []record.Record) bool {
	return slices.EqualFunc(a, b, func(x, y record.Record) bool { return bytes.Equal(x, y) })
}

// A flipped bit is either detected or harmless: bolt's file has free pages, and an index is only a cache.
func TestBitFlipIsDetectedOrHarmless(t *testing.T) {
	validDir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	l, stop := openSingleNode(t, Config{Dir: validDir, SnapshotBytes: 100 << 10})
	expected := writeRandomBatches(t, l, random, 6)
	replicatest.WaitUntil(t, "a snapshot", func() bool {
		stored, _ := fs.Glob(os.DirFS(validDir), "snapshots/*[0-9]")
		return len(stored) > 0
	})
	for range 40 {
		expected = append(expected, writeRecords(t, l, record.Fields{Agent: []byte("a"), Payload: []byte("1")})...)
	}
	stop()
	files, _ := fs.Glob(os.DirFS(validDir), "s*/*.seg")
	snapshotFiles, _ := fs.Glob(os.DirFS(validDir), "snapshots/*/*")
	entryFiles, _ := fs.Glob(os.DirFS(validDir), "raft/*.wal")
	files = slices.Concat(files, snapshotFiles, entryFiles, entryFiles, []string{"raft.extent", "raft.db", "raft.db"})

	detectedCount := 0
	for trial := range 120 {
		dir, name := t.TempDir(), files[trial%len(files)]
		if err := os.CopyFS(dir, os.DirFS(validDir)); err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(filepath.Join(dir, name))
		if len(data) == 0 {
			continue
		}
		offset := random.IntN(len(bytes.TrimRight(data, "\x00")))
		if strings.HasSuffix(name, ".db") && trial%2 == 0 {
			// A flip in a page header has the largest effect.
			offset = offset/4096*4096 + random.IntN(96)
		}
		data[offset] ^= 1 << random.IntN(8)
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := snapshot.Verify(dir, discardProgress); errors.Is(err, record.ErrCorrupt) {
			detectedCount++
			continue
		} else if err != nil {
			t.Fatalf("byte %d of %s: %v", offset, name, err)
		}
		l, stop := openSingleNode(t, Config{Dir: dir})
		if !equalRecords(readAll(t, l, reader.AllRecords, 0), expected) {
			t.Fatalf("a flip in byte %d of %s was not detected, and changed the records", offset, name)
		}
		stop()
	}
	if detectedCount < 30 {
		t.Fatalf("%d flips were detected, expected at least 30", detectedCount)
	}
}

func createSmallBackup(t testing.TB) (backup []byte, records []record.Record) {
	l, stop := openSingleNode(t, Config{Dir: t.TempDir()})
	defer stop()
	records = writeRecords(t, l, record.Fields{Agent: []byte("a"), Payload: []byte("1")}, record.Fields{Agent: []byte("b"), Audience: []string{"x"}, Payload: []byte("2")})
	var b bytes.Buffer
	if err := l.Snapshots.WriteBackup(func(int64) io.Writer { return &b }); err != nil {
		t.Fatal(err)
	}
	return b.Bytes(), records
}

func TestEveryBackupByteIsVerified(t *testing.T) {
	backup, records := createSmallBackup(t)
	scratchDir := t.TempDir()
	for i := range backup {
		flipped := bytes.Clone(backup)
		flipped[i] ^= 1 << (i % 8)
		for _, corrupted := range [][]byte{flipped, backup[:i]} {
			if _, err := snapshot.RestoreBackup(bytes.NewReader(corrupted), scratchDir); err == nil {
				t.Fatalf("a backup of %d bytes, corrupted at offset %d, was accepted", len(corrupted), i)
			}
		}
	}
	dir := t.TempDir()
	if _, err := snapshot.RestoreBackup(bytes.NewReader(backup), dir); err != nil {
		t.Fatal(err)
	}
	if l, _ := openSingleNode(t, Config{Dir: dir, ForceSingleMember: true}); !equalRecords(readAll(t, l, reader.AllRecords, 0), records) {
		t.Fatal("the restored records differ")
	}
}

func FuzzBackup(f *testing.F) {
	backup, _ := createSmallBackup(f)
	f.Add(backup)
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		if _, err := snapshot.RestoreBackup(bytes.NewReader(data), dir); err == nil {
			if _, err := snapshot.Verify(dir, discardProgress); err != nil {
				t.Fatalf("a backup was accepted, but its directory is invalid: %v", err)
			}
		}
	})
}
