package sse

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// resetDetector records whether a connection was reset with no FIN before it.
// The kernel reports that to one system call only, so every read and write goes through it.
type resetDetector struct {
	// calls is read-locked from before a system call until its error has been recorded.
	calls       sync.RWMutex
	wasDetected atomic.Bool
}

func (d *resetDetector) beginCall() { d.calls.RLock() }

func (d *resetDetector) endCall(err error) {
	if err != nil && isReset(err) {
		d.wasDetected.Store(true)
	}
	d.calls.RUnlock()
}

// wasReset reports whether the kernel has received such a reset, even if no read or write has returned it yet.
func (c *conn) wasReset() bool {
	connected := false
	if c.withDescriptor(func(fd uintptr) { connected = isConnected(fd) }); connected {
		return false
	}
	c.reset.beginCall()
	var pending error
	c.withDescriptor(func(fd uintptr) { pending = takeError(fd) })
	c.reset.endCall(pending)
	// No system call blocks on a disconnected socket, so this lock waits only for the scheduler.
	c.reset.calls.Lock()
	defer c.reset.calls.Unlock()
	return c.reset.wasDetected.Load()
}

type connKey struct{}

// ConnContext is the http.Server.ConnContext for a listener from Listen. It lets an HTTP/2 stream detect a reset of its connection.
func ConnContext(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, unwrapConn(c))
}
