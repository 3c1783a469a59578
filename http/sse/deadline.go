package sse

import (
	"errors"
	"os"
	"time"
)

// SetWriteDeadline also records the time left, by which Write renews the deadline.
func (c *conn) SetWriteDeadline(deadline time.Time) error {
	c.writeTimeout.Store(int64(max(0, time.Until(deadline))))
	return c.Conn.SetWriteDeadline(deadline)
}

// writeWhileProgressing is writeBlocking with a deadline that is renewed if the client has confirmed more bytes since it last expired.
// The kernel wakes a blocked write only once a third of the send buffer is free, which can take a slow client minutes.
func (c *conn) writeWhileProgressing(p []byte) (n int, err error) {
	for {
		count, err := c.writeBlocking(p[n:])
		if n += count; !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if confirmed := c.getConfirmedBytes(); confirmed <= c.confirmedAtDeadline.Swap(confirmed) {
			return n, err
		}
		_ = c.Conn.SetWriteDeadline(time.Now().Add(time.Duration(c.writeTimeout.Load()))) // on a closed connection the next write fails
	}
}
