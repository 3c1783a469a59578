package view

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
)

// The limits on a selection.
const (
	maxValues      = 1000
	maxPaths       = 16
	maxValuesBytes = 64 << 10
)

// Spec is a selection as clients write it.
type Spec struct {
	Types     []string                  `json:"types,omitzero"`
	Keys      []string                  `json:"keys,omitzero"`
	Where     map[string]jsontext.Value `json:"where,omitzero"`
	Partition *Partition                `json:"partition,omitzero"`
}

// Partition selects one shard of a feed by key. Its hash function must never change.
type Partition struct {
	// Index is required: a default of 0 would silently drop the other partitions.
	Index *uint64 `json:"index"`
	Of    uint64  `json:"of"`
}

// Selection is a compiled Spec.
type Selection struct {
	types, keys stringSet
	where       []condition
	partition   *Partition
	spec        *Spec
}

type stringSet map[string]bool

// Compile validates the spec. It returns nil for one that selects every record.
func (spec *Spec) Compile() (s *Selection, err error) {
	if spec == nil || spec.Types == nil && spec.Keys == nil && len(spec.Where) == 0 && spec.Partition == nil {
		return nil, nil
	}
	s = &Selection{partition: spec.Partition, spec: spec}
	if p := spec.Partition; p != nil && (p.Index == nil || *p.Index >= p.Of) {
		return nil, problem.New(problem.InvalidValue, "select.partition needs \"of\" to be 1 or more and \"index\" to be below it")
	}
	if s.types, err = newLabelSet("select.types", spec.Types); err != nil {
		return nil, err
	}
	if s.keys, err = newLabelSet("select.keys", spec.Keys); err != nil {
		return nil, err
	}
	if len(spec.Where) > maxPaths {
		return nil, problem.New(problem.LimitExceeded, "select.where has %d paths; the limit is %d", len(spec.Where), maxPaths)
	}
	for _, path := range slices.Sorted(maps.Keys(spec.Where)) {
		c, err := newCondition(path, spec.Where[path])
		if err != nil {
			return nil, err
		}
		s.where = append(s.where, c)
	}
	return s, nil
}

// valueOverheadBytes approximates what a value takes in a Spec and its Selection, beside its text.
const valueOverheadBytes = 64

// EstimateBytes approximates the memory of the spec and its Selection. spec may be nil.
func (spec *Spec) EstimateBytes() (size int) {
	if spec == nil {
		return 0
	}
	for path, values := range spec.Where {
		size += 4*len(path) + len(values) + valueOverheadBytes*(1+bytes.Count(values, []byte(",")))
	}
	return size + EstimateListBytes(spec.Types, spec.Keys)
}

// EstimateBytes is that of its Spec. s may be nil.
func (s *Selection) EstimateBytes() int {
	if s == nil {
		return 0
	}
	return s.spec.EstimateBytes()
}

// TestsContent reports whether records with the same agent and key can differ in whether they match. s may be nil.
func (s *Selection) TestsContent() bool { return s != nil && (s.types != nil || len(s.where) > 0) }

// GetKeys returns the only keys that match, or nil if any may. s may be nil.
func (s *Selection) GetKeys() []string {
	if s == nil {
		return nil
	}
	return s.spec.Keys
}

// EstimateListBytes approximates the memory of lists of names, with their indexes.
func EstimateListBytes(lists ...[]string) (size int) {
	for _, list := range lists {
		for _, name := range list {
			size += len(name) + valueOverheadBytes
		}
	}
	return size
}

func newLabelSet(field string, labels []string) (stringSet, error) {
	if labels == nil {
		return nil, nil
	}
	if err := checkValueCount(field, len(labels)); err != nil {
		return nil, err
	}
	s := stringSet{}
	for _, label := range labels {
		if err := record.CheckLabel(field, label); err != nil {
			return nil, err
		}
		s[label] = true
	}
	return s, nil
}

func checkValueCount(field string, count int) error {
	switch {
	case count == 0:
		return problem.New(problem.InvalidValue, "%s is an empty list, which nothing matches: leave it out to match everything", field)
	case count > maxValues:
		return problem.New(problem.LimitExceeded, "%s has %d values; the limit is %d", field, count, maxValues)
	}
	return nil
}

func (s *Selection) matchesType(d record.Draft) bool {
	return s.types == nil || s.types[string(d.Type())]
}

func (s *Selection) matches(d record.Draft) bool {
	if !s.matchesType(d) || s.keys != nil && !s.keys[string(d.Key())] {
		return false
	}
	if p := s.partition; p != nil {
		partitionKey := d.Key()
		if len(partitionKey) == 0 {
			partitionKey = d.Agent()
		}
		if xxhash.Sum64(partitionKey)%p.Of != *p.Index {
			return false
		}
	}
	// A tombstone has no payload to test, and its target may have matched.
	if !d.IsTombstone() {
		for i := range s.where {
			if !s.where[i].matches(d.Payload()) {
				return false
			}
		}
	}
	return true
}

// formatCanonical returns equal text for selections that differ only in order or notation. Stored fingerprints depend on
// it, so its format must not change.
func (s *Selection) formatCanonical() string {
	if s == nil {
		return ""
	}
	text := fmt.Sprintf("%q %q", s.types.listSorted(), s.keys.listSorted())
	for _, c := range s.where {
		text += fmt.Sprintf(" %q %q %q", c.name, c.strings.listSorted(), c.literals.listSorted())
	}
	if p := s.partition; p != nil {
		text += fmt.Sprintf(" %d/%d", *p.Index, p.Of)
	}
	return text
}

func (s stringSet) listSorted() []string { return slices.Sorted(maps.Keys(s)) }
