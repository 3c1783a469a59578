package segment

import (
	"math"
	"slices"
)

// survivorSet says which heads of a sealed segment no other segment replaces, up to a cursor. It is immutable.
type survivorSet struct {
	segmentFirst, through uint64
	// replaced has a bit for each head.
	replaced      bitSet
	survivorCount int
}

type bitSet []uint64

func newBitSet(size int) bitSet { return make(bitSet, size/64+1) }
func (s bitSet) has(i int) bool { return s[i/64]>>(i%64)&1 != 0 }
func (s bitSet) add(i int)      { s[i/64] |= 1 << (i % 64) }

// findSurvivors compares the heads of segments[index] with every later segment of the list. It continues from previous, unless that is nil.
func (t *table) findSurvivors(segments []keySegment, index int, heads []keyEntry, previous *survivorSet) (*survivorSet, error) {
	s := &survivorSet{segmentFirst: segments[index].First, through: segments[index].Last, replaced: newBitSet(len(heads)), survivorCount: len(heads)}
	var others []keySegment
	if previous == nil {
		others = listNewerThanTargets(segments[:index], heads)
	} else if s.through, s.survivorCount = previous.through, previous.survivorCount; s.through >= segments[len(segments)-1].Last {
		return previous, nil
	} else {
		copy(s.replaced, previous.replaced)
	}
	laterIndex := index + 1
	for laterIndex < len(segments) && segments[laterIndex].Last <= s.through {
		laterIndex++
	}
	replacedCount, through, err := t.markReplaced(heads, s.replaced, slices.Concat(others, segments[laterIndex:]))
	s.survivorCount, s.through = s.survivorCount-replacedCount, max(s.through, through)
	return s, err
}

// listNewerThanTargets returns those of the earlier segments that can replace one of the entries. Only a tombstone
// can be replaced by an earlier record: one that is newer than its target.
func listNewerThanTargets(earlier []keySegment, entries []keyEntry) []keySegment {
	oldestTarget := uint64(math.MaxUint64)
	for i := range entries {
		if e := &entries[i]; !e.isRun() {
			oldestTarget = min(oldestTarget, e.rank/2)
		}
	}
	for len(earlier) > 0 && earlier[0].Last <= oldestTarget {
		earlier = earlier[1:]
	}
	return earlier
}

// markReplaced adds to replaced the entries that a record of the other segments replaces. through is the end of the last segment that it needed.
func (t *table) markReplaced(entries []keyEntry, replaced bitSet, others []keySegment) (replacedCount int, through uint64, _ error) {
	if len(others) == 0 {
		return 0, 0, nil
	}
	indexByGroup, filter := map[groupID]int{}, newBloomFilter(len(entries))
	for i := range entries {
		if e := &entries[i]; !e.isRun() && !replaced.has(i) {
			indexByGroup[e.getGroup()] = i
			filter.add(uint32(e.groupHash))
		}
	}
	for i := 0; i < len(others) && len(indexByGroup) > 0; i++ {
		heads, err := t.listHeads(&others[i])
		if err != nil {
			return 0, 0, err
		}
		for j := range heads {
			if h := &heads[j]; filter.mayContain(uint32(h.groupHash)) {
				if index, ok := indexByGroup[h.getGroup()]; ok && h.replaces(&entries[index]) {
					delete(indexByGroup, h.getGroup())
					replaced.add(index)
					replacedCount++
				}
			}
		}
		through = others[i].Last
	}
	return replacedCount, through, nil
}
