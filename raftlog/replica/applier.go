package replica

import (
	"errors"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
)

const (
	// maxStepBytes is how much is applied before the lock is released for readers.
	maxStepBytes = 1 << 20
	// entryOverheadBytes approximates what the raft log adds to an entry.
	entryOverheadBytes = 256
)

// Applier changes a replica. Only BeginCapture may be called concurrently with its other methods.
type Applier struct {
	data    *data
	sink    sink
	codec   entry.Codec
	results []state.Result
	fail    func(error)
}

func newApplier(d *data, segments *segment.Store, fail func(error)) *Applier {
	return &Applier{data: d, sink: sink{segments: segments, tail: &d.tail}, fail: fail}
}

// Step is the outcome of one Apply. Its slices are valid until the next.
type Step struct {
	// EntryCount entries were applied, which take about LogBytes in the raft log.
	EntryCount, LogBytes int
	// Results has those of the commands from the given origin.
	Results []state.Result
	// ChangedIDs names the keys, publications and slots whose feeds must be checked again.
	ChangedIDs []state.ID
	// HasDroppedSegments is set if a trim has left files that only a snapshot can release.
	HasDroppedSegments bool
}

// Apply applies at least the first of the committed entries. Their effects are visible to queries when it returns.
func (a *Applier) Apply(entries []*raft.Log, origin uint64) (step Step) {
	// A disk that hangs blocks this goroutine here, where it does not hold the lock.
	a.sink.segments.AwaitCapacity()
	d := a.data
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(a.results)
	a.results, a.sink.changedIDs, a.sink.hasDroppedSegments = a.results[:0], a.sink.changedIDs[:0], false
	for ; step.EntryCount < len(entries) && step.LogBytes < maxStepBytes; step.EntryCount++ {
		e := entries[step.EntryCount]
		if e.Type == raft.LogCommand {
			size, err := a.codec.Decode(e.Data, func(c state.Command, now uint64) { a.applyCommand(c, now, origin) })
			if err != nil {
				a.fail(err)
			}
			step.LogBytes += size + entryOverheadBytes
		}
		d.lastApplied = entry.ID{Index: e.Index, Term: e.Term}
	}
	a.sink.flushChunk()
	d.publish()
	step.Results, step.ChangedIDs, step.HasDroppedSegments = a.results, a.sink.changedIDs, a.sink.hasDroppedSegments
	return step
}

func (a *Applier) applyCommand(c state.Command, now, origin uint64) {
	isAwaited := c.Origin() == origin && c.Seq() != 0
	value, err := a.data.state.Apply(c, now, isAwaited)
	if errors.Is(err, state.ErrUndecodable) {
		a.fail(err)
	}
	if isAwaited {
		a.results = append(a.results, state.Result{Seq: c.Seq(), Value: value, Err: err})
	}
}

// publish updates the copies that are read without the lock, which the caller holds.
func (d *data) publish() {
	d.head.Store(d.state.Head)
	d.featureLevel.Store(int32(d.state.FeatureLevel()))
	d.appliedIndex.Store(d.lastApplied.Index)
}

// Snapshot is a replica at one entry. It lists the segments and does not contain them.
type Snapshot struct {
	LastEntry entry.ID
	Segments  []segment.Info
	State     *state.Snapshot
}

// BeginCapture returns a function that returns the replica as it is now, and that must be called.
// That function copies the tables in steps, between which entries are applied.
func (a *Applier) BeginCapture() (finish func() Snapshot) {
	d := a.data
	d.mu.Lock()
	defer d.mu.Unlock()
	lastEntry, segments, capture := d.lastApplied, a.sink.segments.List(), d.state.BeginCapture()
	return sync.OnceValue(func() Snapshot { return Snapshot{lastEntry, segments, capture(d.mu.RLocker())} })
}

// Restore replaces the replica with a durable snapshot, which must not be used again.
// It deletes the records that the snapshot does not list.
func (a *Applier) Restore(snapshot Snapshot) error {
	s, err := state.Restore(snapshot.State, &a.sink)
	if err != nil {
		return err
	}
	d := a.data
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := a.sink.segments.Reset(snapshot.Segments, s.ActiveBytes > 0); err != nil {
		return err
	}
	d.state, d.tail, d.lastApplied = s, Tail{previousCursor: s.Last}, snapshot.LastEntry
	d.publish()
	return nil
}

// Recover is [state.State.Recover]. It counts as an entry in a term above minTerm and that of every applied entry.
func (a *Applier) Recover(minTerm uint64) error {
	d := a.data
	d.mu.Lock()
	defer d.mu.Unlock()
	// The trim that covers any discarded records was only in the lost nodes' logs.
	through := a.sink.segments.FindLastDiscarded()
	err := d.state.Recover(through, func(agents []string) ([]uint64, error) {
		seqs, _, err := a.sink.segments.FindNextSeqs(agents, through)
		return seqs, err
	})
	d.lastApplied = entry.ID{Index: d.lastApplied.Index + 1, Term: max(minTerm, d.lastApplied.Term) + 1}
	d.publish()
	return err
}
