package segment

import (
	"cmp"
	"slices"
	"sort"
	"time"
	"weak"

	"github.com/plaitlog/plait/raftlog/record"
)

const (
	// maxPlanLocations bounds what a scanner keeps between reads.
	maxPlanLocations = 4096
	// maxPlanDuration is how long one read goes on through segments that have nothing for it.
	maxPlanDuration = 10 * time.Millisecond
)

// KeyScanner reads through the key indexes: the records of some keys, or those that have not been replaced.
type KeyScanner struct {
	// Horizon is the cursor up to which a record counts as a replacement, and at which reading must stop.
	// If its segment is sealed during a compact read, it moves to the end of that segment.
	Horizon uint64

	table     *table
	filter    keyFilter
	isCompact bool
	// plan has the locations to read up to the cursor plannedThrough, which are all in the segment planned.
	plan           []location
	planned        Info
	plannedThrough uint64
	// survivors and heads belong to the last sealed segment planned. The heads can be megabytes, so a stalled reader must not keep them.
	survivors *survivorSet
	heads     weak.Pointer[[]keyEntry]
}

// NewKeyScanner takes nil for all agents. It takes nil for all keys only with isCompact.
func (t *table) NewKeyScanner(agents, keys []string, horizon uint64, isCompact bool) *KeyScanner {
	return &KeyScanner{Horizon: horizon, table: t, filter: newKeyFilter(agents, keys), isCompact: isCompact}
}

// Read is Scanner.Read. If the scanner is compact, c has no replaced record up to Horizon.
func (sc *KeyScanner) Read(c *record.Chunk, cursor uint64, maxBytes int) (through uint64, err error) {
	if cursor >= sc.plannedThrough {
		if err := sc.planAfter(cursor); err != nil {
			return cursor, err
		}
	}
	sc.plan = sc.plan[sort.Search(len(sc.plan), func(i int) bool { return sc.plan[i].cursor > cursor }):]
	count := 0
	for ; count < len(sc.plan) && (count == 0 || maxBytes > 0); count++ {
		maxBytes -= int(sc.plan[count].size)
	}
	if through = sc.plannedThrough; count < len(sc.plan) {
		through = sc.plan[count-1].cursor
	}
	return through, sc.table.readLocations(c, sc.planned, sc.plan[:count])
}

func (t *table) readLocations(c *record.Chunk, info Info, locations []location) error {
	if c.Data, c.Offsets, c.IsCovered = c.Data[:0], c.Offsets[:0], false; len(locations) == 0 {
		return nil
	}
	var extents []extent
	for _, l := range locations {
		extents = appendExtent(extents, extent{int64(l.offset), int64(l.offset + l.size)})
	}
	return t.readChunk(c, info, extents...)
}

func (sc *KeyScanner) planAfter(cursor uint64) (err error) {
	segments := sc.table.listKeySegments()
	segments = segments[:sort.Search(len(segments), func(i int) bool { return segments[i].First > sc.Horizon })]
	if n := len(segments); sc.isCompact && n > 0 && segments[n-1].open == nil {
		sc.Horizon = max(sc.Horizon, segments[n-1].Last)
	}
	plan, through := []location(nil), sc.Horizon
	i := sort.Search(len(segments), func(i int) bool { return segments[i].Last > cursor })
	for start := time.Now(); i < len(segments) && len(plan) == 0; i++ {
		if sc.planned, through = segments[i].Info, segments[i].Last; sc.isCompact {
			plan, through, err = sc.listSurvivors(segments, i, cursor)
		} else if plan, err = sc.findKeys(&segments[i], cursor, through+1, int(segments[i].Records)); len(plan) > maxPlanLocations {
			plan, through = slices.Clone(plan[:maxPlanLocations]), plan[maxPlanLocations-1].cursor
		}
		if err != nil {
			return err
		} else if through < segments[i].Last || time.Since(start) > maxPlanDuration {
			break
		}
	}
	sc.plan, sc.plannedThrough = plan, through
	return nil
}

