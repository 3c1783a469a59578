package replica

import (
	"iter"

	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// Agents queries the ends of the strands.
type Agents struct{ data *data }

// Get returns an agent. Its Seq is 0 if nothing has been written to it.
func (q Agents) Get(name string) state.Agent {
	defer q.data.lockForRead().RUnlock()
	if a := q.data.state.Agents.Get(name); a != nil {
		return *a
	}
	return state.Agent{}
}

// List returns the agents after a name that match and that the key may read.
func (q Agents) List(by *state.Key, match *view.Coverage, after string, limit int) Page[state.Agent] {
	candidates := match
	if match == view.AllAgents {
		candidates = by.ReadCoverage
	}
	return q.data.scanAgents(candidates, after).collectPage(limit, func(a state.Agent) bool {
		return match.Covers([]byte(a.Name)) && by.ReadCoverage.Covers([]byte(a.Name))
	})
}

// scanAgents reads the covered agents, and possibly others, in name order.
func (d *data) scanAgents(c *view.Coverage, after string) *scanner[string, state.Agent] {
	prefixes := c.ListPrefixes()
	return &scanner[string, state.Agent]{
		data: d, after: after, getResumeKey: func(a state.Agent) string { return a.Name },
		iterate: func(s *state.State, after string) iter.Seq[state.Agent] {
			return s.ListCandidateAgents(prefixes, after)
		},
	}
}

// GetHead returns the position of the newest covered record, with a seq that is valid for a single agent, and the cursor of the newest record of all.
func (q Agents) GetHead(c *view.Coverage) (head state.RecordPosition, last uint64) {
	defer q.data.lockForRead().RUnlock()
	head.Seq, head.Cursor = q.data.state.CountRecords(c)
	return head, q.data.state.Last
}

// GetLastCursor returns the cursor of the newest covered record, or 0.
func (q Agents) GetLastCursor(c *view.Coverage) uint64 {
	defer q.data.lockForRead().RUnlock()
	_, last := q.data.state.CountRecords(c)
	return last
}

// ListWrittenAfter returns, in name order, the covered agents that have a record after cursor.
func (q Agents) ListWrittenAfter(c *view.Coverage, cursor uint64) (names []string, lastSeqs []uint64) {
	if c.HasGlobs() {
		for agents := q.data.scanAgents(c, ""); !agents.isDone; {
			for _, a := range agents.readStep(scanStepRows) {
				if a.Cursor > cursor && c.Covers([]byte(a.Name)) {
					names, lastSeqs = append(names, a.Name), append(lastSeqs, a.Seq)
				}
			}
		}
		return names, lastSeqs
	}
	defer q.data.lockForRead().RUnlock()
	for a := range q.data.state.ListCoveredAgents(c) {
		if a.Cursor > cursor {
			names, lastSeqs = append(names, a.Name), append(lastSeqs, a.Seq)
		}
	}
	return names, lastSeqs
}

// IsTruncated is [state.Strands.IsTruncated].
func (q Agents) IsTruncated(c *view.Coverage) bool {
	defer q.data.lockForRead().RUnlock()
	return q.data.state.IsTruncated(c)
}
