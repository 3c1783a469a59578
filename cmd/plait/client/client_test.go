package client

import (
	"os"
	"strings"
	"testing"
)

func TestLocalRootKeyIsUsedOnlyForLoopback(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("plait-data", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("plait-data/root.key", []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for urls, expected := range map[string]string{
		"http://127.0.0.1:7475 http://localhost:7476 http://[::1]:7477": "secret",
		"http://127.0.0.1:7475 https://plait.example":                   "",
		"http://localhost.example":                                      "",
	} {
		if actual := strings.Join(readLocalKeys(strings.Fields(urls)), " "); actual != expected {
			t.Errorf("%s: keys %q, expected %q", urls, actual, expected)
		}
	}
}

func TestControlCharactersAreEscapedForTerminal(t *testing.T) {
	var out strings.Builder
	if _, err := (escapingWriter{&out}).Write([]byte("\"\u009b2J\x7f é🧵\"\n1\n")); err != nil || out.String() != `"\u009b2J\u007f é🧵"`+"\n1\n" {
		t.Fatal(out.String(), err)
	}
}
