package probe

import (
	"strings"
	"testing"
)

// RequireNoError fails the test immediately if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ExpectSubstrings fails the test unless text contains each substring.
func ExpectSubstrings(t testing.TB, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Fatalf("expected %q in:\n%s", substring, text)
		}
	}
}
