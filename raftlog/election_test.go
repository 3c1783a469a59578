package raftlog

import (
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/plaitlog/plait/raftlog/consensus"
	"github.com/plaitlog/plait/raftlog/entry"
	"github.com/plaitlog/plait/raftlog/reader"
	"github.com/plaitlog/plait/raftlog/replica/replicatest"
)

func TestFollowerThatLosesItsForwardConnectionDoesNotDeposeTheLeader(t *testing.T) {
	cluster := newTestCluster(t)
	leader, follower := cluster.bootstrapNode("a"), cluster.addVoter("b")
	cluster.addVoter("c")
	expectedTerm := leader.Node.Term()
	for range 3 {
		// The leader closes the connection on which it receives an oversized command.
		dialCount := cluster.addresses.forwardDialCount.Load()
		follower.Outbox.Send(make([]byte, entry.MaxCommandBytes+1))
		replicatest.WaitUntil(t, "a new forward connection", func() bool { return cluster.addresses.forwardDialCount.Load() > dialCount })
		writeRecords(t, follower, oneRecord)
	}
	if term := follower.Node.Term(); term != expectedTerm || !leader.Node.IsLeader() {
		t.Fatalf("term=%d, expected the same leader in term %d", term, expectedTerm)
	}
}

func TestLeaderWithoutMajorityWithholdsItsCommitIndex(t *testing.T) {
	cluster := newTestCluster(t)
	cluster.bootstrapNode("a")
	var isFrozen atomic.Bool
	var lastCommitIndex atomic.Uint64
	cluster.startMockPeer("voter", func(*raft.AppendEntriesRequest) *raft.AppendEntriesResponse { return acceptIf(!isFrozen.Load()) })
	cluster.startMockPeer("non-voter", func(req *raft.AppendEntriesRequest) *raft.AppendEntriesResponse {
		if req.PrevLogEntry > 0 {
			lastCommitIndex.Store(req.LeaderCommitIndex)
		}
		return acceptIf(true)
	})
	cluster.setMember(newVoter("voter"))
	cluster.setMember(consensus.Member{ID: "non-voter", Name: "non-voter"})
	replicatest.WaitUntil(t, "the commit index", func() bool { return lastCommitIndex.Load() > 0 })
	isFrozen.Store(true)
	replicatest.WaitUntil(t, "a request without the commit index", func() bool { return lastCommitIndex.Load() == 0 })
}

// Neither node can win at its first attempt: one has the longer log, and the other the higher term.
func TestVoterWithLongerLogAndLowerTermIsElected(t *testing.T) {
	cluster := newTestCluster(t)
	a := cluster.bootstrapNode("a")
	cluster.addVoter("b")
	cluster.addVoter("c")
	const higherTerm = 100
	cluster.stops["c"]()
	expected := writeRecords(t, a, oneRecord)
	cluster.stops["b"]()
	cluster.stops["a"]()

	c := cluster.startNode("c")
	heartbeat := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: higherTerm}
	cluster.requireNoError(cluster.startMockPeer("mock", nil).AppendEntries("c", "c", heartbeat, &raft.AppendEntriesResponse{}))
	a = cluster.startNode("a")
	replicatest.WaitUntil(t, "both nodes to be ready", func() bool { return a.Health.IsReady() && c.Health.IsReady() })
	if a.Node.Term() <= higherTerm || !equalRecords(readAll(t, c, reader.AllRecords, 0), expected) {
		t.Fatalf("term=%d, expected the written record in a term above %d", a.Node.Term(), higherTerm)
	}
}
