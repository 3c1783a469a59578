// Package disk provides durable file operations and monitors free space.
package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

// ReplaceFile atomically and durably replaces path with the output of write. Only the file's owner can read it.
func ReplaceFile(path string, write func(io.Writer) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = SyncData(f)
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// WriteFile is ReplaceFile for a byte slice.
func WriteFile(path string, data []byte) error {
	return ReplaceFile(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// SyncFile makes the contents of a file durable.
func SyncFile(path string) error { return syncPath(path, os.O_WRONLY) }

// SyncDir makes a directory's entries durable. Windows has no such call.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	return syncPath(path, os.O_RDONLY)
}

func syncPath(path string, flag int) error {
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	failpoint.DelaySync()
	return errors.Join(f.Sync(), f.Close())
}

// MakeDir durably creates a directory with mode 0700, unless it exists.
func MakeDir(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(filepath.Clean(path)))
}

// RemoveIncrementally removes a large file, if it exists, and frees its blocks in steps. Freeing them at once can stall
// every sync on the disk for tens of milliseconds.
func RemoveIncrementally(path string) error {
	const stepBytes, pause = 2 << 20, 2 * time.Millisecond
	// A file with another hard link, as in a linked copy of the directory, must keep its contents.
	stat, err := os.Lstat(path)
	if err != nil || stat.Size() <= stepBytes || !hasSingleLink(stat) {
		return os.RemoveAll(path)
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return os.RemoveAll(path)
	}
	defer f.Close()
	if err := os.Remove(path); err != nil {
		return err
	}
	for size := stat.Size() - stepBytes; size > 0 && f.Truncate(size) == nil; size -= stepBytes {
		time.Sleep(pause)
	}
	return nil
}
