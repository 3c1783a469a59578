package raftlog

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/snapshot"
)

// fsm is raft's state machine. It applies committed entries to the replica, and passes the
// outcome on: to the readers, to the snapshot scheduler, and to the proposers that await it.
type fsm struct {
	*replica.Replica
	ctx         context.Context
	applier     *replica.Applier
	segments    *segment.Store
	group       *consensus.Group
	hub         *reader.Hub
	snapshots   *snapshot.Manager
	beforeApply func()

	// applyStart is when the step in progress began, or nil.
	applyStart atomic.Pointer[time.Time]
}

func (f *fsm) Apply(e *raft.Log) any { return f.ApplyBatch([]*raft.Log{e})[0] }

// ApplyBatch returns no results to raft.
func (f *fsm) ApplyBatch(entries []*raft.Log) []any {
	// During shutdown raft can drop one batch and deliver the next.
	if f.ctx.Err() == nil {
		last := entries[len(entries)-1]
		f.group.AnnounceCommit(entry.ID{Index: last.Index, Term: last.Term})
		for remaining := entries; len(remaining) > 0; {
			remaining = remaining[f.applyStep(remaining):]
		}
	}
	return make([]any, len(entries))
}

func (f *fsm) applyStep(entries []*raft.Log) (appliedCount int) {
	if f.applyStart.Store(new(time.Now())); f.beforeApply != nil {
		f.beforeApply()
	}
	step := f.applier.Apply(entries, f.group.Proposer.Origin())
	f.applyStart.Store(nil)
	f.hub.NotifyApplied(step.ChangedIDs)
	f.group.Proposer.Complete(step.Results)
	f.group.NotifyApplied()
	if f.snapshots.Scheduler.AddAppliedBytes(step.LogBytes); step.HasDroppedSegments {
		f.snapshots.Scheduler.RequestSnapshot()
	}
	return step.EntryCount
}

func (f *fsm) GetApplyDuration() (duration time.Duration) {
	if start := f.applyStart.Load(); start != nil {
		duration = time.Since(*start)
	}
	return max(duration, f.segments.GetWriteDuration())
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	// A batch may have been dropped: see ApplyBatch.
	if f.ctx.Err() != nil {
		return nil, raft.ErrRaftShutdown
	}
	return f.snapshots.Capture(), nil
}

func (f *fsm) Restore(io.ReadCloser) error {
	f.snapshots.Install()
	f.hub.NotifyApplied(nil)
	f.hub.CheckAll()
	f.group.NotifyApplied()
	return nil
}
