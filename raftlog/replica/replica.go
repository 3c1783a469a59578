// Package replica is this node's copy of the replicated state and of the newest records.
//
// One Applier changes it, and any goroutine may query it. The lock and the state never leave this package:
// a query returns copies, or rows that are immutable. A query sees only what this node has applied, so a
// linearizable read passes a read barrier first.
package replica

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/state"
)

// Replica groups the queries by subject.
type Replica struct {
	Agents       Agents
	Publications Publications
	Slots        Slots
	Keys         Keys
	Feeds        Feeds

	data *data
}

// data is shared by the queries and the Applier.
type data struct {
	now func() uint64

	// mu keeps the state, the tail and the segments consistent with each other.
	mu          sync.RWMutex
	state       *state.State
	tail        Tail
	lastApplied entry.ID

	// These copies can be read while an apply holds mu.
	head, appliedIndex atomic.Uint64
	featureLevel       atomic.Int32

	// longScans lets one long scan run at a time.
	longScans sync.Mutex
}

// New returns a replica that must be restored before its first query. now gives the cluster's time in microseconds.
// fail is called for a corrupt entry or a failed write, and must not return.
func New(segments *segment.Store, now func() uint64, fail func(error)) (*Replica, *Applier) {
	d := &data{now: now}
	return &Replica{Agents{d}, Publications{d}, Slots{d}, Keys{d}, Feeds{d}, d}, newApplier(d, segments, fail)
}

// Now is the cluster's time in microseconds.
func (r *Replica) Now() uint64 { return r.data.now() }

// Head is the state's hybrid logical clock.
func (r *Replica) Head() uint64 { return r.data.head.Load() }

// AppliedIndex is the index of the last raft entry that has been applied.
func (r *Replica) AppliedIndex() uint64 { return r.data.appliedIndex.Load() }

// FeatureLevel is the level that this replica has applied. The cluster's may be higher, never lower.
func (r *Replica) FeatureLevel() int { return int(r.data.featureLevel.Load()) }

// GetMetadata returns the part of the state that is not a table.
func (r *Replica) GetMetadata() state.Metadata {
	defer r.data.lockForRead().RUnlock()
	return r.data.state.Metadata
}

// GetIdempotencyStats is [state.State.GetIdempotencyStats].
func (r *Replica) GetIdempotencyStats() (keyCount int, lastEvictedAge time.Duration) {
	defer r.data.lockForRead().RUnlock()
	return r.data.state.GetIdempotencyStats()
}

// HasDueExpiry reports whether the next command will remove an expired key or session slot.
func (r *Replica) HasDueExpiry() bool {
	now := r.Now()
	defer r.data.lockForRead().RUnlock()
	return r.data.state.HasDueExpiry(now)
}

// GetTail returns the newest records, and the cursor of the last one.
func (r *Replica) GetTail() (tail Tail, lastCursor uint64) {
	defer r.data.lockForRead().RUnlock()
	return r.data.tail, r.data.state.Last
}

// lockForRead is used as "defer d.lockForRead().RUnlock()".
func (d *data) lockForRead() *sync.RWMutex {
	d.mu.RLock()
	return &d.mu
}
