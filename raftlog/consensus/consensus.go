// Package consensus runs hashicorp/raft: its transport, leader election, the forwarding of commands to
// the leader, and the health of this node's replica.
//
// A command travels one way: Proposer, Outbox, the leader's raft log, the state machine. Its result comes from
// this node's own state machine, through Proposer.Complete.
package consensus

import (
	"context"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/async"
	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/state"
	"github.com/plaitlog/plait/raftlog/wal"
)

// Channel is one kind of connection between members.
type Channel interface {
	net.Listener
	Dial(ctx context.Context, memberID string) (net.Conn, error)
}

// Channels has the connections for raft's requests, for commands and commit notices, for a snapshot's segments, and for read indexes.
type Channels struct{ Raft, Forward, Segments, Reads Channel }

// StateMachine applies committed entries.
type StateMachine interface {
	raft.BatchingFSM
	AppliedIndex() uint64
	FeatureLevel() int
	// GetApplyDuration returns how long the apply in progress, or the write of its records, has taken, or 0.
	GetApplyDuration() time.Duration
}

// Config has what Start needs.
type Config struct {
	Log          *wal.Store
	Snapshots    *wal.SnapshotStore
	StateMachine StateMachine
	Transfer     SegmentTransfer
	// Now returns the cluster's time, and whether enough clocks are known to trust it.
	Now func() (time.Time, bool)
	// PlanFirstOp returns the operation that a new leader commits before any other, or nil.
	PlanFirstOp func() state.Op
	// OnQuorumLost is called when Health.HasLostQuorum becomes true.
	OnQuorumLost func()
}

// Group is this node's part in the raft group. Membership, Health and Barrier are nil until Start.
type Group struct {
	Node       *Node
	Proposer   *Proposer
	Outbox     *Outbox
	Membership *Membership
	Health     *Health
	Barrier    *Barrier

	ctx      context.Context
	channels Channels
	inbox    *inbox
	commits  *commitBroadcaster
	applied  async.Signal
	tasks    sync.WaitGroup
}

// NewGroup returns a group whose background tasks end when ctx is cancelled.
func NewGroup(ctx context.Context, self Member, channels Channels, getHead func() uint64) *Group {
	outbox := newOutbox()
	return &Group{
		Node: &Node{ctx: ctx, self: self}, Proposer: newProposer(ctx, outbox, getHead), Outbox: outbox,
		ctx: ctx, channels: channels, inbox: newInbox(ctx), commits: newCommitBroadcaster(), applied: async.NewSignal(),
	}
}

// GetLogOptions returns the options with which Config.Log must be opened.
func (g *Group) GetLogOptions(fail func(error)) wal.Options {
	// The transport can hold back a follower's response only if a commit needs one.
	canWriteAsync := func() bool { return g.Node.IsLeader() && len(g.Node.listVoters()) > 1 }
	return wal.Options{CanWriteAsync: canWriteAsync, OnStored: g.inbox.commitPending.Notify, Fail: fail}
}

