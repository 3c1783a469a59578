package retention

import (
	"cmp"
	"maps"
	"slices"

	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// These bound one trim command.
const (
	maxTrimAgents    = 50_000
	maxTrimPositions = 50_000
	maxTrimBytes     = 4 * state.DefaultSegmentBytes
)

// planTrim scans the records to remove. The state machine needs each agent's last one, and
// the counts from which it reports what each slot loses, and cannot read records itself.
func planTrim(records reader.Records, inputs replica.TrimInputs, through uint64, isForced bool) (op *state.Trim, hasMore bool, err error) {
	counter := trimCounter{agents: map[string]*agentTrim{}, readCounts: map[state.ID]state.ReadCounts{}}
	counter.positions = slices.SortedFunc(maps.Keys(inputs.Positions), func(a, b replica.SlotPosition) int { return cmp.Compare(a.Cursor, b.Cursor) })
	r := records.NewReader(reader.AllRecords, state.RecordPosition{Cursor: inputs.Trimmed})
	for isDone, isStopped := false, false; !isDone && !isStopped && !hasMore && err == nil; {
		isDone, err = r.Read(view.Limit{Bytes: 512 << 10}, func(c *record.Chunk, indexes []int32) int {
			for _, i := range indexes {
				rec := c.At(int(i))
				if isStopped = isStopped || rec.Cursor() > through || !isForced && inputs.Holds.IsHeld(rec.Draft().Agent(), rec.Cursor()); isStopped {
					break
				}
				counter.add(rec)
			}
			return 0
		})
		hasMore = !isStopped && (len(counter.agents) > maxTrimAgents || len(inputs.Positions)-len(counter.positions) > maxTrimPositions || r.ScannedBytes > maxTrimBytes)
	}
	op = &state.Trim{From: inputs.Trimmed, Last: map[string]state.RecordPosition{}, Forced: isForced, Read: counter.readCounts}
	for name, agent := range counter.agents {
		op.Last[name] = agent.last
	}
	return op, hasMore, err
}

type trimCounter struct {
	agents      map[string]*agentTrim
	recordCount uint64
	// positions has those that no record has passed yet, in ascending order.
	positions  []replica.SlotPosition
	readCounts map[state.ID]state.ReadCounts
}

type agentTrim struct {
	last        state.RecordPosition
	recordCount uint64
}

// add takes the records in cursor order.
func (c *trimCounter) add(r record.Record) {
	for ; len(c.positions) > 0 && c.positions[0].Cursor < r.Cursor(); c.positions = c.positions[1:] {
		p, cursor := c.positions[0].Publication, c.positions[0].Cursor
		counts := append(c.readCounts[p.ID].Counts, state.ReadCount{Position: cursor, Records: c.countCovered(p)})
		c.readCounts[p.ID] = state.ReadCounts{Digest: p.Coverage.Digest, Counts: counts}
	}
	agent := c.agents[string(r.Draft().Agent())]
	if agent == nil {
		agent = &agentTrim{}
		c.agents[string(r.Draft().Agent())] = agent
	}
	agent.last, agent.recordCount, c.recordCount = state.RecordPosition{Seq: r.Seq(), Cursor: r.Cursor()}, agent.recordCount+1, c.recordCount+1
}

func (c *trimCounter) countCovered(p *state.Publication) (count uint64) {
	if p.Coverage == view.AllAgents {
		return c.recordCount
	}
	for _, agent := range view.FilterCovered(p.Coverage, c.agents) {
		count += agent.recordCount
	}
	return count
}
