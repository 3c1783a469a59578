package reader

import (
	"sort"
	"sync/atomic"

	"github.com/plaitlog/plait/raftlog/state"
)

// maxGaps exceeds what one round of the hub adds. Dropping a gap only makes a reader scan it.
const maxGaps = 64

// skipIndex lists the recent cursor ranges that have no matching record: none of some agents, or none for some party.
// Without it each of many narrow streams would scan everything that is written. The hub writes it, and any goroutine may read.
type skipIndex struct {
	// No record matches after end, as far as the hub has routed, or within gaps.
	end  atomic.Uint64
	gaps atomic.Pointer[[]state.CursorRange]
}

// addMatch records a matching record of a chunk, and reports whether it is the chunk's first. The rest of the chunk is assumed to match.
func (x *skipIndex) addMatch(cursor uint64, chunk state.CursorRange) bool {
	end := x.end.Load()
	if end == chunk.Through {
		return false
	}
	if end < chunk.From {
		var gaps []state.CursorRange
		if old := x.gaps.Load(); old != nil {
			gaps = (*old)[max(0, len(*old)-maxGaps+1):]
		}
		x.gaps.Store(new(append(gaps, state.CursorRange{From: end, Through: cursor - 1})))
	}
	x.end.Store(chunk.Through)
	return true
}

// findGapEnd returns the highest cursor up to which no matching record follows position.
// routedThrough must have been loaded before the call.
func (x *skipIndex) findGapEnd(position, routedThrough uint64) uint64 {
	if position >= x.end.Load() {
		return max(position, routedThrough)
	}
	if p := x.gaps.Load(); p != nil {
		gaps := *p
		if i := sort.Search(len(gaps), func(i int) bool { return gaps[i].Through > position }); i < len(gaps) && gaps[i].From <= position {
			return gaps[i].Through
		}
	}
	return position
}

// skipIndexes are those that apply to one reader. party and public are nil if it sees every party's records.
type skipIndexes struct {
	group  *coverageGroup
	party  *partyGroup
	public *skipIndex
}

func (x skipIndexes) findSkipTarget(position, routedThrough uint64) uint64 {
	target := x.group.findGapEnd(position, routedThrough)
	if x.party == nil {
		return target
	}
	// The newest covered record is scanned even if it is hidden, because Reader.LastCovered must reach it.
	return max(target, min(x.party.findGapEnd(position, routedThrough), x.public.findGapEnd(position, routedThrough), x.group.beforeNewest.Load()))
}
