//go:build linux

package main

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

// These are the names that the server passes to failpoint.Crash.
var (
	snapshotPoints = []string{"snapshot-begun", "snapshot-written", "snapshot-stored"}
	installPoints  = []string{"install-discarding", "install-copying", "install-stored", "install-moving", "install-adopted"}
	trimPoints     = []string{"trim-applied", "trim-unlinking"}
)

// crashPointTimeout limits the wait for a crash point, which concurrent faults can make unreachable.
const crashPointTimeout = 8 * time.Second

// crashAtPoint makes the target reach a crash point. Half of the time, its unsynced writes are then torn.
func crashAtPoint(in *injection, point string) {
	n := in.target
	isInstall := slices.Contains(installPoints, point)
	if isInstall {
		in.cluster.killNodes(n)
		compactPeerLogs(in, n)
	}
	if point == "install-discarding" {
		// The peers must have deleted a segment that the target still has.
		in.workload.archive.releaseAllConsumed()
		first := segmentFile.listPaths(n)
		pollUntil(crashPointTimeout, func() bool {
			compactPeerLogs(in, n)
			return len(first) == 0 || !slices.ContainsFunc(in.cluster.listMembersExcept(n), func(peer *node) bool {
				return slices.ContainsFunc(segmentFile.listPaths(peer), func(path string) bool { return filepath.Base(path) == filepath.Base(first[0]) })
			})
		})
	}
	in.cluster.setFailpoints(n, func(settings *failpoint.Settings) { settings.CrashPoint = point })
	if isInstall {
		in.cluster.startNodes(n)
	}
	if slices.Contains(trimPoints, point) {
		in.workload.archive.releaseAllConsumed()
	}
	pollUntil(crashPointTimeout, func() bool {
		if slices.Contains(snapshotPoints, point) {
			in.workload.writer.sendLargeBatch(n)
		}
		in.report.sleep(4 * pollInterval)
		return n.hasExited()
	})
	in.cluster.setFailpoints(n, func(settings *failpoint.Settings) { settings.CrashPoint = "" })
	if n.IsRunning() {
		in.report.abortOnError(n.Kill())
	} else if !n.hasReachedCrashPoint() {
		in.cluster.requireRunning(n)
	}
	if in.name = "crash-" + point; !n.hasReachedCrashPoint() {
		in.name = "kill"
	}
	if n.disk != nil && in.pickBool() {
		in.cluster.tearUnsyncedWrites(in.random, n)
	}
	in.cluster.startNodes(n)
}

// compactPeerLogs writes until the peers have compacted their raft logs, so that stopped needs a snapshot to catch up.
func compactPeerLogs(in *injection, stopped *node) {
	const requiredSnapshotCount = 4
	snapshotPaths := map[*node]map[string]bool{}
	pollUntil(crashPointTimeout, func() bool {
		peers := in.cluster.listMembersExcept(stopped)
		in.workload.writer.sendLargeBatch(pickRandom(peers))
		in.report.sleep(pollInterval)
		for _, n := range peers {
			if snapshotPaths[n] == nil {
				snapshotPaths[n] = map[string]bool{}
			}
			for _, path := range snapshotFile.listPaths(n) {
				snapshotPaths[n][path] = true
			}
		}
		return !slices.ContainsFunc(peers, func(n *node) bool { return len(snapshotPaths[n]) < requiredSnapshotCount })
	})
}
