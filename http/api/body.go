package api

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plaitlog/plait/raftlog/problem"
)

const (
	maxRequestBytes = 16 << 20
	// A body beyond smallBodyBytes must be admitted by quota.Uploads, so that large slow bodies cannot starve small ones.
	smallBodyBytes = 256 << 10
)

var errTooLarge = problem.New(problem.TooLarge, "the request is over the limit of %d MiB: send it in smaller batches", maxRequestBytes>>20)

// bodyReader reads request bodies within one node's limits on memory and CPU.
type bodyReader struct {
	// parsers is a semaphore for the parsing of large bodies. Go's scheduler has no priorities,
	// so each parser adds a time slice to the latency of raft's goroutines and of every small request.
	parsers chan struct{}
}

func newBodyReader() *bodyReader {
	return &bodyReader{parsers: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))}
}

// withBody calls use with the request's body as UTF-8, which is valid only during the call.
func (br *bodyReader) withBody(c *request, use func([]byte) error) error {
	r := c.r
	if r.ContentLength > maxRequestBytes {
		return errTooLarge
	}
	if coding := r.Header["Content-Encoding"]; len(coding) > 0 && coding[0] != "identity" {
		return problem.New(problem.UnsupportedMediaType, "Content-Encoding %.40q is not supported: send the body without encoding", coding[0])
	}
	raw, text := acquireBuffer(), acquireBuffer()
	defer releaseBuffer(raw)
	defer releaseBuffer(text)
	err := c.readBody(raw)
	if err != nil {
		return err
	}
	if len(*raw) > smallBodyBytes {
		br.parsers <- struct{}{}
		defer func() { <-br.parsers }()
	}
	*text, _, err = transform.Append(unicode.BOMOverride(transform.Nop), slices.Grow(*text, len(*raw)), *raw)
	if err != nil || !utf8.Valid(*text) {
		return problem.New(problem.BadJSON, "the body is not valid UTF-8: save it as UTF-8")
	}
	return use(*text)
}

// readBody trusts Content-Length only once the client has sent smallBodyBytes, and the body has been admitted.
func (c *request) readBody(buffer *[]byte) (err error) {
	for b := *buffer; ; *buffer = b {
		if len(b) > smallBodyBytes && c.releaseUpload == nil {
			size := cmp.Or(max(c.r.ContentLength, 0), maxRequestBytes)
			if c.releaseUpload, err = c.quotas.Uploads.Acquire(c.r.Context(), c.key, size); err != nil {
				return err
			}
			b = slices.Grow(b, max(0, int(c.r.ContentLength)+1-len(b)))
		}
		if len(b) == cap(b) {
			b = slices.Grow(b, max(4096, len(b)))
		}
		end := cap(b)
		if c.releaseUpload == nil {
			end = min(end, smallBodyBytes+1)
		}
		n, err := c.r.Body.Read(b[len(b):end])
		switch b = b[:len(b)+n]; {
		case len(b) > maxRequestBytes:
			return errTooLarge
		case errors.Is(err, io.EOF):
			*buffer = b
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return problem.New(problem.RequestTimeout, "the body did not arrive in time: send it faster, or in smaller batches")
		case err != nil:
			return problem.New(problem.BadJSON, "the body is truncated")
		}
	}
}

// decode reads the body into a struct. An empty body has no fields.
func (br *bodyReader) decode(c *request, target any) error {
	return br.withBody(c, func(body []byte) error {
		if len(bytes.TrimSpace(body)) == 0 {
			return nil
		}
		return unmarshalStrictly("the body", body, target)
	})
}
