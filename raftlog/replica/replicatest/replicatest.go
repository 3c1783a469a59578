// Package replicatest runs a replica without raft, for the tests of the packages that read one.
package replicatest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
)

const origin = 7

// Fixture applies each command at once, at the newest feature level. It is safe for concurrent use.
type Fixture struct {
	*replica.Replica
	Segments *segment.Store
	// OnApplied, if set, is called after each command.
	OnApplied func(changedIDs []state.ID)

	t       testing.TB
	mu      sync.Mutex
	applier *replica.Applier
	codec   entry.Codec
}

// New returns an empty replica in a temporary directory. It reads the time package's clock, so it follows testing/synctest.
func New(t testing.TB) *Fixture {
	t.Helper()
	f := &Fixture{t: t}
	fail := func(err error) { panic(err) }
	segments, err := segment.Open(t.TempDir(), fail)
	f.requireNoError(err)
	t.Cleanup(func() { f.requireNoError(segments.Close()) })
	f.Segments = segments
	f.Replica, f.applier = replica.New(segments, func() uint64 { return uint64(time.Now().UnixMicro()) }, fail)
	f.requireNoError(f.applier.Restore(replica.Snapshot{State: state.New(nil).TakeSnapshot()}))
	f.Run(&state.SetLevel{Level: state.MaxLevel})
	return f
}

func (f *Fixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Propose stamps and applies a command, and returns its result.
func (f *Fixture) Propose(_ context.Context, c state.Command) (any, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	index := f.AppliedIndex() + 1
	c.Stamp(origin, index, index, f.Head())
	step := f.applier.Apply([]*raft.Log{{Index: index, Term: 1, Data: f.codec.EncodeGroup(f.Now(), []state.Command{c})[0]}}, origin)
	if f.OnApplied != nil {
		f.OnApplied(step.ChangedIDs)
	}
	return step.Results[0].Value, step.Results[0].Err
}

// ProposeOp is Propose for an operation of the root key.
func (f *Fixture) ProposeOp(ctx context.Context, op state.Op) (any, error) {
	c, err := state.Encode(op, state.RootID)
	if err != nil {
		return nil, err
	}
	return f.Propose(ctx, c)
}

// Run is ProposeOp for an operation that must succeed.
func (f *Fixture) Run(op state.Op) any {
	f.t.Helper()
	result, err := f.ProposeOp(context.Background(), op)
	f.requireNoError(err)
	return result
}

// Write appends a batch and returns its records.
func (f *Fixture) Write(fields ...record.Fields) []record.Record {
	f.t.Helper()
	batch := state.NewBatch(state.RootID, state.IdempotencyKey{}, 0)
	for i := range fields {
		batch.Add(&fields[i], state.Conditions{})
	}
	result, err := f.Propose(context.Background(), batch.Command())
	f.requireNoError(err)
	return result.(*state.AppendResult).Records
}

// Capture returns a snapshot of the replica.
func (f *Fixture) Capture() replica.Snapshot { return f.applier.BeginCapture()() }

// Reload restores the replica from its own snapshot, after which its records are only on disk.
func (f *Fixture) Reload() {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requireNoError(f.Segments.Sync())
	f.requireNoError(f.applier.Restore(f.applier.BeginCapture()()))
}

// ListCursors returns the cursor of each record.
func ListCursors(records []record.Record) (cursors []uint64) {
	for _, r := range records {
		cursors = append(cursors, r.Cursor())
	}
	return cursors
}

// AgentNames are those of NewRandomBatch. The last is rare.
var AgentNames = []string{"a", "b", "c", "rare"}

// NewRandomBatch returns records of many sizes, so that they cross blocks, chunks and segments.
func NewRandomBatch(random *rand.Rand) []record.Fields {
	fields := make([]record.Fields, 1+random.IntN(60))
	for i := range fields {
		f := &fields[i]
		f.Agent, f.Type = []byte(AgentNames[random.IntN(301)/100]), []byte{"xy"[random.IntN(2)]}
		f.Payload = fmt.Appendf(nil, "%q", strings.Repeat("p", random.IntN(1<<random.IntN(14))))
		if random.IntN(3) == 0 {
			f.Audience = []string{fmt.Sprint("party", random.IntN(3))}
		}
	}
	return fields
}

// WaitUntil polls a condition for up to a minute.
func WaitUntil(t testing.TB, description string, isMet func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !isMet(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", description)
		}
	}
}
