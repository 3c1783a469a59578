package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

// splitPayloads returns each payload as "line:text", and then the error if there is one.
func splitPayloads(source io.Reader, format string) (results []string) {
	for p := newPayloadReader(source, format); ; {
		text, line, err := p.readNext()
		if errors.Is(err, io.EOF) {
			return results
		} else if err != nil {
			return append(results, err.Error())
		}
		results = append(results, fmt.Sprintf("%d:%s", line, bytes.Join(bytes.Fields(text), nil)))
	}
}

func TestInputIsSplitIntoPayloads(t *testing.T) {
	for input, expected := range map[string]string{
		"":                                     "",
		" \r\n":                                "",
		"[ ]":                                  "",
		"1\n\n  2  \n3":                        "1:1 3:2 4:3",
		"1\r\n\r\n2\r\n":                       "1:1 3:2",
		"1\r\r2\r":                             "1:1 3:2",
		"[1,2]\n":                              "1:1 1:2",
		"[1,2]\n[3]\n":                         "1:[1,2] 2:[3]",
		"[\r\n [1,2],\r\n {\"a\":\n1},\n3\n]":  `2:[1,2] 3:{"a":1} 5:3`,
		`["],\"","\\"]`:                        `1:"],\"" 1:"\\"`,
		"{\n \"a\": {\n }\n}\n{\n\"b\":\"}\"}": `1:{"a":{}} 5:{"b":"}"}`,
		`{"a":1,"a":2}`:                        `1:{"a":1,"a":2}`,
		`"\ud83d"`:                             `1:"\ud83d"`,

		// Concatenated files.
		"1\n\ufeff2\ufeff3":    "1:1 2:2 2:3",
		`{"a":1}{"a":2}`:       `1:{"a":1} 1:{"a":2}`,
		"[\n1\n]\n[\n2\n]\n":   "2:1 5:2",
		"[1,2][3]":             "1:1 1:2 1:3",
		"[1]\r\n\ufeff[2]\r\n": "1:1 2:2",
		"[]\n[\n2\n]":          "3:2",

		"1\n{\"a\":\n2\n":     "1:1 line 2: not JSON: unexpected EOF",
		"2024-01-01\n":        "line 1: not JSON: there is more after the first value",
		"{},\n{}":             "line 1: not JSON: there is more after the first value",
		"[{\n\"a\":\noops}]":  "line 3: not JSON: invalid character 'o' at start of value",
		"[1,,2]":              "1:1 line 1: not JSON: invalid character ',' at start of value",
		"[1,\n]":              "1:1 line 2: not JSON: invalid character ']' at start of value",
		"[\n2024-01-01]":      `line 2: not JSON: expected "," or "]" after an array element`,
		"[1,\n23":             "1:1 line 2: the input ends before the array's closing bracket",
		"[\n1]\n2":            `2:1 line 3: expected "[" at the start of an array of payloads`,
		"\"caf\xe9\"":         "line 1: it is not UTF-8; save it as UTF-8",
		"{\x00}\x00\n\x00":    `line 1: not JSON: invalid character '\x00' at start of string (expecting '"')`,
		"[{\"a\":1}\n{\"b\"]": `line 2: not JSON: expected "," or "]" after an array element`,
	} {
		for _, source := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			if actual := strings.Join(splitPayloads(source, "auto"), " "); actual != expected {
				t.Errorf("%q: got %q, expected %q", input, actual, expected)
			}
		}
	}
}

func TestSkipDiscardsInvalidLines(t *testing.T) {
	p := newPayloadReader(strings.NewReader("1\r\n{\"a\":\r\n\"\xff\"\r\n2 3\r\n5\r\noops"), "auto")
	for range 4 {
		if err := p.skipNext(); err != nil {
			t.Fatal(err)
		}
	}
	if text, line, err := p.readNext(); string(text) != "5" || line != 5 || err != nil {
		t.Fatalf("line %d is %q: %v", line, text, err)
	}
	if last, end := p.skipNext(), p.skipNext(); last != nil || !errors.Is(end, io.EOF) {
		t.Fatal(last, end)
	}
}

func TestSkipDiscardsInvalidElementsAndObjects(t *testing.T) {
	for input, expected := range map[string]string{
		`[1,oops,3]`:                          "1:3",
		`[1,,3]`:                              "1:3",
		"[1,\"\xff\",3]":                      "1:3",
		`[1,{"a":1}},3]`:                      "1:3",
		`[1,2 2,3]`:                           "1:3",
		"[{a:1},\n{'b':[2,\"],\"]},\n3]":      "3:3",
		"[oops]\n[2,oops]\n[3]":               "3:[3]",
		"{\n a: {\n},\n}\n{\n\"b\": 1\n},\n3": "8:3",
		"[1,oops]":                            "EOF",
		"[1,\n]":                              "line 2: not JSON: invalid character ']' at start of value",
		"[1,\n{oops,3":                        "line 2: not JSON: invalid character 'o' at start of string (expecting '\"')",
		"[\n1]\n2,3":                          `line 3: expected "[" at the start of an array of payloads`,
	} {
		for _, source := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			p := newPayloadReader(source, "auto")
			skipErr := cmp.Or(p.skipNext(), p.skipNext())
			text, line, err := p.readNext()
			actual := fmt.Sprintf("%d:%s", line, text)
			if err = cmp.Or(skipErr, err); err != nil {
				actual = err.Error()
			}
			if actual != expected {
				t.Errorf("%q after 2 skips: got %q, expected %q", input, actual, expected)
			}
		}
	}
}

func TestIncompleteLineIsNotAPayload(t *testing.T) {
	source := io.MultiReader(strings.NewReader("1\n23"), iotest.ErrReader(errInterrupted))
	if actual := splitPayloads(source, "auto"); !slices.Equal(actual, []string{"1:1", "interrupted"}) {
		t.Fatal(actual)
	}
}

func TestOversizedLineIsNotReadToItsEnd(t *testing.T) {
	source := strings.NewReader("1\n" + strings.Repeat("2", 4*maxTextBytes))
	if actual := splitPayloads(source, "auto"); len(actual) != 2 || !strings.HasPrefix(actual[1], "line 2: ") || source.Len() < 2*maxTextBytes {
		t.Fatalf("%.100q, with %d bytes unread", actual, source.Len())
	}
}

// FuzzArray compares the splitting of an array with encoding/json's.
func FuzzArray(f *testing.F) {
	f.Add(`[1, {"a":["]"]}, "\\"]`)
	f.Add("[\n[],\r\n{}]\n")
	f.Add(`[1 2]`)
	f.Fuzz(func(t *testing.T, input string) {
		var expected []json.RawMessage
		valid := json.Unmarshal([]byte(input), &expected) == nil && expected != nil
		concatenated := regexp.MustCompile(`\]\s*\[|\x{feff}`).MatchString(input)
		if !utf8.ValidString(input) || concatenated || strings.Trim(input, " \t\r\n") == "" {
			return
		}
		actual := splitPayloads(strings.NewReader(input), "array")
		if failed := len(actual) > 0 && strings.HasPrefix(actual[len(actual)-1], "line "); failed == valid || valid && len(actual) != len(expected) {
			t.Fatalf("got %q, expected %q", actual, expected)
		}
	})
}
