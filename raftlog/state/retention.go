package state

import (
	"crypto/sha256"
	"math"
	"sort"

	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/view"
)

// TrimBaseline records the state of retention when a publication's agents last changed. With it, the records that an
// agent lost before it was added do not expire the publication's slots.
type TrimBaseline struct {
	// Trimmed is Metadata.Trimmed at that time, and Earliest the oldest valid position for the agents that stayed.
	Trimmed  uint64 `json:"trimmed"`
	Earliest uint64 `json:"earliest"`
}

// GetEarliest returns the cursor of the newest covered record that retention has removed, or 0.
func (s *Strands) GetEarliest(c *view.Coverage, baseline TrimBaseline) uint64 {
	switch totals := s.globTotals.get(c); {
	case s.Trimmed == baseline.Trimmed || totals != nil && totals.trimmed <= baseline.Trimmed:
		return baseline.Earliest
	case totals != nil:
		return totals.trimmed
	// For the globs of a change stream that is an upper bound that needs no scan.
	case c.Names == nil:
		return s.Trimmed
	}
	earliest := baseline.Earliest
	for a := range s.ListCoveredAgents(c) {
		if a.Trimmed.Cursor > baseline.Trimmed {
			earliest = max(earliest, a.Trimmed.Cursor)
		}
	}
	return earliest
}

// IsTruncated reports whether retention has removed any covered record.
func (s *Strands) IsTruncated(c *view.Coverage) bool { return s.GetEarliest(c, TrimBaseline{}) != 0 }

// CheckRetained rejects a cursor if retention has removed a covered record after it.
func (s *Strands) CheckRetained(c *view.Coverage, baseline TrimBaseline, cursor uint64) error {
	if cursor < s.Trimmed {
		if earliest := s.GetEarliest(c, baseline); cursor < earliest && !failpoint.IsDisabled(failpoint.ExpiryCheck) {
			return NewExpiredError(earliest)
		}
	}
	return nil
}

// NewExpiredError is the error for a position that retention has passed.
func NewExpiredError(earliest uint64) error {
	p := problem.New(problem.CursorExpired,
		"retention has removed records after this position: start from %d or \"earliest\", or seek the slot there, and accept the gap", earliest)
	p.Earliest = &earliest
	return p
}

// RetentionHolds identifies which records slots have yet to read.
type RetentionHolds struct {
	allAgents uint64
	byAgent   map[string]uint64
	byGlobs   globIndex[uint64]
}

// GetRetentionHolds finds, for each agent, the lowest resume position of the slots that cover it. Those of sessions do not count.
func (s *State) GetRetentionHolds() RetentionHolds {
	lowestByPublication := map[ID]uint64{}
	for _, slot := range s.Slots.rows {
		if position, ok := lowestByPublication[slot.Publication]; !slot.Session && (!ok || slot.ResumeCursor() < position) {
			lowestByPublication[slot.Publication] = slot.ResumeCursor()
		}
	}
	holds := RetentionHolds{allAgents: math.MaxUint64, byAgent: map[string]uint64{}}
	for id, resume := range lowestByPublication {
		c := s.Publications.Get(id).Coverage
		if c == view.AllAgents {
			holds.allAgents = min(holds.allAgents, resume)
		} else if c.HasGlobs() {
			if position, isNew := holds.byGlobs.add(c); isNew || resume < *position {
				*position = resume
			}
		}
		for _, agent := range c.Names {
			if position, ok := holds.byAgent[agent]; !ok || resume < position {
				holds.byAgent[agent] = resume
			}
		}
	}
	return holds
}

// IsHeld reports whether some slot has yet to read the agent's record at this cursor.
func (h RetentionHolds) IsHeld(agent []byte, cursor uint64) bool {
	position, ok := h.byAgent[string(agent)]
	isHeld := cursor > h.allAgents || ok && cursor > position
	h.byGlobs.visitMatches(agent, func(position *uint64) { isHeld = isHeld || cursor > *position })
	return isHeld
}

