package sse

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// getUnconfirmedBytes returns the number of bytes written to a socket that the peer's TCP has not acknowledged.
func getUnconfirmedBytes(fd uintptr) uint64 {
	n, err := unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ)
	if err != nil {
		return ^uint64(0)
	}
	return uint64(n)
}

// maxUnsentBytes is what the kernel may queue for a client beyond what is in flight.
// By default that is megabytes, and a few thousand stalled clients would exhaust the memory that all TCP shares.
const maxUnsentBytes = 128 << 10

func limitUnsentBytes(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsentBytes) // the connection works without it
}

func unlimitUnsentBytes(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 0) // 0 selects the system's default
}

// writeNonblocking uses a raw system call. The Go scheduler would otherwise move the processor to another thread whenever the reader runs first.
func writeNonblocking(fd uintptr, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// isReset matches a reset with no FIN before it. After a FIN, Linux reports a reset as EPIPE.
func isReset(err error) bool { return errors.Is(err, unix.ECONNRESET) }

// isConnected is false once the socket is in the state CLOSE, which a reset causes.
func isConnected(fd uintptr) bool {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	return err != nil || info.State != unix.BPF_TCP_CLOSE
}

// takeError returns and clears the socket's pending error.
func takeError(fd uintptr) error {
	errno, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_ERROR)
	if err != nil || errno == 0 {
		return err
	}
	return unix.Errno(errno)
}