// findKeys returns, in file order, up to the newest limit records of each key that lie between two cursors.
func (sc *KeyScanner) findKeys(seg *keySegment, after, before uint64, limit int) (found []location, _ error) {
	err := sc.table.queryKeys(seg, func(x keyIndex) error {
		found = found[:0]
		for _, keyHash := range sc.filter.keyHashes {
			end := len(found) + limit
			err := x.visitKey(keyHash, func(l location) bool {
				if after < l.cursor && l.cursor < before && selectsHash(sc.filter.agentHashes, l.agentHash) {
					found = append(found, l)
				}
				return after < l.cursor && len(found) < end
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b location) int { return cmp.Compare(a.cursor, b.cursor) })
	return found, err
}

// listSurvivors returns the next locations of segments[index] that are not replaced, and the cursor through which they are complete.
// The list of segments ends with the one that has the horizon.
func (sc *KeyScanner) listSurvivors(segments []keySegment, index int, after uint64) (plan []location, through uint64, err error) {
	var candidates []keyEntry
	through = min(segments[index].Last, sc.Horizon)
	collect := func(e *keyEntry) bool {
		if e.cursor > after && sc.filter.selects(e) {
			candidates = append(candidates, *e)
		}
		if len(candidates) == maxPlanLocations {
			through = min(through, e.cursor)
		}
		return len(candidates) < maxPlanLocations
	}
	open := segments[len(segments)-1].open
	if open != nil {
		segments = segments[:len(segments)-1]
	}
	replaced := newBitSet(maxPlanLocations)
	if index < len(segments) {
		err = sc.visitSealedSurvivors(segments, index, after, collect)
	} else {
		open.visitHeads(after, sc.Horizon, collect)
		_, _, err = sc.table.markReplaced(candidates, replaced, listNewerThanTargets(segments, candidates))
	}
	for i := range candidates {
		if e := &candidates[i]; !replaced.has(i) && (open == nil || !open.hasReplacement(e, sc.Horizon)) {
			plan = append(plan, e.location)
		}
	}
	return plan, through, err
}

// visitSealedSurvivors passes visit the heads of segments[index] after a cursor that none of the segments replaces, until it returns false.
func (sc *KeyScanner) visitSealedSurvivors(segments []keySegment, index int, after uint64, visit func(*keyEntry) bool) error {
	seg := &segments[index]
	isResumed := sc.survivors != nil && sc.survivors.segmentFirst == seg.First
	var (
		heads    []keyEntry
		previous *survivorSet
	)
	err := sc.table.queryKeys(seg, func(x keyIndex) (err error) {
		if file, ok := x.(*keyFile); ok {
			// A later read may have advanced the shared set past this one's horizon.
			if shared := file.survivors.Load(); shared != nil && shared.through <= sc.Horizon {
				previous = shared
			}
			if !sc.filter.maySelectAny(file) || previous != nil && previous.survivorCount == 0 {
				return nil
			}
		}
		if kept := sc.heads.Value(); kept != nil && isResumed {
			heads = *kept
			return nil
		}
		heads, err = x.listHeads()
		return err
	})
	if err != nil || len(heads) == 0 {
		return err
	}
	if previous == nil && isResumed {
		previous = sc.survivors
	}
	survivors, err := sc.table.findSurvivors(segments, index, heads, previous)
	if err != nil {
		return err
	}
	if sc.survivors, sc.heads = survivors, weak.Make(&heads); seg.file != nil {
		if shared := seg.file.survivors.Load(); shared == nil || shared.through < survivors.through {
			seg.file.survivors.Store(survivors)
		}
	}
	for i := sort.Search(len(heads), func(i int) bool { return heads[i].cursor > after }); i < len(heads) && (survivors.replaced.has(i) || visit(&heads[i])); {
		i++
	}
	return nil
}

// ReadBefore is Scanner.ReadBefore. The scanner must not be compact.
func (sc *KeyScanner) ReadBefore(c *record.Chunk, before uint64, maxRecords, maxBytes int) (from uint64, err error) {
	var found []location
	segments := sc.table.listKeySegments()
	i := sort.Search(len(segments), func(i int) bool { return segments[i].First >= before })
	for start := time.Now(); i > 0 && len(found) == 0 && (from == 0 || time.Since(start) < maxPlanDuration); {
		i--
		if found, err = sc.findKeys(&segments[i], 0, before, maxRecords); err != nil {
			return before, err
		}
		sc.planned, from = segments[i].Info, segments[i].First
	}
	first := len(found)
	for ; first > 0 && len(found)-first < maxRecords && maxBytes > 0; first-- {
		maxBytes -= int(found[first-1].size)
	}
	if first > 0 || len(found) == maxRecords {
		from = found[first].cursor
	} else if i == 0 {
		from = 0
	}
	return from, sc.table.readLocations(c, sc.planned, found[first:])
}
