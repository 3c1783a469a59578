// Package wire provides the benchmark's clients for TCP, HTTP and server-sent events.
//
// The load generator shares its cores with the servers, so this package does not allocate per
// record or parse JSON. It is not intended for applications.
package wire

import (
	"context"
	"io"
	"net"
	"sync"
)

const (
	smallBufferBytes = 2 << 10
	largeBufferBytes = 256 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeBufferBytes]byte) }}

// Dial opens a TCP connection that closes when the context ends.
func Dial(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}

// ReadLoop reads until r or consume fails. consume returns the number of bytes that it
// consumed; the next call receives the remainder followed by new data.
//
// An idle reader holds only a small buffer, and acquires a large one from a pool while reads
// fill it. Thousands of readers therefore use little memory, and active readers share a few
// buffers that stay in the CPU cache.
func ReadLoop(r io.Reader, consume func(data []byte) (consumed int, err error)) error {
	small := make([]byte, smallBufferBytes)
	var pooled *[largeBufferBytes]byte
	buf, bufferedBytes := small, 0
	chunked, _ := r.(*chunkedBody)
	for {
		n, readErr := r.Read(buf[bufferedBytes:])
		consumed, err := consume(buf[:bufferedBytes+n])
		if err != nil {
			return err
		}
		if readErr != nil {
			return readErr
		}
		rest, filled := buf[consumed:bufferedBytes+n], bufferedBytes+n == len(buf) || chunked != nil && chunked.filled
		switch {
		case !filled && len(rest) <= smallBufferBytes/2:
			buf = small
		case len(buf) == smallBufferBytes:
			pooled = largeBuffers.Get().(*[largeBufferBytes]byte)
			buf = pooled[:]
		case len(rest) == len(buf):
			buf = make([]byte, 2*len(buf))
		}
		bufferedBytes = copy(buf, rest)
		if pooled != nil && len(buf) != largeBufferBytes {
			largeBuffers.Put(pooled)
			pooled = nil
		}
	}
}
