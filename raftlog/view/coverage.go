package view

import (
	"crypto/sha256"
	"iter"
	"slices"
	"strings"
	"unsafe"
)

// Coverage is a set of agents. It never changes, so readers share it.
type Coverage struct {
	// Names is sorted. It is nil when the set is unbounded: all agents, or globs.
	Names []string
	// Digest is equal for equal sets.
	Digest [sha256.Size]byte

	names         map[string]struct{}
	globs         *Globs
	signatureMask uint64
}

// AllAgents covers all agents, including future ones.
var AllAgents = &Coverage{signatureMask: agentBits}

// NewCoverage covers the named agents; nil means all agents.
func NewCoverage(names []string) *Coverage {
	if names == nil {
		return AllAgents
	}
	c := &Coverage{Names: sortUnique(names), names: make(map[string]struct{}, len(names))}
	for _, name := range c.Names {
		c.names[name] = struct{}{}
		c.signatureMask |= getAgentSignature([]byte(name))
	}
	c.Digest = sha256.Sum256([]byte(strings.Join(c.Names, ",")))
	return c
}

// NewGlobCoverage covers the agents that match any of the patterns.
func NewGlobCoverage(patterns []string) *Coverage {
	switch {
	case slices.Contains(patterns, "*"):
		return AllAgents
	case !strings.Contains(strings.Join(patterns, ""), "*"):
		return NewCoverage(append([]string{}, patterns...))
	}
	globs := NewGlobs(patterns)
	return &Coverage{globs: globs, signatureMask: agentBits, Digest: sha256.Sum256([]byte(strings.Join(globs.sorted, ",")))}
}

// HasGlobs reports whether the set is neither all agents nor a list of names.
func (c *Coverage) HasGlobs() bool { return c.globs != nil }

// Covers reports whether the agent is in the set.
func (c *Coverage) Covers(agent []byte) bool {
	if c.names != nil {
		_, ok := c.names[string(agent)]
		return ok
	}
	return c.globs == nil || c.globs.Matches(unsafe.String(unsafe.SliceData(agent), len(agent)))
}

// GetMatchCost estimates the work of Covers, in units of one lookup.
func (c *Coverage) GetMatchCost() int {
	if c.globs == nil {
		return 1
	}
	return 1 + c.globs.CountPatterns()
}

// ListPrefixes returns, in order, prefixes of which every covered agent has exactly one.
func (c *Coverage) ListPrefixes() []string {
	switch {
	case c.globs != nil:
		return listLiteralPrefixes(c.globs.sorted)
	case c.names != nil:
		return listLiteralPrefixes(c.Names)
	}
	return []string{""}
}

// FilterCovered yields the entries of byAgent that c covers, in no order.
func FilterCovered[T any](c *Coverage, byAgent map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, name := range c.Names {
			if value, ok := byAgent[name]; ok && !yield(name, value) {
				return
			}
		}
		if c.Names != nil {
			return
		}
		for name, value := range byAgent {
			if c.Covers([]byte(name)) && !yield(name, value) {
				return
			}
		}
	}
}

func sortUnique(items []string) []string {
	items = slices.Clone(items)
	slices.Sort(items)
	return slices.Compact(items)
}
