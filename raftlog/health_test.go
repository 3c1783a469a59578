package raftlog

import (
	"slices"
	"testing"

	"github.com/plaitlog/plait/raftlog/replica/replicatest"
	"github.com/plaitlog/plait/raftlog/state"
)

// A disk can hang in a write to a segment. The raft log then has no write in progress that would reveal the stall.
func TestLeaderWithStalledApplyStepsDown(t *testing.T) {
	cluster := newTestCluster(t)
	logs := []*Log{cluster.bootstrapNode("a"), cluster.addVoter("b"), cluster.addVoter("c")}
	var stalled *Log
	cluster.retryOnLeader("a leader", func(leader *Log) bool {
		stalled = leader
		return true
	})
	cluster.blockedID.Store(stalled.config.ID)
	defer cluster.blockedID.Store("")
	stalled.Outbox.Send(state.NewBarrier())
	others := slices.DeleteFunc(logs, func(l *Log) bool { return l == stalled })
	replicatest.WaitUntil(t, "another leader", func() bool { return slices.ContainsFunc(others, func(l *Log) bool { return l.Node.IsLeader() }) })
	replicatest.WaitUntil(t, "a commit", func() bool { return others[0].Barrier.ReadBarrier(t.Context()) == nil })
	cluster.blockedID.Store("")
	replicatest.WaitUntil(t, "the old leader to catch up", func() bool { return stalled.Barrier.ReadBarrier(t.Context()) == nil })
}
