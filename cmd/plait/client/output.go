package client

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

func printJSON(value any) error {
	encoder := json.NewEncoder(newJSONWriter())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// newJSONWriter returns standard output, for complete lines of JSON.
func newJSONWriter() io.Writer {
	if isTerminal(os.Stdout) {
		return escapingWriter{os.Stdout}
	}
	return os.Stdout
}

// escapingWriter escapes the control characters that JSON allows in a string.
type escapingWriter struct{ io.Writer }

func (w escapingWriter) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		if _, err := fmt.Fprintln(w.Writer, escapeControls(strings.TrimSuffix(line, "\n"))); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// escapeControls escapes, as JSON would, the characters that a terminal might interpret.
func escapeControls(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		if (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// hasMode reports whether f has any of the bits in mode.
func hasMode(f *os.File, mode os.FileMode) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&mode != 0
}

func printNotice(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "plait:", escapeControls(fmt.Sprintf(format, args...)))
}

// NewProgress counts the bytes written to it, out of size, which is -1 if unknown.
func NewProgress(description string, size int64, visible bool) *progressbar.ProgressBar {
	return progressbar.NewOptions64(cmp.Or(size, -1),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(visible && isTerminal(os.Stderr)),
		progressbar.OptionSetDescription(description),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetWidth(20),
		progressbar.OptionClearOnFinish(),
	)
}
