package state

import (
	"iter"
	"strings"

	"github.com/plaitlog/plait/raftlog/view"
)

// Strands is the head and the trim point of every strand, and of the log as a whole.
type Strands struct {
	Metadata
	Agents *Table[string, *Agent]
	// globTotals follows the coverages of publications that have globs, so that no query scans their agents. It is not stored.
	globTotals globIndex[coverageTotals]
}

// coverageTotals has the count of the records ever written to a coverage, and the cursors of the newest and of the newest trimmed one.
type coverageTotals struct{ count, last, trimmed uint64 }

// trackCoverage must be called once for each publication that has the coverage.
func (s *Strands) trackCoverage(c *view.Coverage) {
	if !c.HasGlobs() {
		return
	}
	if totals, isNew := s.globTotals.add(c); isNew {
		for a := range s.ListCoveredAgents(c) {
			*totals = coverageTotals{totals.count + a.Seq, max(totals.last, a.Cursor), max(totals.trimmed, a.Trimmed.Cursor)}
		}
	}
}

// Agent is the head of one strand. Unlike the other rows it is mutated in place, so copy it under the lock.
type Agent struct {
	Name   string `json:"name"`
	Seq    uint64 `json:"seq"`
	Cursor uint64 `json:"cursor"`
	// First is the cursor of its first record, or 0 if that was written at level 1.
	First uint64 `json:"first,omitzero"`
	// Trimmed is the newest of its records that retention has removed.
	Trimmed RecordPosition `json:"trimmed,omitzero"`
}

func newAgentTable(capacity int) *Table[string, *Agent] {
	t := newTable[string, *Agent]()
	t.rows, t.cloneRow = make(map[string]*Agent, capacity), func(a *Agent) *Agent { return new(*a) }
	return t
}

// RecordPosition is a record's position in its strand and in the log.
type RecordPosition struct {
	Seq    uint64 `json:"seq"`
	Cursor uint64 `json:"cursor"`
}

// ListCoveredAgents yields the agents of a coverage that have been written to.
func (s *Strands) ListCoveredAgents(c *view.Coverage) iter.Seq[*Agent] {
	return func(yield func(*Agent) bool) {
		for _, name := range c.Names {
			if a := s.Agents.Get(name); a != nil && !yield(a) {
				return
			}
		}
		if c.Names != nil {
			return
		}
		for a := range s.ListCandidateAgents(c.ListPrefixes(), "") {
			if c.Covers([]byte(a.Name)) && !yield(s.Agents.Get(a.Name)) {
				return
			}
		}
	}
}

// ListCandidateAgents yields, in order, a copy of each agent after a name that has one of the prefixes, which are as from Coverage.ListPrefixes.
func (s *Strands) ListCandidateAgents(prefixes []string, after string) iter.Seq[Agent] {
	return func(yield func(Agent) bool) {
		isStopped := false
		for _, prefix := range prefixes {
			if isStopped || prefix < after && !strings.HasPrefix(after, prefix) {
				continue
			}
			s.Agents.order.AscendGreaterOrEqual(max(prefix, after), func(name string) bool {
				hasPrefix := strings.HasPrefix(name, prefix)
				isStopped = hasPrefix && name != after && !yield(*s.Agents.Get(name))
				return hasPrefix && !isStopped
			})
		}
	}
}

// CountRecords counts the records ever written to a coverage, and returns the newest one's cursor.
func (s *Strands) CountRecords(c *view.Coverage) (count, last uint64) {
	if c == view.AllAgents {
		return s.Records, s.Last
	} else if totals := s.globTotals.get(c); totals != nil {
		return totals.count, totals.last
	}
	for a := range s.ListCoveredAgents(c) {
		count, last = count+a.Seq, max(last, a.Cursor)
	}
	return count, last
}
