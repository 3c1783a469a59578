// Package raftlog keeps every strand's records in one replicated order. It opens and connects the packages below it.
//
// A command whose proposal has succeeded is on a majority's disks and in this replica. After a read barrier, this
// replica has everything that any node acknowledged before it. Records come out through the reader package alone.
package raftlog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/disk"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/replica"
	"github.com/plaitlog/plait/raftlog/retention"
	"github.com/plaitlog/plait/raftlog/segment"
	"github.com/plaitlog/plait/raftlog/snapshot"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/wal"
)

// Config describes one replica.
type Config struct {
	Dir string
	// ID belongs to the data directory permanently. Name is for display, and may change.
	ID, Name string
	Channels consensus.Channels
	// Now returns the cluster's time, and whether enough clocks are known to trust it.
	Now func() (time.Time, bool)
	// GetPeerLevel returns the feature level that another member supports, or 0 if that is unknown.
	GetPeerLevel func(id string) int
	// GetPeerLimits returns the retention limits that another member has reported, or nil.
	GetPeerLimits func(id string) *state.RetentionLimits
	// ForceSingleMember makes this node the only member, whatever the stored configuration says.
	ForceSingleMember bool
	// SnapshotBytes is how much is applied between snapshots.
	SnapshotBytes int64
	Retention     state.RetentionLimits
	// ExpendablePattern is as in snapshot.Config.
	ExpendablePattern string
	// Fail stops the process at once. It is called for corrupt data, and for a failed write.
	Fail func(error)

	// beforeApply lets a test block the state machine.
	beforeApply func()
}

// Log is one node's replica and its part in the raft group.
type Log struct {
	Node       *consensus.Node
	Membership *consensus.Membership
	Health     *consensus.Health
	Proposer   *consensus.Proposer
	Outbox     *consensus.Outbox
	Barrier    *consensus.Barrier

	Replica   *replica.Replica
	Records   reader.Records
	Hub       *reader.Hub
	Snapshots *snapshot.Manager
	Disk      *disk.Monitor

	config   Config
	group    *consensus.Group
	raftLog  *wal.Store
	segments *segment.Store
	cancel   context.CancelFunc
	tasks    sync.WaitGroup
}

// Open loads the replica in c.Dir, or creates an empty one, and starts raft.
func Open(c Config) (*Log, error) {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Log{config: c, cancel: cancel}
	if err := l.start(ctx); err != nil {
		cancel()
		return nil, err
	}
	trimmer := retention.NewTrimmer(leaderState{l.Node, l.Health, l.Proposer, l}, l.Replica, l.segments)
	for _, run := range []func(context.Context){l.Hub.Run, l.Disk.Run, l.segments.Scrub, trimmer.Run} {
		l.tasks.Go(func() { run(ctx) })
	}
	l.tasks.Go(func() { l.Snapshots.Run(ctx, l.Node.TakeSnapshot) })
	return l, nil
}

// leaderState is the retention.Consensus.
type leaderState struct {
	*consensus.Node
	*consensus.Health
	*consensus.Proposer
	*Log
}

