package disk

import (
	"errors"
	"os"
	"syscall"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

// SyncData makes a file's contents and length durable, but not its timestamps.
func SyncData(f *os.File) error {
	failpoint.DelaySync()
	for {
		if err := syscall.Fdatasync(int(f.Fd())); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
