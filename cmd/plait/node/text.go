package node

import (
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readTextFile reads a file and decodes it according to its byte order mark, if it has one.
func readTextFile(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err == nil {
		raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	return raw, err
}

// getSecretEnv reads an environment variable without surrounding whitespace, since one filled from a file often ends in a newline.
func getSecretEnv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

var shellSafePattern = regexp.MustCompile(`^[\w./:@%+=,-]+$`)

func quoteShellWord(text string) string {
	if shellSafePattern.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
