package reader

import (
	"cmp"
	"errors"

	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// Lag is what a slot has yet to read, of the records that are still stored.
type Lag struct {
	Records uint64
	// OldestCursor is that of the first of them, or 0.
	OldestCursor uint64
}

// LagMeter measures the lag of slots. It caches its results, so use one for a single request.
type LagMeter struct {
	records Records
	cache   map[lagKey]Lag
}

type lagKey struct {
	coverage *view.Coverage
	cursor   uint64
}

// NewLagMeter returns a meter with an empty cache.
func (rs Records) NewLagMeter() *LagMeter { return &LagMeter{rs, map[lagKey]Lag{}} }

// Measure returns the lag of one slot.
func (m *LagMeter) Measure(slot *state.Slot) (Lag, error) {
	for r := m.records.replica; ; {
		p, metadata := r.Publications.Get(slot.Publication), r.GetMetadata()
		if p == nil || slot.ResumeCursor() >= metadata.Last {
			return Lag{}, nil
		}
		key := lagKey{p.Coverage, max(slot.ResumeCursor(), metadata.Trimmed)}
		if lag, ok := m.cache[key]; ok {
			return lag, nil
		}
		lag, err := m.countFromIndexes(key)
		if err == nil {
			m.cache[key] = lag
		}
		if !errors.Is(err, segment.ErrTrimmed) {
			return lag, err
		}
	}
}

// countFromIndexes reads one or two blocks, however large the lag.
func (m *LagMeter) countFromIndexes(key lagKey) (lag Lag, err error) {
	if key.coverage == view.AllAgents {
		suffix, err := m.records.segments.MeasureAfter(key.cursor)
		return Lag{suffix.Records, suffix.Next}, err
	}
	agents, lastSeqs := m.records.replica.Agents.ListWrittenAfter(key.coverage, key.cursor)
	if len(agents) == 0 {
		return lag, nil
	}
	nextSeqs, oldest, err := m.records.segments.FindNextSeqs(agents, key.cursor)
	for i, seq := range nextSeqs {
		if seq != 0 {
			lag.Records += lastSeqs[i] + 1 - seq
		}
	}
	return Lag{lag.Records, oldest}, err
}

// Hold is a slot that keeps retention from removing records.
type Hold struct {
	replica.RankedSlot
	Lag Lag
	// Bytes is the size of everything stored from its oldest unread record on.
	Bytes int64
}

func compareByOldestUnread(a, b Hold) int {
	return cmp.Or(cmp.Compare(a.Lag.OldestCursor, b.Lag.OldestCursor), replica.CompareByPosition(a.RankedSlot, b.RankedSlot))
}

// RankHolds returns the limit slots whose oldest unread record is oldest. lagging is sorted by
// position, which is a lower bound on that record's cursor, so most of them need no measurement.
func (m *LagMeter) RankHolds(lagging []replica.RankedSlot, limit int) (holds []Hold, err error) {
	for _, candidate := range lagging {
		if len(holds) == limit && candidate.Slot.ResumeCursor() >= holds[limit-1].Lag.OldestCursor {
			break
		}
		h := Hold{RankedSlot: candidate}
		if h.Lag, err = m.Measure(h.Slot); err != nil {
			return nil, err
		} else if h.Lag.Records > 0 {
			holds = replica.InsertRanked(holds, h, limit, compareByOldestUnread)
		}
	}
	for i := range holds {
		suffix, _ := m.records.segments.MeasureAfter(holds[i].Lag.OldestCursor - 1) // what has just been trimmed is not held
		holds[i].Bytes = suffix.Bytes
	}
	return holds, nil
}
