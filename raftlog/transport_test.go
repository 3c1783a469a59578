package raftlog

import (
	"crypto/rand"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/record"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
)

var oneRecord = record.Fields{Agent: []byte("a"), Payload: []byte("1")}

func getLastIndex(l *Log) uint64 {
	index, _ := l.raftLog.GetLastEntry()
	return index
}

func TestVoterThatMissedMembershipChangeStillVotes(t *testing.T) {
	cluster := newTestCluster(t)
	cluster.bootstrapNode("a")
	cluster.addVoter("b")
	cluster.addVoter("c")
	cluster.stops["c"]()
	d := cluster.addVoter("d")
	cluster.retryOnLeader("b's removal", func(l *Log) bool { return l.Membership.RemoveMember("b") == nil && l.config.ID != "b" })
	expected := writeRecords(t, d, oneRecord)
	cluster.stops["b"]()
	cluster.stops["a"]()

	// The majority is now d, which has the longer log, and c, whose configuration lacks d.
	c := cluster.startNode("c")
	replicatest.WaitUntil(t, "both nodes to be ready", func() bool { return c.Health.IsReady() && d.Health.IsReady() })
	if !equalRecords(readAll(t, c, reader.AllRecords, 0), expected) {
		t.Fatal("the records differ")
	}
}

func TestDeposedLeaderStopsHeartbeats(t *testing.T) {
	cluster := newTestCluster(t)
	a := cluster.bootstrapNode("a")
	cluster.addVoter("b")
	var stalledTerm, oldLeaderHeartbeats, newLeaderHeartbeats atomic.Uint64
	cluster.startMockPeer("slow", func(req *raft.AppendEntriesRequest) *raft.AppendEntriesResponse {
		isHeartbeat := req.PrevLogEntry == 0
		switch {
		case !isHeartbeat:
			stalledTerm.CompareAndSwap(0, req.Term)
		case req.Term <= stalledTerm.Load():
			oldLeaderHeartbeats.Add(1)
		default:
			newLeaderHeartbeats.Add(1)
		}
		return acceptIf(isHeartbeat)
	})
	cluster.setMember(consensus.Member{ID: "slow", Name: "slow"})
	replicatest.WaitUntil(t, "an append that gets no response", func() bool { return stalledTerm.Load() > 0 })
	cluster.transferLeadership()
	replicatest.WaitUntil(t, "a new term", func() bool { return a.Node.Term() > stalledTerm.Load() })
	oldCount, newCount := oldLeaderHeartbeats.Load(), newLeaderHeartbeats.Load()
	replicatest.WaitUntil(t, "the new leader's heartbeats", func() bool { return newLeaderHeartbeats.Load() >= newCount+8 })
	// One heartbeat may have been in flight.
	if n := oldLeaderHeartbeats.Load() - oldCount; n > 1 {
		t.Fatalf("the old leader sent %d more heartbeats, expected at most 1", n)
	}
}

func TestLeadershipTransferSkipsFrozenVoter(t *testing.T) {
	cluster := newTestCluster(t)
	a := cluster.bootstrapNode("a")
	var isFrozen atomic.Bool
	var replicatedIndex atomic.Uint64
	cluster.startMockPeer("frozen", func(req *raft.AppendEntriesRequest) *raft.AppendEntriesResponse {
		if req.PrevLogEntry > 0 && !isFrozen.Load() {
			replicatedIndex.Store(req.PrevLogEntry)
		}
		return acceptIf(!isFrozen.Load())
	})
	cluster.setMember(newVoter("frozen"))
	cluster.addVoter("b")
	replicatest.WaitUntil(t, "the mock voter to have the whole log", func() bool { return replicatedIndex.Load() == getLastIndex(a) })
	isFrozen.Store(true)
	frozenAt := time.Now()
	replicatest.WaitUntil(t, "the mock voter to be unresponsive for a heartbeat timeout", func() bool { return time.Since(frozenAt) > 500*time.Millisecond })
	cluster.transferLeadership()
	writeRecords(t, a, oneRecord)
}

func TestCatchUpRequestsAreBounded(t *testing.T) {
	cluster := newTestCluster(t)
	a := cluster.bootstrapNode("a")
	for range 24 {
		payload := make([]byte, 1<<20-2)
		_, _ = rand.Read(payload)
		writeRecords(t, a, record.Fields{Agent: []byte("a"), Payload: payload})
	}
	var lastIndex, maxRequestBytes atomic.Uint64
	cluster.startMockPeer("empty", func(req *raft.AppendEntriesRequest) *raft.AppendEntriesResponse {
		if req.PrevLogEntry != lastIndex.Load() {
			return &raft.AppendEntriesResponse{LastLog: lastIndex.Load(), NoRetryBackoff: true}
		}
		size := 0
		for _, entry := range req.Entries {
			if size += len(entry.Data); entry.Index != lastIndex.Add(1) {
				t.Errorf("entry %d is out of order", entry.Index)
			}
		}
		maxRequestBytes.Store(max(maxRequestBytes.Load(), uint64(size)))
		return acceptIf(true)
	})
	cluster.setMember(consensus.Member{ID: "empty", Name: "empty"})
	replicatest.WaitUntil(t, "the whole log", func() bool { return lastIndex.Load() == getLastIndex(a) })
	if n := maxRequestBytes.Load(); n < 1<<20 || n > 10<<20 {
		t.Fatalf("the largest request had %d bytes, expected 1 to 10 MiB", n)
	}
}

func TestStalledSnapshotInstallDoesNotBlockNode(t *testing.T) {
	cluster := newTestCluster(t)
	a := cluster.bootstrapNode("a")
	oldLeader := cluster.startMockPeer("old", func(*raft.AppendEntriesRequest) *raft.AppendEntriesResponse { return nil })
	body, bodyWriter := io.Pipe()
	defer bodyWriter.Close()
	go func() {
		req := &raft.InstallSnapshotRequest{
			RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, SnapshotVersion: raft.SnapshotVersionMax,
			Term: 1, LastLogIndex: 100, LastLogTerm: 1, Size: 1 << 30,
		}
		_ = oldLeader.InstallSnapshot("a", "a", req, &raft.InstallSnapshotResponse{}, body)
	}()
	// This exceeds the socket buffers, so the node has begun to read it.
	_, err := bodyWriter.Write(make([]byte, 32<<20))
	cluster.requireNoError(err)

	writeRecords(t, a, oneRecord)
	vote := &raft.RequestPreVoteRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	cluster.requireNoError(oldLeader.RequestPreVote("a", "a", vote, &raft.RequestPreVoteResponse{}))
	cluster.stops["a"]()
}

func TestLaggingFollowerCatchesUpFromSnapshot(t *testing.T) {
	cluster := newTestCluster(t)
	a := cluster.bootstrapNode("a")
	var expected []record.Record
	for range 3 {
		expected = append(expected, writeRecords(t, a, oneRecord)...)
		cluster.requireNoError(a.Node.TakeSnapshot())
	}
	// Without a restart, the leader's cache would still have every entry.
	cluster.stops["a"]()
	a = cluster.startNode("a")
	replicatest.WaitUntil(t, "the restart", a.Health.IsReady)
	b := cluster.addVoter("b")
	expected = append(expected, writeRecords(t, b, oneRecord)...)
	if first, _ := b.raftLog.FirstIndex(); first <= 1 || !equalRecords(readAll(t, b, reader.AllRecords, 0), expected) {
		t.Fatalf("first index=%d, expected a compacted log and the written records", first)
	}
}
