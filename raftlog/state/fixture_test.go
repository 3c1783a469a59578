package state

import (
	"bytes"
	"cmp"
	"slices"
	"testing"

	"github.com/plaitlog/plait/raftlog/record"
)

// epoch is the leader's time at the start of a test, in microseconds.
const startTime = 1_800_000_000_000_000

// fixture is a state machine whose records are kept in memory.
type fixture struct {
	*State
	records []record.Record
	now     uint64
	seq     uint64
}

func newFixture() *fixture {
	f := &fixture{now: startTime}
	f.State = New(f)
	return f
}

func (f *fixture) Append(d record.Draft, cursor, seq, salt uint64) record.Record {
	f.records = append(f.records, record.Append(nil, d, cursor, seq, salt))
	return f.records[len(f.records)-1]
}

func (f *fixture) Roll()            {}
func (f *fixture) Trim(uint64)      {}
func (f *fixture) NotifyChanged(ID) {}

func (f *fixture) stampCommand(c Command) Command {
	f.seq++
	c.Stamp(7, f.seq, 1, f.Head)
	return c
}

func (f *fixture) applyCommand(c Command) (any, error) {
	return f.Apply(f.stampCommand(c), f.now, true)
}

func (f *fixture) applyOp(op Op, caller ID) (any, error) {
	c, err := Encode(op, caller)
	if err != nil {
		return nil, err
	}
	return f.applyCommand(c)
}

// encodeSorted encodes a snapshot of s with its rows sorted, so that two can be compared.
func encodeSorted(t testing.TB, s *State) []byte {
	t.Helper()
	return encodeSortedSnapshot(t, s.TakeSnapshot())
}

func encodeSortedSnapshot(t testing.TB, snapshot *Snapshot) []byte {
	t.Helper()
	slices.SortFunc(snapshot.Agents, func(a, b *Agent) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(snapshot.Publications, func(a, b *Publication) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(snapshot.Slots, func(a, b *Slot) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(snapshot.Keys, func(a, b *Key) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(snapshot.queues, func(a, b *queueContents) int { return a.scope.compare(b.scope) })
	var b bytes.Buffer
	if err := snapshot.Encode(&b); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

// reload returns the fixture as restored from its snapshot.
func (f *fixture) reload(t testing.TB) *fixture {
	t.Helper()
	snapshot, err := DecodeSnapshot(bytes.NewReader(encodeSorted(t, f.State)))
	if err != nil {
		t.Fatal(err)
	}
	restored := &fixture{records: slices.Clone(f.records), now: f.now, seq: f.seq}
	if restored.State, err = Restore(snapshot, restored); err != nil {
		t.Fatal(err)
	}
	return restored
}
