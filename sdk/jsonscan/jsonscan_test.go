package jsonscan

import (
	"strings"
	"testing"
)

func TestFindValueEnd(t *testing.T) {
	long := strings.Repeat("x", 40)
	for _, value := range []string{``, `12`, `oops`, `{"a":[1,2],"b":"]}"}`, `"\\"`, `"\","`, `"` + long + `\\\",]\\"`} {
		for _, suffix := range []string{``, `,1`, `]`, `}"`} {
			if end := FindValueEnd([]byte(value + suffix)); end != len(value) {
				t.Errorf("%s: end %d, expected %d", value+suffix, end, len(value))
			}
		}
	}
	for _, unclosed := range []string{`"`, `"a\"`, `"` + long, `[1,2`, `{"a":"}"`} {
		if end := FindValueEnd([]byte(unclosed)); end != -1 {
			t.Errorf("%s: end %d, expected -1", unclosed, end)
		}
	}
}
