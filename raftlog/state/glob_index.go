package state

import (
	"crypto/sha256"
	"slices"

	"github.com/plaitlog/plait/raftlog/view"
)

// globIndex keeps a value for each distinct coverage with globs, and finds those that cover an agent by their literal prefixes.
type globIndex[T any] struct {
	byDigest map[[sha256.Size]byte]*globEntry[T]
	byPrefix map[string][]*globEntry[T]
	// prefixLengths is sorted, and never shrinks.
	prefixLengths []int
}

type globEntry[T any] struct {
	coverage       *view.Coverage
	referenceCount int
	value          T
}

// get returns the value of a coverage, or nil.
func (x *globIndex[T]) get(c *view.Coverage) *T {
	if e := x.byDigest[c.Digest]; e != nil && c.HasGlobs() {
		return &e.value
	}
	return nil
}

// add counts a reference to a coverage, and returns its value.
func (x *globIndex[T]) add(c *view.Coverage) (_ *T, isNew bool) {
	if x.byDigest == nil {
		x.byDigest, x.byPrefix = map[[sha256.Size]byte]*globEntry[T]{}, map[string][]*globEntry[T]{}
	}
	e := x.byDigest[c.Digest]
	if isNew = e == nil; isNew {
		e = &globEntry[T]{coverage: c}
		x.byDigest[c.Digest] = e
		for _, prefix := range c.ListPrefixes() {
			x.byPrefix[prefix] = append(x.byPrefix[prefix], e)
			if i, isFound := slices.BinarySearch(x.prefixLengths, len(prefix)); !isFound {
				x.prefixLengths = slices.Insert(x.prefixLengths, i, len(prefix))
			}
		}
	}
	e.referenceCount++
	return &e.value, isNew
}

// remove undoes one add. It ignores a coverage without globs.
func (x *globIndex[T]) remove(c *view.Coverage) {
	if !c.HasGlobs() {
		return
	}
	e := x.byDigest[c.Digest]
	if e.referenceCount--; e.referenceCount > 0 {
		return
	}
	delete(x.byDigest, c.Digest)
	for _, prefix := range c.ListPrefixes() {
		if x.byPrefix[prefix] = slices.DeleteFunc(x.byPrefix[prefix], func(other *globEntry[T]) bool { return other == e }); len(x.byPrefix[prefix]) == 0 {
			delete(x.byPrefix, prefix)
		}
	}
}

// visitMatches calls visit with the value of each coverage that has the agent.
func (x *globIndex[T]) visitMatches(agent []byte, visit func(*T)) {
	for _, length := range x.prefixLengths {
		if length > len(agent) {
			return
		}
		for _, e := range x.byPrefix[string(agent[:length])] {
			if e.coverage.Covers(agent) {
				visit(&e.value)
			}
		}
	}
}
