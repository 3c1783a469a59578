//go:build linux

package main

import (
	"time"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

// crashMode selects what happens to the unsynced writes of a killed node.
type crashMode int

const (
	keepUnsynced crashMode = iota
	dropUnsynced
	tearUnsynced
)

// crashNodes kills nodes and restarts them.
func crashNodes(in *injection, mode crashMode, nodes ...*node) {
	in.cluster.killNodes(nodes...)
	switch mode {
	case dropUnsynced:
		in.cluster.dropUnsyncedWrites(nodes...)
	case tearUnsynced:
		in.cluster.tearUnsyncedWrites(in.random, nodes...)
	}
	if len(nodes) == 1 {
		in.holdMinorityFault(nodes...)
	}
	in.cluster.startNodes(nodes...)
}

func restartNode(in *injection) {
	in.cluster.requireRunning(in.target)
	if err := in.target.Stop(); err != nil {
		in.report.abort(processStability, "%s did not shut down cleanly (%v): %s", in.target.Name, err, in.target.LogTail(1))
	}
	in.cluster.startNodes(in.target)
}

func pauseNode(in *injection) {
	in.report.abortOnError(in.target.Pause())
	in.holdMinorityFault(in.target)
	in.report.abortOnError(in.target.Resume())
}

// losePowerDuringLeaderWrite tests the leader's log write, which is concurrent with replication. That write stalls
// while the leader can reach only a minimal majority. The leader then loses power and forms a majority with the
// isolated followers, so no acknowledgement may have depended on its unsynced copy.
func losePowerDuringLeaderWrite(in *injection) {
	leader := in.membership.waitForLeader()
	followers := in.cluster.listMembersExcept(leader)
	connected, isolated := followers[:len(followers)/2], followers[len(followers)/2:]
	heal := in.cluster.applyPartition(in.cluster.planIsolation(isolated...))
	in.cluster.setFailpoints(leader, func(settings *failpoint.Settings) { settings.IsLogStalled = true })
	for range 8 {
		in.report.sleep(50 * time.Millisecond)
		in.workload.load.Go(func() { in.workload.writer.sendRecord(leader) })
	}
	in.cluster.killNodes(append([]*node{leader}, connected...)...)
	in.cluster.dropUnsyncedWrites(leader)
	in.cluster.setFailpoints(leader, func(settings *failpoint.Settings) { settings.IsLogStalled = false })
	heal()
	in.cluster.startNodes(leader)
	in.client.getWithRetry(leader, fullPublicationPath)
	in.cluster.startNodes(connected...)
}

func skewClock(in *injection, sign time.Duration) {
	skew := sign * pickSeeded(in.random, 800*time.Millisecond, 5*time.Second, time.Hour, 400*24*time.Hour)
	in.report.log.Printf("%s: skew=%v", in.name, skew)
	in.cluster.setClockSkew(in.target, skew)
	in.holdFault()
	in.holdFault()
	in.cluster.setClockSkew(in.target, 0)
}

// killWhileIdle requires the members to become ready, and to serve reads, with no write to move their replicas.
func killWhileIdle(in *injection) {
	in.workload.load.isPaused.Store(true)
	defer in.workload.load.isPaused.Store(false)
	waitUntilReady := func(nodes []*node) {
		for _, n := range nodes {
			in.report.waitUntil(availability, "the idle "+n.Name+" to be ready", func() bool {
				return in.client.get(n, "/readyz").isSuccess() && in.client.get(n, fullPublicationPath).isSuccess()
			})
		}
	}
	in.report.sleep(in.pickDuration(retainAge, 3*retainAge))
	in.cluster.killNodes(in.target)
	if in.holdFault(); in.isOnlyFault {
		waitUntilReady(in.cluster.listMembersExcept(in.target))
	}
	in.cluster.startNodes(in.target)
	waitUntilReady(in.cluster.listMembers())
}