// start restores the newest snapshot. Raft replays the entries after it.
func (l *Log) start(ctx context.Context) (err error) {
	c, self := l.config, consensus.Member{ID: l.config.ID, Name: l.config.Name}
	snapshots, err := wal.OpenSnapshotStore(c.Dir, c.Fail)
	if err != nil {
		return err
	}
	meta, newest, err := snapshot.ReadNewest(snapshots)
	if err != nil {
		return err
	}
	l.group = consensus.NewGroup(ctx, self, c.Channels, func() uint64 { return l.Replica.Head() })
	// The raft log holds up to two intervals, and must leave a small disk to the records.
	if l.Disk = disk.NewMonitor(c.Dir); l.Disk.TotalBytes() > 0 {
		c.SnapshotBytes = min(c.SnapshotBytes, l.Disk.TotalBytes()/16)
	}
	if meta != nil {
		l.Disk.SetSnapshotBytes(meta.Size)
	}
	logOptions := l.group.GetLogOptions(c.Fail)
	logOptions.IsDiskLow, logOptions.FileBytes = l.Disk.IsLow, int(min(c.SnapshotBytes/4, math.MaxInt32))
	// Restore deletes what the snapshot does not list, so the raft log is verified first.
	if l.raftLog, err = wal.Open(c.Dir, meta, logOptions); err != nil {
		return err
	}
	if l.segments, err = segment.Open(snapshot.GetSegmentDir(c.Dir), c.Fail); err != nil {
		return err
	}
	var applier *replica.Applier
	l.Replica, applier = replica.New(l.segments, func() uint64 {
		now, _ := c.Now()
		return uint64(now.UnixMicro())
	}, c.Fail)
	if err := applier.Restore(newest); err != nil {
		return err
	}
	l.Snapshots = snapshot.NewManager(snapshot.Config{
		Store: snapshots, Log: l.raftLog, Segments: l.segments, Applier: applier, Disk: l.Disk,
		ExpendablePattern: c.ExpendablePattern, IntervalBytes: c.SnapshotBytes, Fail: c.Fail,
	})
	if c.ForceSingleMember {
		if err := l.Snapshots.ForceConfiguration(l.Replica.AppliedIndex(), consensus.NewConfiguration(self)); err != nil {
			return fmt.Errorf("make this node the only member: %w", err)
		}
	}
	l.Records, l.Hub = reader.NewRecords(l.Replica, l.segments), reader.NewHub(l.Replica)
	l.Node, l.Proposer, l.Outbox = l.group.Node, l.group.Proposer, l.group.Outbox
	err = l.group.Start(consensus.Config{
		Log: l.raftLog, Snapshots: snapshots, Transfer: l.Snapshots.NewTransfer(l.Node.HasCommittedEntry), Now: c.Now,
		StateMachine: &fsm{Replica: l.Replica, ctx: ctx, applier: applier, segments: l.segments, group: l.group, hub: l.Hub, snapshots: l.Snapshots, beforeApply: c.beforeApply},
		// Committing the level first keeps a new cluster from serving any request under older rules.
		PlanFirstOp: l.PlanLevelChange, OnQuorumLost: l.Hub.CheckAll,
	})
	l.Membership, l.Health, l.Barrier = l.group.Membership, l.group.Health, l.group.Barrier
	return err
}

// GetMemberLevel returns the feature level that a member supports, or 0 if that is unknown.
func (l *Log) GetMemberLevel(id string) int {
	if id == l.config.ID {
		return state.MaxLevel
	}
	return l.config.GetPeerLevel(id)
}

// AgreeOnRetention compares the voters' retention limits.
func (l *Log) AgreeOnRetention() retention.Agreement {
	reported := map[string]*state.RetentionLimits{}
	for _, m := range l.Node.ListMembers() {
		switch {
		case m.Voter && m.ID == l.config.ID:
			reported[m.ID] = &l.config.Retention
		case m.Voter:
			reported[m.ID] = l.config.GetPeerLimits(m.ID)
		}
	}
	return retention.Agree(reported, l.Replica.GetMetadata())
}

// CountStoredBytes returns the size of this replica's segments, with the trimmed ones that a copy keeps on the disk.
func (l *Log) CountStoredBytes() int64 {
	return l.segments.CountBytes() + l.Snapshots.CountPinnedBytes()
}

// PlanLevelChange returns the operation that raises the feature level to what every member supports, or nil.
func (l *Log) PlanLevelChange() state.Op {
	level := state.MaxLevel
	for _, m := range l.Node.ListMembers() {
		level = min(level, l.GetMemberLevel(m.ID))
	}
	if level <= l.Replica.FeatureLevel() {
		return nil
	}
	return &state.SetLevel{Level: level}
}

// Close transfers leadership, takes a snapshot so that the next start replays nothing, and closes the files.
func (l *Log) Close() error {
	l.Membership.Resign()
	_ = l.Node.TakeSnapshot() // the raft log has every entry anyway
	l.cancel()
	err := l.group.Shutdown()
	l.tasks.Wait()
	return errors.Join(err, l.raftLog.Close(), l.segments.Close())
}
