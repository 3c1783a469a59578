package sse

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// maxEncryptBytes is how much is encrypted for one system call. crypto/tls by itself makes one call for each 16 KB.
const maxEncryptBytes = 256 << 10

var errCiphertextOverflow = errors.New("the client requests TLS responses and does not read them")

// conn is a client's TCP connection, below any TLS. It counts the bytes written.
type conn struct {
	net.Conn
	raw syscall.RawConn
	set *connSet
	// idleSince is the time.Duration from processStart until its last request ended, or 0 during a request.
	idleSince    atomic.Int64
	writtenBytes atomic.Uint64
	reset        resetDetector

	// writeTimeout is the time.Duration of the last write deadline, and confirmedAtDeadline the confirmed bytes when it last expired.
	writeTimeout        atomic.Int64
	confirmedAtDeadline atomic.Uint64

	// Once isBuffered is set, Write only appends to ciphertext, so that TLS never blocks on the client.
	isBuffered atomic.Bool
	mu         sync.Mutex
	ciphertext []byte
}

func (c *conn) Read(p []byte) (int, error) {
	c.reset.beginCall()
	n, err := c.Conn.Read(p)
	c.reset.endCall(err)
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if !c.isBuffered.Load() {
		return c.writeWhileProgressing(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.ciphertext) > 2*maxEncryptBytes {
		return 0, errCiphertextOverflow
	}
	c.ciphertext = append(c.ciphertext, p...)
	return len(p), nil
}

// captureCiphertext appends to dst what TLS has written on its own since the last call, and then what it writes during writeTLS.
func (c *conn) captureCiphertext(dst []byte, writeTLS func() error) ([]byte, error) {
	c.mu.Lock()
	c.ciphertext = append(dst, c.ciphertext...)
	c.mu.Unlock()
	err := writeTLS()
	c.mu.Lock()
	defer c.mu.Unlock()
	dst, c.ciphertext = c.ciphertext, nil
	return dst, err
}

func (c *conn) writeBlocking(p []byte) (int, error) {
	c.reset.beginCall()
	n, err := c.Conn.Write(p)
	c.reset.endCall(err)
	c.writtenBytes.Add(uint64(n))
	return n, err
}

// tryWrite writes what the socket accepts without blocking. The next writeBlocking reports any error.
func (c *conn) tryWrite(p []byte) (n int) {
	var err error
	c.reset.beginCall()
	c.withDescriptor(func(fd uintptr) { n, err = writeNonblocking(fd, p) })
	c.reset.endCall(err)
	c.writtenBytes.Add(uint64(n))
	return n
}

func (c *conn) Close() error {
	c.set.remove(c)
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver an early rejection to a client that is still sending.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

// getConfirmedBytes never overestimates: it reads the counter before the send queue, and a write grows the queue first.
func (c *conn) getConfirmedBytes() uint64 {
	written, queued := c.writtenBytes.Load(), ^uint64(0)
	c.withDescriptor(func(fd uintptr) { queued = getUnconfirmedBytes(fd) })
	return written - min(written, queued)
}

// withDescriptor calls f with the socket, unless that is closed.
func (c *conn) withDescriptor(f func(fd uintptr)) {
	_ = c.raw.Control(f)
}
