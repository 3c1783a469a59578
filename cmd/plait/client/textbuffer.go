package client

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/plaitlog/plait/sdk/jsonscan"
)

const (
	whiteSpace    = " \t\r\n"
	byteOrderMark = "\ufeff"
)

// textBuffer is input with lookahead and line numbers. Offsets are relative to
// the first unconsumed byte. A line ends in LF, CRLF or CR.
type textBuffer struct {
	source *bufio.Reader
	// line is the line number at offset 0.
	line int64
	// afterCR is set if the last consumed byte was CR.
	afterCR bool
}

// peek returns the buffered input from offset, and blocks until there is some.
// Past the buffer's capacity the error is bufio.ErrBufferFull.
func (b *textBuffer) peek(offset int) ([]byte, error) {
	text, err := b.source.Peek(max(offset+1, b.source.Buffered()))
	if err != nil {
		return nil, err
	}
	return text[offset:], nil
}

// peekPast returns the first byte from offset that is not in ignored, and its offset.
func (b *textBuffer) peekPast(offset int, ignored string) (int, byte, error) {
	for ; ; offset++ {
		text, err := b.peek(offset)
		if err != nil {
			return offset, 0, err
		}
		if strings.IndexByte(ignored, text[0]) < 0 {
			return offset, text[0], nil
		}
	}
}

// findDelimiter returns the offset of the first of delimiters, a subset of ",]}",
// that is outside the strings and brackets opened from offset on.
func (b *textBuffer) findDelimiter(offset int, delimiters string) (int, error) {
	for scannedEnd := offset; ; {
		if _, err := b.peek(scannedEnd); err != nil {
			return 0, err
		}
		text, _ := b.peek(offset)
		switch end := jsonscan.FindValueEnd(text); {
		case end < 0 || end == len(text):
			scannedEnd = offset + len(text)
		case strings.IndexByte(delimiters, text[end]) >= 0:
			return offset + end, nil
		default:
			offset += end + 1
			scannedEnd = offset
		}
	}
}

// hasPrefixAt reads no further than the first byte that differs from prefix.
func (b *textBuffer) hasPrefixAt(offset int, prefix string) bool {
	for i := range len(prefix) {
		if text, err := b.peek(offset + i); err != nil || text[0] != prefix[i] {
			return false
		}
	}
	return true
}

// isAloneOnLine reports whether bracket is at offset and ends its line, as at
// the start of an indented value.
func (b *textBuffer) isAloneOnLine(offset int, bracket byte) bool {
	if text, err := b.peek(offset); err != nil || text[0] != bracket {
		return false
	}
	_, c, _ := b.peekPast(offset+1, " \t")
	return c == '\n' || c == '\r'
}

// lineAt returns the line number at offset, which must be buffered.
func (b *textBuffer) lineAt(offset int) int64 {
	text, _ := b.source.Peek(offset)
	breakCount := bytes.Count(text, []byte("\n"))
	if crCount := bytes.Count(text, []byte("\r")); crCount > 0 {
		breakCount += crCount - bytes.Count(text, []byte("\r\n"))
	}
	if b.afterCR && bytes.HasPrefix(text, []byte("\n")) {
		breakCount--
	}
	return b.line + int64(breakCount)
}

// consume discards byteCount buffered bytes, which must be at least 1.
func (b *textBuffer) consume(byteCount int) {
	text, _ := b.source.Peek(byteCount)
	b.line, b.afterCR = b.lineAt(byteCount), text[byteCount-1] == '\r'
	_, _ = b.source.Discard(byteCount)
}

// skipSpace consumes white space and the BOMs of concatenated files, and
// returns the next byte.
func (b *textBuffer) skipSpace() (byte, error) {
	for {
		switch text, err := b.peek(0); {
		case err != nil:
			return 0, err
		case strings.IndexByte(whiteSpace, text[0]) >= 0:
			b.consume(len(text) - len(bytes.TrimLeft(text, whiteSpace)))
		case b.hasPrefixAt(0, byteOrderMark):
			b.consume(len(byteOrderMark))
		default:
			// hasPrefixAt may have moved the buffered bytes.
			text, _ = b.peek(0)
			return text[0], nil
		}
	}
}

// skipLine consumes the input up to the next line break.
func (b *textBuffer) skipLine() error {
	for {
		text, err := b.peek(0)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if text = cutAtLineBreak(text); len(text) == 0 {
			return err
		}
		b.consume(len(text))
	}
}

func cutAtLineBreak(text []byte) []byte {
	text, _, _ = bytes.Cut(text, []byte("\n"))
	text, _, _ = bytes.Cut(text, []byte("\r"))
	return text
}

// lookaheadReader reads a textBuffer without consuming it.
type lookaheadReader struct {
	buffer *textBuffer
	offset int
	// singleLine makes the first line break the end of the input.
	singleLine bool
}

func (r *lookaheadReader) Read(p []byte) (int, error) {
	text, err := r.buffer.peek(r.offset)
	if err != nil {
		return 0, err
	}
	// Doubling the read size keeps the bytes copied proportional to the value's size.
	text = text[:min(len(text), len(p), max(r.offset, 512))]
	if r.singleLine {
		if text = cutAtLineBreak(text); len(text) == 0 {
			return 0, io.EOF
		}
	}
	r.offset += len(text)
	return copy(p, text), nil
}
