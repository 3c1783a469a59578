package client

import (
	"bufio"
	"context"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// openInput opens path, or standard input for "-".
// Reading it advances a progress bar, and fails once ctx has ended, even if the
// input is an idle pipe.
func openInput(ctx context.Context, path string) (raw *bufio.Reader, closeInput func(), err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, nil, err
		}
	}
	size := int64(-1)
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	if isTerminal(file) {
		printNotice("reading one JSON payload a line; end with Ctrl-D")
	}
	progress := NewProgress("writing", size, !isTerminal(file))

	const readBytes = 256 << 10
	r, w := io.Pipe()
	go func() {
		// The wrapper hides the file's WriteTo, which would use a smaller buffer.
		_, err := io.CopyBuffer(w, struct{ io.Reader }{file}, make([]byte, readBytes))
		w.CloseWithError(err)
	}()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(errInterrupted) })
	return bufio.NewReaderSize(io.TeeReader(r, progress), readBytes), func() {
		stop()
		_ = r.Close()
		_ = progress.Clear()
	}, nil
}

// decodeText returns raw as UTF-8 without a leading BOM. It blocks until the
// first byte arrives.
func decodeText(raw *bufio.Reader) io.Reader {
	// BOMOverride withholds its input until it has 3 bytes, and "7\n" has 2.
	if first, _ := raw.Peek(1); utf8.Valid(first) {
		return raw
	}
	return transform.NewReader(raw, unicode.BOMOverride(transform.Nop))
}
