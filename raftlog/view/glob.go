package view

import (
	"slices"
	"strings"
)

// Globs is a compiled set of globs, in which only * is special. Names, and globs
// whose only * is at the end, are found by binary search. The others are its patterns.
type Globs struct {
	sorted []string
	// prefixes is sorted, and none is a prefix of another.
	prefixes []string
	patterns []pattern
}

type pattern struct {
	glob string
	// bigrams rejects most names without a search.
	bigrams bigramFilter
}

// bigramFilter is a Bloom filter of the pairs of adjacent characters in a text.
type bigramFilter [2]uint64

func newBigramFilter(text string) (f bigramFilter) {
	for i := 1; i < len(text); i++ {
		if text[i-1] != '*' && text[i] != '*' {
			bit := (uint32(text[i-1])<<8 | uint32(text[i])) * 0x9e3779b1 >> 25
			f[bit/64] |= 1 << (bit % 64)
		}
	}
	return f
}

// IsPattern reports whether a glob has a * before its end.
func IsPattern(glob string) bool { return strings.Contains(strings.TrimSuffix(glob, "*"), "*") }

// NewGlobs compiles globs.
func NewGlobs(globs []string) *Globs {
	g := &Globs{sorted: sortUnique(globs)}
	for _, glob := range g.sorted {
		if IsPattern(glob) {
			g.patterns = append(g.patterns, pattern{glob, newBigramFilter(glob)})
		} else if strings.HasSuffix(glob, "*") {
			g.prefixes = append(g.prefixes, glob)
		}
	}
	g.prefixes = listLiteralPrefixes(g.prefixes)
	return g
}

// listLiteralPrefixes returns the text before each glob's first *, sorted, and without those that begin with another.
func listLiteralPrefixes(globs []string) (prefixes []string) {
	literals := make([]string, len(globs))
	for i, glob := range globs {
		literals[i], _, _ = strings.Cut(glob, "*")
	}
	slices.Sort(literals)
	for _, literal := range literals {
		if len(prefixes) == 0 || !strings.HasPrefix(literal, prefixes[len(prefixes)-1]) {
			prefixes = append(prefixes, literal)
		}
	}
	return prefixes
}

// CountPatterns returns the number of globs that Matches tries one by one.
func (g *Globs) CountPatterns() int { return len(g.patterns) }

// Contains reports whether glob itself is in the set.
func (g *Globs) Contains(glob string) bool {
	_, isFound := slices.BinarySearch(g.sorted, glob)
	return isFound
}

// Matches reports whether any glob matches name. Given a glob as the name, it
// reports whether one glob of the set matches all that this one does.
func (g *Globs) Matches(name string) bool {
	if i, isFound := slices.BinarySearch(g.prefixes, name); isFound || i > 0 && strings.HasPrefix(name, g.prefixes[i-1]) || g.Contains(name) {
		return true
	}
	if len(g.patterns) == 0 {
		return false
	}
	bigrams := newBigramFilter(name)
	for i := range g.patterns {
		if p := &g.patterns[i]; p.bigrams[0]&^bigrams[0]|p.bigrams[1]&^bigrams[1] == 0 && matchPattern(p.glob, name) {
			return true
		}
	}
	return false
}

// matchPattern takes a glob that has a *. It compares both ends first, which is cheapest.
func matchPattern(glob, name string) bool {
	first, last := strings.IndexByte(glob, '*'), strings.LastIndexByte(glob, '*')
	name, hasPrefix := strings.CutPrefix(name, glob[:first])
	name, ok := strings.CutSuffix(name, glob[last+1:])
	for middle := glob[first:last]; ok && hasPrefix && middle != ""; {
		var literal string
		literal, middle, _ = strings.Cut(middle, "*")
		_, name, ok = strings.Cut(name, literal)
	}
	return ok && hasPrefix
}
