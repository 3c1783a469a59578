package transport

import (
	"crypto/tls"
	"net"
	"sync"
)

// peerConn closes without TLS's close_notify, which can block for 5 s on a frozen peer. Every channel frames its own messages.
type peerConn struct{ *tls.Conn }

func (c peerConn) Close() error { return c.NetConn().Close() }

func (c peerConn) Write(p []byte) (int, error) {
	return c.NetConn().(*corkedConn).writeThrough(c.Conn, p)
}

// corkedConn is the connection under TLS, which writes each 16 KB record separately. It coalesces the records of a
// large write into few system calls.
type corkedConn struct {
	net.Conn
	mu sync.Mutex
	// buffer is nil except during a large write.
	buffer *[]byte
}

const (
	tlsRecordBytes = 16 << 10
	maxCorkedBytes = 256 << 10
)

var corkBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, maxCorkedBytes+2*tlsRecordBytes)) }}

// writeThrough writes p to tlsConn, whose underlying connection must be c.
func (c *corkedConn) writeThrough(tlsConn net.Conn, p []byte) (n int, err error) {
	if len(p) <= tlsRecordBytes {
		return tlsConn.Write(p)
	}
	c.mu.Lock()
	c.buffer = corkBuffers.Get().(*[]byte)
	c.mu.Unlock()
	n, err = tlsConn.Write(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	if errFlush := c.flush(); err == nil {
		err = errFlush
	}
	corkBuffers.Put(c.buffer)
	c.buffer = nil
	return n, err
}

func (c *corkedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buffer == nil {
		return c.Conn.Write(p)
	}
	if *c.buffer = append(*c.buffer, p...); len(*c.buffer) < maxCorkedBytes {
		return len(p), nil
	}
	return len(p), c.flush()
}

func (c *corkedConn) flush() (err error) {
	if len(*c.buffer) > 0 {
		_, err = c.Conn.Write(*c.buffer)
	}
	*c.buffer = (*c.buffer)[:0]
	return err
}
