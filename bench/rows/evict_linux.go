package rows

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// evictFromPageCache evicts the file at path from the page cache.
func evictFromPageCache(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close())
}
