// Package async has the few concurrency primitives that the server's background tasks share.
package async

import (
	"context"
	"io"
	"time"
)

// Signal is a level-triggered notification for one receiver. Notifications coalesce, and none is lost.
type Signal chan struct{}

// NewSignal returns a signal that is not set.
func NewSignal() Signal { return make(Signal, 1) }

// Notify sets the signal. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep waits for d, and returns false if ctx is cancelled first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// CloseOnCancel closes c when ctx is cancelled or the returned function is called.
func CloseOnCancel(ctx context.Context, c io.Closer) (closeNow func()) {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	return func() {
		stop()
		_ = c.Close()
	}
}