// Start starts raft and the background tasks.
func (g *Group) Start(c Config) error {
	node := g.Node
	node.log = c.Log
	// A leader makes no commit until the last is applied, so a hung disk shows in only one of the two.
	getDiskStall := func() time.Duration { return max(c.Log.GetWriteDuration(), c.StateMachine.GetApplyDuration()) }
	followers := &followerTracker{node: node}
	t := &transport{
		NetworkTransport: newNetworkTransport(g.ctx, node.self, g.channels.Raft),
		node:             node, followers: followers, inbox: g.inbox, segments: g.channels.Segments, transfer: c.Transfer, getDiskStall: getDiskStall,
	}
	instance, err := raft.NewRaft(newRaftConfig(node.self), c.StateMachine, c.Log, c.Log, c.Snapshots, t)
	if err != nil {
		return fmt.Errorf("start raft: %w", err)
	}
	node.raft.Store(instance)

	elector := newElector(node, g.inbox, t.NetworkTransport, getDiskStall, &g.tasks)
	g.Membership = &Membership{node: node, followers: followers, requestElection: elector.wake.Notify}
	g.Health = &Health{node: node, followers: followers, proposer: g.Proposer, getAppliedIndex: c.StateMachine.AppliedIndex, getDiskStall: getDiskStall}
	g.Proposer.hasLostQuorum = g.Health.HasLostQuorum
	indexer := g.startBarrier(c.StateMachine)
	receiver := &receiver{
		node: node, inbox: g.inbox, elector: elector, health: g.Health, transfer: c.Transfer,
		requests: t.NetworkTransport.Consumer(), downloads: make(chan downloadedSnapshot), tasks: &g.tasks,
	}
	dispatcher := &dispatcher{
		node: node, outbox: g.Outbox, proposer: g.Proposer, now: c.Now, planFirstOp: c.PlanFirstOp,
		channel: g.channels.Forward, inbox: g.inbox, elector: elector, committedTerm: &indexer.committedTerm,
	}
	g.tasks.Go(func() { receiver.run(g.ctx) })
	g.tasks.Go(func() { dispatcher.run(g.ctx) })
	g.tasks.Go(func() { g.Health.waitForFirstBarrier(g.ctx) })
	g.tasks.Go(func() {
		g.Health.trackIdleTime(g.ctx, func() {
			// These wake the requests that wait, so that they fail.
			g.Proposer.ResendAll()
			g.applied.Notify()
			g.tasks.Go(c.OnQuorumLost)
		})
	})
	g.serve(g.channels.Forward, (&forwardServer{node, g.Outbox, g.commits}).serve)
	g.serve(g.channels.Segments, func(_ context.Context, conn net.Conn) { c.Transfer.ReceiveSegments(conn) })
	if len(node.listVoters()) == 1 {
		elector.wake.Notify()
	}
	return nil
}

func (g *Group) startBarrier(stateMachine StateMachine) *readIndexer {
	peers := &queryClient{ctx: g.ctx, channel: g.channels.Reads}
	indexer := &readIndexer{ctx: g.ctx, node: g.Node, peers: peers}
	g.Barrier = &Barrier{ctx: g.ctx, node: g.Node, proposer: g.Proposer, stateMachine: stateMachine, indexer: indexer, peers: peers, applied: g.applied}
	indexer.confirmations.run, g.Barrier.reads.run = indexer.confirmLeadership, g.Barrier.awaitReadIndex
	g.serve(g.channels.Reads, func(ctx context.Context, conn net.Conn) { serveQueries(ctx, conn, indexer.respond) })
	return indexer
}

func newRaftConfig(self Member) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(self.ID), newRaftLogger()
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = raftTimeout, raftTimeout, raftTimeout
	// This is only a fallback for commit notices.
	c.CommitTimeout = 100 * time.Millisecond
	c.MaxAppendEntries, c.BatchApplyCh = 256, true
	// Snapshots are scheduled by bytes, and the log store chooses which entries to keep behind them.
	c.SnapshotThreshold, c.SnapshotInterval, c.TrailingLogs = math.MaxUint64, 24*time.Hour, 0
	c.NoSnapshotRestoreOnStart, c.ShutdownOnRemove, c.NoLegacyTelemetry = true, false, true
	return c
}

// serve handles each connection of a channel until the group's context is cancelled.
func (g *Group) serve(listener net.Listener, handle func(context.Context, net.Conn)) {
	async.CloseOnCancel(g.ctx, listener)
	g.tasks.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			g.tasks.Go(func() {
				defer async.CloseOnCancel(g.ctx, conn)()
				handle(g.ctx, conn)
			})
		}
	})
}

// AnnounceCommit tells the followers of a committed entry, if this node is the leader.
func (g *Group) AnnounceCommit(id entry.ID) {
	if g.Node.IsLeader() {
		g.commits.announce(id)
	}
}

// NotifyApplied must follow every advance of the state machine.
func (g *Group) NotifyApplied() { g.applied.Notify() }

// Shutdown stops raft and waits for the background tasks. The group's context must have been cancelled.
func (g *Group) Shutdown() error {
	defer g.tasks.Wait()
	return g.Node.raft.Load().Shutdown().Error()
}
