package client

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// waitUntilDrained blocks until standard output, if it is a pipe, has no unread
// bytes. It returns EPIPE if readerClosed is closed before that.
func waitUntilDrained(readerClosed <-chan struct{}) error {
	if !hasMode(os.Stdout, os.ModeNamedPipe) {
		return nil
	}
	// Linux has no event for an empty pipe.
	for delay, closed := 20*time.Microsecond, false; ; delay = min(2*delay, 50*time.Millisecond) {
		unreadBytes, err := unix.IoctlGetUint32(unix.Stdout, unix.TIOCINQ)
		if err != nil || unreadBytes == 0 {
			return err
		}
		if closed {
			return unix.EPIPE
		}
		select {
		case <-readerClosed:
			closed = true
		case <-time.After(delay):
		}
	}
}
