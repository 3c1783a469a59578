package transport

import (
	"context"
	"net"
	"syscall"
	"time"
)

// userTimeout is how long sent data may stay unacknowledged. With TCP's back-off alone, a
// connection would stay unusable for up to two minutes after a partition has healed.
const userTimeout = 2500 * time.Millisecond

// copyTimeout replaces it for the sender of segments. Linux applies it to a full receive window
// too, and the receiver reads nothing while it syncs a segment.
const copyTimeout = 30 * time.Second

var keepAlive = net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 2}

func newSocketControl(timeout time.Duration) func(_, _ string, c syscall.RawConn) error {
	return func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { setUserTimeout(fd, timeout) })
	}
}

// DialTCP opens a connection to another node that detects a network failure within userTimeout.
func DialTCP(ctx context.Context, addr string) (net.Conn, error) {
	return dialTCP(ctx, addr, userTimeout)
}

func dialTCP(ctx context.Context, addr string, timeout time.Duration) (net.Conn, error) {
	// A lost SYN is retransmitted only after a second, so a new attempt connects sooner than a longer timeout would.
	d := net.Dialer{Timeout: 900 * time.Millisecond, KeepAliveConfig: keepAlive, Control: newSocketControl(timeout)}
	return d.DialContext(ctx, "tcp", addr)
}

func listenTCP(addr string) (net.Listener, error) {
	c := net.ListenConfig{KeepAliveConfig: keepAlive, Control: newSocketControl(userTimeout)}
	c.SetMultipathTCP(false)
	return c.Listen(context.Background(), "tcp", addr)
}
