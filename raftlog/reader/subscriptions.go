package reader

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"

	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// Watcher is notified when its reader has work. Neither method may block.
type Watcher interface {
	// Wake signals that there may be records to read. It is called at most once for each Read.
	Wake()
	// Check signals that the feed's key, publication or slot has changed, or that the node has lost its quorum.
	Check()
}

// Watch is a Watcher's registration.
type Watch struct {
	subscriptions *subscriptions
	watcher       Watcher
	ids           []state.ID
	isArmed       atomic.Bool
	group         *coverageGroup
	party         *partyGroup
}

// subscriptions indexes the watches by what they depend on.
type subscriptions struct {
	// routedThrough is the cursor of the last record routed. It is raised after the skip indexes, and before the wake-ups.
	routedThrough atomic.Uint64
	// public matches the records that have no audience.
	public skipIndex

	mu         sync.Mutex
	watches    set[*Watch]
	byID       map[state.ID]set[*Watch]
	byParty    map[string]*partyGroup
	byCoverage map[[sha256.Size]byte]*coverageGroup
	byAgent    map[string]*agentGroups
	globGroups set[*coverageGroup]
}

func newSubscriptions() *subscriptions {
	return &subscriptions{
		watches: set[*Watch]{}, byID: map[state.ID]set[*Watch]{}, byParty: map[string]*partyGroup{},
		byCoverage: map[[sha256.Size]byte]*coverageGroup{}, byAgent: map[string]*agentGroups{}, globGroups: set[*coverageGroup]{},
	}
}

// coverageGroup is the watches that cover the same agents. Its index matches those agents' records.
type coverageGroup struct {
	skipIndex
	coverage                *view.Coverage
	allParties, singleParty set[*Watch]
	// lastRound is the last in which it had records, and hasPublic says whether any of those had no audience.
	lastRound uint64
	hasPublic bool
	// beforeNewest is a cursor shortly before its newest record.
	beforeNewest atomic.Uint64
}

// agentGroups is the groups that list one agent, whose last record was in the chunk that ends at lastChunk.
type agentGroups struct {
	groups    set[*coverageGroup]
	lastChunk uint64
	hasPublic bool
}

// partyGroup is the watches of one party. Its index matches the records whose audience names that party.
type partyGroup struct {
	skipIndex
	name      string
	watches   set[*Watch]
	lastRound uint64
}

func (s *subscriptions) add(watcher Watcher, ids []state.ID) *Watch {
	w := &Watch{subscriptions: s, watcher: watcher, ids: ids}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches[w] = struct{}{}
	for _, id := range ids {
		if s.byID[id] == nil {
			s.byID[id] = set[*Watch]{}
		}
		s.byID[id][w] = struct{}{}
	}
	return w
}

// Close ends the watch. Its watcher may still receive a call that was in progress.
func (w *Watch) Close() {
	s := w.subscriptions
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeFromGroups(w)
	delete(s.watches, w)
	for _, id := range w.ids {
		if s.byID[id].remove(w) {
			delete(s.byID, id)
		}
	}
}

// subscribe makes the watch wake for the covered records that the party sees. It does nothing after Close.
func (w *Watch) subscribe(coverage *view.Coverage, party view.Party) skipIndexes {
	s := w.subscriptions
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeFromGroups(w)
	if _, isOpen := s.watches[w]; !isOpen {
		return skipIndexes{}
	}
	if w.group = s.getOrAddGroup(coverage); party.All {
		w.group.allParties[w] = struct{}{}
		return skipIndexes{group: w.group}
	}
	if w.party = s.byParty[party.Name]; w.party == nil {
		w.party = &partyGroup{name: party.Name, watches: set[*Watch]{}}
		w.party.end.Store(s.routedThrough.Load())
		s.byParty[party.Name] = w.party
	}
	w.group.singleParty[w], w.party.watches[w] = struct{}{}, struct{}{}
	return skipIndexes{w.group, w.party, &s.public}
}

func (s *subscriptions) getOrAddGroup(c *view.Coverage) *coverageGroup {
	if g := s.byCoverage[c.Digest]; g != nil {
		return g
	}
	g := &coverageGroup{coverage: c, allParties: set[*Watch]{}, singleParty: set[*Watch]{}}
	g.end.Store(s.routedThrough.Load())
	if s.byCoverage[c.Digest] = g; c.HasGlobs() {
		s.globGroups[g] = struct{}{}
	}
	for _, agent := range c.Names {
		if s.byAgent[agent] == nil {
			s.byAgent[agent] = &agentGroups{groups: set[*coverageGroup]{}}
		}
		s.byAgent[agent].groups[g] = struct{}{}
	}
	return g
}

func (s *subscriptions) removeFromGroups(w *Watch) {
	g, p := w.group, w.party
	if w.group, w.party = nil, nil; g == nil {
		return
	}
	if p != nil && p.watches.remove(w) {
		delete(s.byParty, p.name)
	}
	if noAll, noSingle := g.allParties.remove(w), g.singleParty.remove(w); noAll && noSingle {
		delete(s.byCoverage, g.coverage.Digest)
		delete(s.globGroups, g)
		for _, agent := range g.coverage.Names {
			if s.byAgent[agent].groups.remove(g) {
				delete(s.byAgent, agent)
			}
		}
	}
}

type set[T comparable] map[T]struct{}

func (s set[T]) remove(item T) (isEmpty bool) {
	delete(s, item)
	return len(s) == 0
}
