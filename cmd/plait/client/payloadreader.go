package client

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// maxTextBytes bounds one payload with its white space. The server's limit is
// on the payload without it.
const maxTextBytes = 8 << 20

// Payloads are stored as written, with duplicate names and lone surrogate escapes.
var payloadSyntax = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// inputError is an error in the user's input.
type inputError struct {
	line  int64
	cause error
}

func (e *inputError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

// payloadReader splits text into JSON payloads: one per line, or the elements of
// top-level arrays. It returns a payload as soon as its delimiter has arrived,
// and never before, since "12" may be the start of "123".
type payloadReader struct {
	textBuffer
	// format is "lines", "array", or "auto" until the first payload.
	format string
	// previous is the last token in the open array: '[', ',' or 'v' for a
	// value. It is 0 outside an array.
	previous byte
	decoder  jsontext.Decoder
	// lookahead is the decoder's input.
	lookahead lookaheadReader
}

func newPayloadReader(source io.Reader, format string) *payloadReader {
	return &payloadReader{textBuffer: textBuffer{source: bufio.NewReaderSize(source, maxTextBytes), line: 1}, format: format}
}

// readNext returns a payload, valid until the next call, and its first line number.
// After the last payload the error is io.EOF.
func (p *payloadReader) readNext() (text []byte, line int64, err error) {
	for {
		c, err := p.skipSpace()
		switch {
		case err != nil:
			return nil, 0, p.wrapError(err, 0)
		case p.format == "auto":
			p.format = p.detectFormat(c)
			continue
		case p.format == "lines":
			return p.readValue(!p.isAloneOnLine(0, '{'))
		case p.previous == 0 && c != '[':
			return nil, 0, p.newInputError(`expected "[" at the start of an array of payloads`)
		case p.previous == 0, p.previous == 'v' && c == ',':
			p.previous = c
		case p.previous != ',' && c == ']':
			p.previous = 0
		default:
			p.previous = 'v'
			return p.readValue(false)
		}
		p.consume(1)
	}
}

// skipNext discards one payload, which need not be valid. An invalid array
// element or indented object is delimited by its quotes and brackets alone.
func (p *payloadReader) skipNext() error {
	_, _, readErr := p.readNext()
	if _, invalid := errors.AsType[*inputError](readErr); !invalid {
		return readErr
	}
	var end int
	var err error
	switch {
	case p.format == "lines" && p.lookahead.singleLine:
	case p.format == "lines":
		end, err = p.findDelimiter(1, "}")
	case p.previous == 0, p.hasPrefixAt(0, "]"):
		// No element starts here: the error is in the array's own syntax.
		return readErr
	default:
		end, err = p.findDelimiter(0, ",]")
	}
	if errors.Is(err, io.EOF) {
		return readErr
	} else if err != nil {
		return p.wrapError(err, 0)
	}
	if end > 0 {
		p.consume(end)
	}
	if p.format == "lines" {
		return p.skipLine()
	}
	return nil
}

// detectFormat returns "array" for input that begins with "[", unless that
// array is a whole line and another line of the same file follows.
func (p *payloadReader) detectFormat(first byte) string {
	if first != '[' {
		return "lines"
	}
	end, err := p.scanValue(true)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, bufio.ErrBufferFull) {
		return "array"
	}
	isValid := err == nil
	if !isValid {
		// An invalid element must not change the format, or --skip would count differently once it is corrected.
		if end, err = p.findDelimiter(1, "]"); err != nil || p.lineAt(end) != p.line {
			return "array"
		}
		end++
	}
	_, c, _ := p.peekPast(end, " \t")
	offset, _, err := p.peekPast(end, whiteSpace)
	if err != nil || c == '[' || p.hasPrefixAt(offset, byteOrderMark) || p.isAloneOnLine(offset, '[') {
		return "array"
	}
	if isValid {
		printNotice("line %d is an array and more lines follow, so each line is one payload; --format array writes the elements instead", p.line)
	}
	return "lines"
}

// scanValue returns the length of the JSON value that the unconsumed input begins with.
func (p *payloadReader) scanValue(singleLine bool) (int, error) {
	p.lookahead = lookaheadReader{buffer: &p.textBuffer, singleLine: singleLine}
	p.decoder.Reset(&p.lookahead, payloadSyntax)
	value, err := p.decoder.ReadValue()
	return len(value), err
}

// readValue consumes one value, or nothing if it returns an error.
func (p *payloadReader) readValue(singleLine bool) (text []byte, line int64, err error) {
	end, err := p.scanValue(singleLine)
	if err == nil {
		err = p.checkDelimiter(end)
	}
	if err != nil {
		return nil, 0, p.wrapError(err, end)
	}
	if text, _ = p.source.Peek(end); !utf8.Valid(text) {
		return nil, 0, p.newInputError("it is not UTF-8; save it as UTF-8")
	}
	line = p.line
	p.consume(end)
	return text, line, nil
}

// checkDelimiter checks what follows the value that ends at offset end.
func (p *payloadReader) checkDelimiter(end int) error {
	if p.format == "array" {
		offset, c, err := p.peekPast(end, whiteSpace)
		if err != nil || c == ',' || c == ']' {
			return err
		}
		return &inputError{p.lineAt(offset), errors.New(`not JSON: expected "," or "]" after an array element`)}
	}
	offset, c, err := p.peekPast(end, " \t")
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	// A file without a final line break may be concatenated with another.
	if first, _ := p.source.Peek(1); err != nil || c == '\n' || c == '\r' || c == '{' && first[0] == '{' || p.hasPrefixAt(offset, byteOrderMark) {
		return nil
	}
	return &inputError{p.lineAt(offset), errors.New("not JSON: there is more after the first value")}
}

// wrapError adds the line number to a syntax error, or to a truncation at offset.
func (p *payloadReader) wrapError(err error, offset int) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &inputError{p.lineAt(int(syntax.ByteOffset)), fmt.Errorf("not JSON: %w", syntax.Err)}
	}
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		return p.newInputError("the payload that begins here is not closed within 8 MiB; the limit is 1 MiB")
	case errors.Is(err, io.EOF) && p.previous != 0:
		return &inputError{p.lineAt(offset), errors.New("the input ends before the array's closing bracket")}
	case errors.Is(err, errInterrupted):
		return errInterrupted
	}
	return err
}

func (p *payloadReader) newInputError(message string) error {
	return &inputError{p.line, errors.New(message)}
}
