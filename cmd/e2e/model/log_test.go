package model

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"sort"

	"github.com/plaitlog/plait/cmd/e2e/probe"
)

// endOfLog is above every cursor.
const endOfLog = math.MaxInt64

// record is an acknowledged write. The model keeps it after retention has removed it.
type record struct {
	cursor, seq                     int64
	id, agent, recordType, audience string
}

func (r record) String() string {
	return fmt.Sprintf("%s#%d cursor=%d type=%s audience=%q", r.agent, r.seq, r.cursor, r.recordType, r.audience)
}

// getRecords returns the records with after < cursor <= through.
func (s *simulation) getRecords(after, through int64) []record {
	countThrough := func(cursor int64) int {
		return sort.Search(len(s.records), func(index int) bool { return s.records[index].cursor > cursor })
	}
	return s.records[countThrough(after):countThrough(max(after, through))]
}

// findRecord returns the first record with after < cursor <= through that matches.
func (s *simulation) findRecord(after, through int64, matches func(record) bool) (record, bool) {
	records := s.getRecords(after, through)
	if index := slices.IndexFunc(records, matches); index >= 0 {
		return records[index], true
	}
	return record{}, false
}

func (s *simulation) countRecords(after, through int64, matches func(record) bool) (count int64) {
	for _, r := range s.getRecords(after, through) {
		if matches(r) {
			count++
		}
	}
	return count
}

// findLastCursor returns the cursor of the newest record that matches, or 0.
func (s *simulation) findLastCursor(matches func(record) bool) int64 {
	for _, r := range slices.Backward(s.records) {
		if matches(r) {
			return r.cursor
		}
	}
	return 0
}

func (s *simulation) getLastCursor() int64 {
	return s.findLastCursor(func(record) bool { return true })
}

// getTrimmed returns the cursor through which retention has removed records. Retention runs concurrently, so a
// check takes the value from before a request as a lower bound, and the one from after it as an upper bound.
func (s *simulation) getTrimmed() int64 {
	return s.root.WithoutValidation().Get("/v1/cluster").ExpectOK().Int("earliest")
}

// coverage is the agents of a publication during one period.
type coverage struct {
	// agents is nil for all of them.
	agents []string
	// startHead is the head of the log, and trimmed is getTrimmed, just after the change that began the period.
	startHead, trimmed int64
}

func (c coverage) covers(r record) bool { return c.agents == nil || slices.Contains(c.agents, r.agent) }

// coverageHistory is consecutive periods, oldest first.
type coverageHistory []coverage

func (h coverageHistory) everCovers(r record) bool {
	return slices.ContainsFunc(h, func(c coverage) bool { return c.covers(r) })
}

func (h coverageHistory) alwaysCovers(r record) bool {
	return !slices.ContainsFunc(h, func(c coverage) bool { return !c.covers(r) })
}

// sinceCursor returns the periods in which the server can have sent an event with this cursor.
func (h coverageHistory) sinceCursor(cursor int64) coverageHistory {
	for len(h) > 1 && h[1].startHead < cursor {
		h = h[1:]
	}
	return h
}

// wasTrimmedBeforeAdded reports whether r was already trimmed when its agent last joined the publication.
func (h coverageHistory) wasTrimmedBeforeAdded(r record) bool {
	for index := len(h) - 1; index > 0; index-- {
		if h[index].covers(r) && !h[index-1].covers(r) {
			return r.cursor <= h[index].trimmed
		}
	}
	return false
}

type publication struct {
	probe.Publication
	s       *simulation
	history coverageHistory
	slots   []*slotReader
	// lastCoveredCursor is the newest record that any period before the present one covered while it lasted.
	lastCoveredCursor int64
}

func (s *simulation) createPublication(agents []string) *publication {
	return &publication{Publication: s.root.CreatePublication(agents...), s: s, history: coverageHistory{{agents: agents}}}
}

func (p *publication) getCoverage() coverage { return p.history[len(p.history)-1] }

// changeAgents adds or removes one agent, or switches between a list and all agents.
func (p *publication) changeAgents() {
	s, previous := p.s, p.getCoverage()
	agents := slices.Clone(previous.agents)
	agent := pickRandom(s, agentNames...)
	switch index := slices.Index(agents, agent); {
	case agents != nil && s.random.IntN(10) == 0:
		agents = nil
	case index < 0:
		agents = append(agents, agent)
	case len(agents) > 1:
		agents = slices.Delete(agents, index, index+1)
	}
	slices.Sort(agents)

	trimmedBefore := s.getTrimmed()
	s.root.Do(http.MethodPatch, p.Path, M{"agents": agents}).ExpectOK()
	status := s.root.Get("/v1/cluster").ExpectOK()
	next := coverage{agents: agents, startHead: status.Int("head"), trimmed: status.Int("earliest")}
	p.history, p.lastCoveredCursor = append(p.history, next), max(p.lastCoveredCursor, s.findLastCursor(previous.covers))
	s.logOperation(nil, "set the agents of %s to %q, trimmed=%d", p.Name, agents, next.trimmed)
	for _, slot := range p.slots {
		slot.verifyCoverageChange(previous, next, trimmedBefore)
	}
}