// Trim removes the records after From, up to and including the newest one in Last.
type Trim struct {
	From uint64 `json:"from"`
	// Last has each agent's newest record in that range.
	Last map[string]RecordPosition `json:"last"`
	// Forced is set when the size limit overrides the slots.
	Forced bool `json:"forced,omitzero"`
	// Read has an entry for each publication with a slot position within the range.
	Read map[ID]ReadCounts `json:"read,omitempty"`
}

func (*Trim) kind() Kind { return KindTrim }

// The leader planned the range from an earlier state, and a slot may have been created or moved back since.
func (op *Trim) apply(s *State, caller *Key) (any, error) {
	var holds RetentionHolds
	if !op.Forced {
		holds = s.GetRetentionHolds()
	}
	isStale := caller != Root || op.From != s.Trimmed
	for name, last := range op.Last {
		a := s.Agents.Get(name)
		isStale = isStale || a == nil || last.Cursor > a.Cursor || !op.Forced && holds.IsHeld([]byte(name), last.Cursor)
	}
	if isStale {
		return nil, problem.New(problem.Superseded, "the log or its slots have changed since the trim was planned")
	}
	if s.IsLevel2() {
		op.countLostRecords(s)
	}
	for name, last := range op.Last {
		s.Agents.beforeChange(name)
		s.Agents.Get(name).Trimmed, s.Trimmed = last, max(s.Trimmed, last.Cursor)
		s.globTotals.visitMatches([]byte(name), func(t *coverageTotals) { t.trimmed = max(t.trimmed, last.Cursor) })
	}
	// Only a sealed segment can be unlinked, and an idle log would never seal this one.
	if s.ActiveBytes > 0 && s.Trimmed >= s.ActiveFirst {
		s.appender.rollSegment()
	}
	s.sink.Trim(s.Trimmed)
	return nil, nil
}

// ReadCounts has a count for each slot position, in ascending order. They are valid only for the coverage with this Digest.
type ReadCounts struct {
	Digest [sha256.Size]byte `json:"digest"`
	Counts []ReadCount       `json:"counts"`
}

// ReadCount is the number of a trim's covered records at or before a position.
type ReadCount struct {
	Position uint64 `json:"position"`
	Records  uint64 `json:"records"`
}

// publicationTrim is the effect of a trim on one publication.
type publicationTrim struct {
	recordCount, lastCursor uint64
	// earliest is the oldest valid position before the trim.
	earliest   uint64
	readCounts []ReadCount
}

func (op *Trim) measure(s *State, p *Publication) publicationTrim {
	var t publicationTrim
	for name, last := range view.FilterCovered(p.Coverage, op.Last) {
		t.recordCount, t.lastCursor = t.recordCount+last.Seq-s.Agents.Get(name).Trimmed.Seq, max(t.lastCursor, last.Cursor)
	}
	t.earliest = s.GetEarliest(p.Coverage, p.TrimBaseline)
	if read := op.Read[p.ID]; read.Digest == p.Coverage.Digest {
		t.readCounts = read.Counts
	}
	return t
}

// countLostRecords adds to Slot.Lost. A slot that has moved since the trim was planned is counted from the nearest
// position before it, and one whose agents have changed from the start of the range. Both overestimate.
func (op *Trim) countLostRecords(s *State) {
	trims := map[ID]publicationTrim{}
	for _, stored := range s.Slots.rows {
		t, ok := trims[stored.Publication]
		if !ok {
			t = op.measure(s, s.Publications.Get(stored.Publication))
			trims[stored.Publication] = t
		}
		position := stored.ResumeCursor()
		if position >= t.lastCursor {
			continue
		}
		slot, counts := *stored, t.readCounts
		if position >= t.earliest {
			slot.Lost = 0
		}
		slot.Lost += t.recordCount
		if i := sort.Search(len(counts), func(i int) bool { return counts[i].Position > position }); i > 0 {
			slot.Lost -= min(counts[i-1].Records, t.recordCount)
		}
		s.Slots.replace(slot)
	}
}
