package disk

import (
	"os"

	"golang.org/x/sys/windows"
)

// GetSpace returns the free and the total bytes of the volume that contains dir.
func GetSpace(dir string) (freeBytes, totalBytes uint64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &freeBytes, &totalBytes, nil)
	}
	return freeBytes, totalBytes, err
}

// hasSingleLink is always false, because Windows cannot remove an open file.
func hasSingleLink(os.FileInfo) bool { return false }
