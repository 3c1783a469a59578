//go:build unix

package disk

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// GetSpace returns the free and the total bytes of the file system that contains dir.
func GetSpace(dir string) (freeBytes, totalBytes uint64, err error) {
	var fs unix.Statfs_t
	err = unix.Statfs(dir, &fs)
	return fs.Bavail * uint64(fs.Bsize), fs.Blocks * uint64(fs.Bsize), err
}

func hasSingleLink(file os.FileInfo) bool {
	stat, ok := file.Sys().(*syscall.Stat_t)
	return ok && file.Mode().IsRegular() && stat.Nlink == 1
}
