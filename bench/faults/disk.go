//go:build linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	diskSize  = "128M"
	pageBytes = 4096
	// EXT4_IOC_SHUTDOWN, and its flag to flush neither data nor the journal.
	shutdownRequest = 0x8004587d
	noLogFlush      = 2
)

// disk is a real ext4 file system on a loop device, mounted at dir.
type disk struct{ dir string }

func newDisk(dir string) (*disk, error) {
	d := &disk{dir}
	return d, runCommands([]string{"mkdir", dir}, []string{"mkfs.ext4", "-q", "-m0", "-b4096", d.getImagePath(), diskSize}, d.getMountCommand())
}

func (d *disk) getImagePath() string { return d.dir + ".img" }

// The options disable the implicit flushes with which ext4 would mask a missing fsync.
func (d *disk) getMountCommand() []string {
	return []string{"mount", "-o", "loop,noauto_da_alloc,commit=600", d.getImagePath(), d.dir}
}

// unmount retries on EBUSY, because a forked child holds the harness's file descriptors until it calls exec.
func (d *disk) unmount() (err error) {
	pollUntil(hangTimeout, func() bool {
		err = unix.Unmount(d.dir, 0)
		return !errors.Is(err, unix.EBUSY)
	})
	return err
}

func (d *disk) remove() error { return errors.Join(d.unmount(), os.Remove(d.getImagePath())) }

// shutDown stops the file system immediately, discarding every write that has not reached the device.
func (d *disk) shutDown() error {
	file, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("shut down ext4", unix.IoctlSetPointerInt(int(file.Fd()), shutdownRequest, noLogFlush))
}

func (d *disk) remount() error {
	if err := d.unmount(); err != nil {
		return err
	}
	return runCommands(d.getMountCommand())
}

// flushRandomPages writes back a random half of the dirty pages, as the kernel may at any time, and commits the journal.
func (d *disk) flushRandomPages(random *rand.Rand) error {
	for _, path := range listFiles(d.dir) {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		// The server's files have no data after their first hole.
		end, _ := file.Seek(0, unix.SEEK_HOLE)
		for offset := int64(0); offset < end && err == nil; offset += pageBytes {
			if random.IntN(2) == 0 {
				err = unix.SyncFileRange(int(file.Fd()), offset, pageBytes, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
			}
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	file, err := os.CreateTemp(d.dir, "journal")
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close(), os.Remove(file.Name()))
}

// freeze syncs the file system and blocks every write until unfreeze. A frozen file system
// would block its writers forever, so a shell unfreezes it even if the harness is killed.
func (d *disk) freeze() (unfreeze func() error, err error) {
	shell := exec.Command("sh", "-c", `fsfreeze -f "$0" || exit; echo; read _; fsfreeze -u "$0"`, d.dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, stdinErr := shell.StdinPipe()
	stdout, stdoutErr := shell.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr, shell.Start()); err != nil {
		return nil, err
	}
	unfreeze = func() error { return errors.Join(stdin.Close(), shell.Wait()) }
	if _, err := stdout.Read(make([]byte, 1)); err != nil {
		return nil, fmt.Errorf("freeze %s: %w", d.dir, errors.Join(err, unfreeze()))
	}
	return unfreeze, nil
}

// fill allocates all but about remainingBytes of the free space, until freeSpace is called.
func (d *disk) fill(remainingBytes int64) (freeSpace func() error, err error) {
	file, err := os.Create(filepath.Join(d.dir, "filler"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var stat unix.Statfs_t
	if err := unix.Statfs(d.dir, &stat); err != nil {
		return nil, err
	}
	if err = unix.Fallocate(int(file.Fd()), 0, 0, int64(stat.Bavail)*pageBytes-remainingBytes); errors.Is(err, unix.ENOSPC) {
		err = nil
	}
	// Unless its removal is synced, a later power loss restores the file.
	return func() error { return runCommands([]string{"rm", file.Name()}, []string{"sync", d.dir}) }, err
}

// listFiles returns the regular files under dir, omitting any that are deleted during the walk.
func listFiles(dir string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
