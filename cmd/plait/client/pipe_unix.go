//go:build unix

package client

import (
	"errors"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// watchOutput returns a channel that is closed when standard output is a pipe
// or a socket and its reader has closed it. A write then fails with EPIPE
// instead of killing the process. The goroutine ends with the process.
func watchOutput() <-chan struct{} {
	if !hasMode(os.Stdout, os.ModeNamedPipe|os.ModeSocket) {
		return nil
	}
	signal.Ignore(unix.SIGPIPE)
	closed := make(chan struct{})
	go func() {
		// POLLERR and POLLHUP need no request, but macOS ignores an entry without events.
		fds := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLHUP}}
		for {
			if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			close(closed)
		}
	}()
	return closed
}
