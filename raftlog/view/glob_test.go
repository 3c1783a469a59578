package view

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGlobsMatchLikeRegularExpression(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune(`aab**/[?\`)), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		globs := rapid.SliceOfN(text, 1, 5).Draw(t, "globs")
		var alternatives []string
		for _, glob := range globs {
			alternatives = append(alternatives, strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*"))
		}
		expression := regexp.MustCompile("^(" + strings.Join(alternatives, "|") + ")$")
		for _, name := range []string{text.Draw(t, "name"), strings.ReplaceAll(globs[0], "*", text.Draw(t, "replacement"))} {
			expected := expression.MatchString(name)
			if actual := NewGlobs(globs).Matches(name); actual != expected {
				t.Fatalf("%q matches %q: %t, expected %t", globs, name, actual, expected)
			}
			prefixes := slices.DeleteFunc(NewGlobCoverage(globs).ListPrefixes(), func(prefix string) bool { return !strings.HasPrefix(name, prefix) })
			if expected && len(prefixes) != 1 {
				t.Fatalf("%q has the prefixes %q of %q, expected one", name, prefixes, globs)
			}
		}
	})
}
