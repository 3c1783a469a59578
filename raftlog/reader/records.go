package reader

import (
	"bytes"
	"errors"
	"math"

	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/view"
)

// AllRecords is the view of the server itself.
var AllRecords = view.View{Coverage: view.AllAgents, Party: view.Party{All: true}}

// Records opens readers on a replica, and looks up single records.
type Records struct {
	replica  *replica.Replica
	segments *segment.Store
}

// NewRecords returns the records of a replica.
func NewRecords(r *replica.Replica, segments *segment.Store) Records { return Records{r, segments} }

// NewReader reads the records of a fixed view that follow a position.
func (rs Records) NewReader(v view.View, after state.RecordPosition) *Reader {
	return &Reader{LastCovered: after, replica: rs.replica, view: v, position: after.Cursor, scanner: segment.Scanner{Store: rs.segments, Agents: v.Coverage.Names}}
}

// NewFeedReader reads a feed, and follows the changes to its scope.
func (rs Records) NewFeedReader(feed *state.Feed) *Reader {
	r := rs.NewReader(feed.View, feed.Start)
	r.feed = feed
	return r
}

// OpenFeed authorizes a request against this replica and resolves its start, including a strand's seq.
func (rs Records) OpenFeed(r *state.FeedRequest) (*state.Feed, error) {
	feed, err := rs.replica.Feeds.Open(r)
	switch {
	case err != nil || !feed.IsStrand:
	case r.StartsAtSeq():
		feed.Start, err = rs.FindPositionBySeq(r.Agent, *r.AfterSeq)
		if feed.SeqsValidThrough != math.MaxUint64 && (feed.Start.Cursor > feed.SeqsValidThrough || problem.Is(err, problem.CursorAhead)) {
			err = problem.New(problem.ViewChanged, "after_seq %d was saved before a recovery that discarded that record: rebuild from an earlier position", *r.AfterSeq)
		}
	default:
		feed.Start, err = rs.findPositionByCursor(r.Agent, feed.Start.Cursor)
	}
	return feed, err
}

// ReadAfter copies up to limit records of a view that follow a cursor.
func (rs Records) ReadAfter(v view.View, after uint64, limit int) (records []record.Record, err error) {
	r := rs.NewReader(v, state.RecordPosition{Cursor: after})
	for isDone := false; !isDone && err == nil && len(records) < limit; {
		isDone, err = r.Read(view.Limit{Records: limit - len(records), Bytes: min(limit<<10, maxScanBytes)}, func(c *record.Chunk, indexes []int32) int {
			for _, i := range indexes {
				records = append(records, bytes.Clone(c.At(int(i))))
			}
			return 0
		})
	}
	return records, err
}

// FindByID returns a record, unless it is outside the view or has been removed.
func (rs Records) FindByID(v view.View, id record.ID) (record.Record, error) {
	found, err := rs.ReadAfter(AllRecords, id.Cursor()-1, 1)
	switch {
	case err != nil && !problem.Is(err, problem.CursorExpired):
		return nil, err
	case len(found) == 0 || found[0].ID() != id || !v.Contains(found[0].Draft()):
		return nil, problem.New(problem.NotFound, "this agent has no record %s", id.AppendText(nil))
	}
	return found[0], nil
}

// GetAppended returns the count records of an append. It reads the log only for a batch first written at level 1.
func (rs Records) GetAppended(result *state.AppendResult, count int) ([]record.Record, error) {
	if result.Records != nil {
		return result.Records, nil
	}
	records, err := rs.ReadAfter(AllRecords, result.First-1, count)
	if problem.Is(err, problem.CursorExpired) {
		p := *problem.From(err)
		p.Detail = "this batch was written before, and retention has since removed its records: do not send it again"
		return nil, &p
	}
	return records, err
}

// FindPositionBySeq returns the position of an agent's record, or for seq 0 the position before its first.
func (rs Records) FindPositionBySeq(agent string, seq uint64) (state.RecordPosition, error) {
	switch a := rs.replica.Agents.Get(agent); {
	case seq > a.Seq:
		return state.RecordPosition{}, problem.New(problem.CursorAhead, "after_seq is %d, but the last seq of %s is %d", seq, agent, a.Seq)
	case seq < a.Trimmed.Seq:
		p := problem.From(state.NewExpiredError(a.Trimmed.Cursor))
		p.Seq = &a.Trimmed.Seq
		return state.RecordPosition{}, p
	case seq == a.Trimmed.Seq:
		return state.RecordPosition{Seq: seq, Cursor: state.NormalizeCursor(a.Trimmed.Cursor)}, nil
	case seq == a.Seq:
		return state.RecordPosition{Seq: seq, Cursor: a.Cursor}, nil
	}
	cursor, err := rs.segments.FindCursor(agent, seq)
	if errors.Is(err, segment.ErrTrimmed) && rs.replica.Agents.Get(agent).Trimmed.Seq >= seq {
		return rs.FindPositionBySeq(agent, seq)
	}
	return state.RecordPosition{Seq: seq, Cursor: cursor}, err
}

// findPositionByCursor pairs a cursor with the seq of the agent's last record up to it.
func (rs Records) findPositionByCursor(agent string, cursor uint64) (state.RecordPosition, error) {
	seq := rs.replica.Agents.Get(agent).Seq
	next, err := rs.ReadAfter(view.View{Coverage: view.NewCoverage([]string{agent}), Party: AllRecords.Party}, cursor, 1)
	if len(next) > 0 {
		seq = next[0].Seq() - 1
	}
	return state.RecordPosition{Seq: seq, Cursor: cursor}, err
}
