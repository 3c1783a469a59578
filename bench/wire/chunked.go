package wire

import (
	"fmt"
	"io"
	"strings"
)

// chunkedBody decodes an HTTP/1.1 chunked body in the caller's buffer, so that a
// read costs one system call, as it does for an unchunked body. The decoder of
// net/http makes separate calls for a chunk's header, data and CRLF.
type chunkedBody struct {
	source io.Reader
	io.Closer
	// remainingBytes of the current chunk's data are unread. While it is 0, size accumulates the next header's digits.
	remainingBytes, size int
	hasDigits            bool
	// filled is set if the last read from source filled the caller's buffer.
	filled bool
	err    error
}

func (b *chunkedBody) Read(p []byte) (n int, err error) {
	for n == 0 && b.err == nil && len(p) > 0 {
		count, err := b.source.Read(p)
		n, b.filled = b.decode(p[:count]), count == len(p)
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		if b.err == nil {
			b.err = err
		}
	}
	return n, b.err
}

// decode moves the chunks' data to the start of p, and returns its length.
func (b *chunkedBody) decode(p []byte) (n int) {
	for offset := 0; offset < len(p) && b.err == nil; {
		if b.remainingBytes == 0 {
			b.parseFraming(p[offset])
			offset++
			continue
		}
		count := copy(p[n:], p[offset:min(len(p), offset+b.remainingBytes)])
		n, offset, b.remainingBytes = n+count, offset+count, b.remainingBytes-count
	}
	return n
}

func (b *chunkedBody) parseFraming(char byte) {
	switch digit := strings.IndexByte("0123456789abcdef", char); {
	case digit >= 0:
		b.size, b.hasDigits = b.size<<4|digit, true
	case char == '\n' && b.hasDigits:
		if b.remainingBytes, b.size, b.hasDigits = b.size, 0, false; b.remainingBytes == 0 {
			b.err = io.EOF
		}
	case char != '\r' && char != '\n':
		b.err = fmt.Errorf("unexpected byte %q in a chunk header", char)
	}
}
