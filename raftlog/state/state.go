// Package state implements the replicated state machine.
//
// It reads no clock, disk or network: time arrives with each command, so replicas that apply the same commands reach the
// same state. Publications, slots and keys are copied on write, so a pointer to one stays safe to read after the caller
// has released its lock.
package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/plaitlog/plait/raftlog/failpoint"
	"github.com/plaitlog/plait/raftlog/problem"
	"github.com/plaitlog/plait/raftlog/record"
)

// The limits on a cluster's tables.
const (
	MaxAgents              = 2_000_000
	MaxPublications        = 100_000
	MaxPublicationAgents   = 10_000
	MaxPublicationPatterns = 32
	MaxSlots               = 1_000_000
	MaxKeys                = 1_000_000
	MaxGrants              = 1000
)

// Sink executes the side effects of commands.
type Sink interface {
	// Append stores a record and returns it.
	Append(d record.Draft, cursor, seq, salt uint64) record.Record
	// Roll seals the active segment.
	Roll()
	// Trim drops the segments whose last cursor is at most through.
	Trim(through uint64)
	// NotifyChanged reports a changed publication, slot or key, whose streams must be revalidated.
	NotifyChanged(ID)
}

// State is the replicated state, except for the records themselves.
type State struct {
	Strands
	Publications *PublicationTable
	Slots        *SlotTable
	Keys         *KeyTable

	usage       usageTable
	origins     originTable
	generations retiredGenerations
	idempotency *idempotencyTable

	appender appender
	sink     Sink
}

// DefaultSegmentBytes is the segment size, unless the log's size limit requires a smaller one.
const DefaultSegmentBytes = 64 << 20 >> failpoint.SizeShift

// New returns the state of an empty log.
func New(sink Sink) *State { return newState(sink, 0, newIdempotencyTable(0, 0)) }

func newState(sink Sink, agentCount int, idempotency *idempotencyTable) *State {
	usage := usageTable{}
	s := &State{
		Strands:      Strands{Metadata: Metadata{SegmentBytes: DefaultSegmentBytes}, Agents: newAgentTable(agentCount)},
		Publications: newPublicationTable(), Slots: newSlotTable(usage), Keys: newKeyTable(usage), usage: usage,
		origins: originTable{}, idempotency: idempotency, sink: sink,
	}
	s.appender = appender{strands: &s.Strands, idempotency: s.idempotency, sink: sink}
	return s
}

// ErrDuplicateCommand is the result of a command that may have been applied before. It changes nothing.
var ErrDuplicateCommand = problem.New(problem.OutcomeUnknown,
	"the request may have been carried out, but this node did not see its result: send it again under the same idempotency key")

// Apply executes one command. now is the leader's time in microseconds. Unless needsResult is set, it may omit the
// result's value.
func (s *State) Apply(c Command, now uint64, needsResult bool) (any, error) {
	if s.ID == 0 || s.HasDiscontinuity {
		s.beginHistory(c.Origin(), now)
	}
	s.Time, s.Head = now, max(s.Head+1, now)
	s.Keys.revokeExpired(s.nowMs(), s.sink)
	s.expireSessionSlots()
	if c.Kind() == KindBarrier {
		return nil, nil
	}
	if !s.origins.admitCommand(c, &s.Metadata) {
		return nil, ErrDuplicateCommand
	}
	caller, err := s.FindKey(c.callerID(), now)
	if err != nil {
		return nil, err
	}
	switch c.Kind() {
	case KindAppend, KindAppendEach:
		return s.appender.appendBatch(c, caller, needsResult)
	case KindProgress:
		return nil, s.applyProgress(c.body())
	}
	op, err := c.decodeOp()
	if err != nil {
		return nil, err
	}
	return op.apply(s, caller)
}

// HasDueExpiry reports whether a command at now, in microseconds, would remove an expired key or session slot.
func (s *State) HasDueExpiry(now uint64) bool {
	_, hasExpiredKey := s.Keys.byExpiry.findFirst(int64(now / 1000))
	return hasExpiredKey || s.Slots.findExpired(int64(now/1000)) != nil
}

// Recover prepares the state to continue as a new cluster of one, which may have lost commands after Head. Unless it is 0, the
// records through discardedThrough are gone, and findNextSeqs returns each sorted agent's first seq after them, or 0 for none.
func (s *State) Recover(discardedThrough uint64, findNextSeqs func(agents []string) ([]uint64, error)) error {
	s.migrateFromLevel1()
	if s.HasDiscontinuity, s.Removed, s.VoterLimits = true, nil, nil; s.ID != 0 {
		s.Recoveries = append(s.Recoveries, s.Head)
	}
	if discardedThrough <= s.Trimmed {
		return nil
	}
	names := slices.Sorted(maps.Keys(s.Agents.rows))
	nextSeqs, err := findNextSeqs(names)
	if err != nil {
		return err
	}
	op := &Trim{From: s.Trimmed, Last: map[string]RecordPosition{}, Forced: true}
	for i, name := range names {
		a := s.Agents.Get(name)
		if lastSeq := cmp.Or(nextSeqs[i], a.Seq+1) - 1; lastSeq > a.Trimmed.Seq {
			op.Last[name] = RecordPosition{lastSeq, min(a.Cursor, discardedThrough)}
		}
	}
	_, err = op.apply(s, Root)
	return err
}

func newLimitError(resource string, limit int) error {
	return problem.New(problem.LimitExceeded, "the cluster has reached its limit of %d %s", limit, resource)
}
