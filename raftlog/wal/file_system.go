package wal

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft-wal/types"

	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/failpoint"
)

// fileSystem is raft-wal's types.VFS for one directory. Unlike the library's, it creates private files, syncs
// only their data, and deletes them in the background, because raft-wal blocks appends during a deletion.
type fileSystem struct {
	dir string
	// isReadOnly makes every change a no-op.
	isReadOnly bool
	// checkWrite receives the result of creating a file, and returns it. During a rotation raft-wal only logs a failure.
	checkWrite func(error) error
	deletions  sync.WaitGroup
}

func (f *fileSystem) ListDir(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func (f *fileSystem) Create(dir, name string, _ uint64) (types.WritableFile, error) {
	if f.isReadOnly {
		return os.Open(os.DevNull)
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err == nil {
		err = disk.SyncDir(dir)
	}
	return entryFile{file}, f.checkWrite(err)
}

func (f *fileSystem) Delete(dir, name string) error {
	if !f.isReadOnly {
		// Raft-wal deletes the unlisted files at each start, so neither a failure nor a crash leaves one behind.
		f.deletions.Go(func() { _ = disk.RemoveIncrementally(filepath.Join(dir, name)) })
	}
	return nil
}

func (f *fileSystem) OpenReader(dir, name string) (types.ReadableFile, error) {
	return os.Open(filepath.Join(dir, name))
}

func (f *fileSystem) OpenWriter(dir, name string) (types.WritableFile, error) {
	if f.isReadOnly {
		return os.Open(filepath.Join(dir, name))
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR, 0)
	return entryFile{file}, err
}

type entryFile struct{ *os.File }

func (f entryFile) Sync() error {
	if failpoint.IsDisabled(failpoint.LogSync) {
		return nil
	}
	return disk.SyncData(f.File)
}
