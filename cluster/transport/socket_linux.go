package transport

import (
	"time"

	"golang.org/x/sys/unix"
)

func setUserTimeout(fd uintptr, timeout time.Duration) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds())) // keep-alives still work without it
}
