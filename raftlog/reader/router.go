package reader

import (
	"maps"
	"slices"

	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

const (
	// maxGlobMatches is the number of agents in a round above which waking every glob is cheaper than matching them.
	maxGlobMatches = 64
	// maxMatchCost bounds the matching for one group in a round. A costlier group is woken, and does its own.
	maxMatchCost = 4 * maxGlobMatches
)

// router works out, one round at a time, which watches to notify. It visits each new
// record once, however many watches there are. It runs on the hub's goroutine.
type router struct {
	subscriptions *subscriptions
	round         uint64

	// These have records in this round.
	groups  []*coverageGroup
	parties []*partyGroup
	// agents is filled only for globs. It maps each agent written to whether any of its records is public.
	agents map[string]bool
	// deferredGroups have records for which their single-party watches have not been woken.
	deferredGroups set[*coverageGroup]

	// The result of a round.
	toCheck, toWake []*Watch
}

func newRouter(s *subscriptions) *router {
	return &router{subscriptions: s, agents: map[string]bool{}, deferredGroups: set[*coverageGroup]{}}
}

// route fills toCheck and toWake, and returns the number of new records up to last.
func (r *router) route(tail *replica.Tail, last uint64, changedIDs []state.ID, wakeDeferred bool) (recordCount int) {
	clear(r.agents)
	r.round++
	r.groups, r.parties, r.toCheck, r.toWake = clearSlice(r.groups), clearSlice(r.parties), clearSlice(r.toCheck), clearSlice(r.toWake)
	s := r.subscriptions
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range changedIDs {
		r.toCheck = slices.AppendSeq(r.toCheck, maps.Keys(s.byID[id]))
	}
	if from := s.routedThrough.Load(); last > from {
		recordCount = r.matchRange(tail, state.CursorRange{From: from, Through: last})
		s.routedThrough.Store(last)
	}
	for _, g := range r.groups {
		if r.scheduleWakes(g.allParties); g.hasPublic {
			r.scheduleWakes(g.singleParty)
		} else if len(g.singleParty) > 0 {
			r.deferredGroups[g] = struct{}{}
		}
	}
	for _, p := range r.parties {
		for w := range p.watches {
			if w.group.lastRound == r.round {
				r.scheduleWake(w)
			}
		}
	}
	if wakeDeferred {
		for g := range r.deferredGroups {
			r.scheduleWakes(g.singleParty)
		}
		clear(r.deferredGroups)
	}
	return recordCount
}

func clearSlice[T any](items []T) []T { return slices.Delete(items, 0, len(items)) }

func (r *router) scheduleWake(w *Watch) {
	if w.isArmed.Swap(false) {
		r.toWake = append(r.toWake, w)
	}
}

func (r *router) scheduleWakes(watches set[*Watch]) {
	for w := range watches {
		r.scheduleWake(w)
	}
}

// matchRange finds the groups and parties that the records in a range are for, and updates their skip indexes.
func (r *router) matchRange(tail *replica.Tail, added state.CursorRange) (recordCount int) {
	s := r.subscriptions
	chunks, isInTail := tail.ListChunksAfter(added.From)
	for _, c := range chunks {
		recordCount += c.Len()
	}
	if !isInTail || len(s.byAgent)+len(s.byParty)+len(s.globGroups) == 0 {
		s.public.addMatch(added.From+1, added)
		for _, p := range s.byParty {
			p.addMatch(added.From+1, added)
		}
		for _, g := range s.byCoverage {
			r.addPossibleMatch(g, added)
		}
		return recordCount
	}
	chunkRange := state.CursorRange{Through: added.From}
	for _, c := range chunks {
		chunkRange = state.CursorRange{From: chunkRange.Through, Through: c.LastCursor()}
		r.matchChunk(c, chunkRange)
	}
	for g := range s.globGroups {
		if len(r.agents) > maxGlobMatches || len(r.agents)*g.coverage.GetMatchCost() > maxMatchCost {
			r.addPossibleMatch(g, added)
			continue
		}
		for agent, isPublic := range r.agents {
			if g.coverage.Covers([]byte(agent)) {
				r.addMatch(g, added.From+1, added, isPublic)
			}
		}
	}
	return recordCount
}

func (r *router) matchChunk(c *record.Chunk, chunk state.CursorRange) {
	s := r.subscriptions
	for i := range c.Len() {
		d, cursor := c.At(i).Draft(), c.At(i).Cursor()
		isPublic := d.IsPublic()
		if a := s.byAgent[string(d.Agent())]; a != nil && (a.lastChunk != chunk.Through || isPublic && !a.hasPublic) {
			a.lastChunk, a.hasPublic = chunk.Through, isPublic
			for g := range a.groups {
				r.addMatch(g, cursor, chunk, isPublic)
			}
		}
		if len(s.globGroups) > 0 && len(r.agents) <= maxGlobMatches {
			if hasPublic, ok := r.agents[string(d.Agent())]; !ok || isPublic && !hasPublic {
				r.agents[string(d.Agent())] = isPublic
			}
		}
		if isPublic {
			s.public.addMatch(cursor, chunk)
		}
		for name := range d.Audience() {
			if p := s.byParty[string(name)]; p != nil && p.addMatch(cursor, chunk) && p.lastRound != r.round {
				p.lastRound, r.parties = r.round, append(r.parties, p)
			}
		}
	}
	if g := s.byCoverage[view.AllAgents.Digest]; g != nil {
		r.addMatch(g, chunk.From+1, chunk, s.public.end.Load() == chunk.Through)
	}
}

// addMatch records that a group has a record at cursor.
func (r *router) addMatch(g *coverageGroup, cursor uint64, chunk state.CursorRange, isPublic bool) {
	if g.addMatch(cursor, chunk) {
		g.beforeNewest.Store(cursor - 1)
	}
	r.addGroup(g, isPublic)
}

// addPossibleMatch records that a group may have records of any kind in a range.
func (r *router) addPossibleMatch(g *coverageGroup, added state.CursorRange) {
	g.addMatch(added.From+1, added)
	r.addGroup(g, true)
}

func (r *router) addGroup(g *coverageGroup, isPublic bool) {
	if g.lastRound != r.round {
		g.lastRound, g.hasPublic, r.groups = r.round, false, append(r.groups, g)
	}
	g.hasPublic = g.hasPublic || isPublic
}
