//go:build linux

package main

import (
	"time"

	"github.com/plaitlog/plait/raftlog/failpoint"
)

// fillDiskBelowThreshold leaves less free space than the server's minimum: it must reject records and keep running.
func fillDiskBelowThreshold(in *injection) {
	freeSpace, err := in.target.disk.fill(16 << 20)
	in.report.abortOnError(err)
	in.report.waitUntil(apiConformance, "a disk_full error", func() bool {
		return in.workload.writer.sendRecord(in.target).getErrorCode() == "disk_full"
	})
	in.holdFault()
	in.report.abortOnError(freeSpace())
}

// fillDiskCompletely leaves no free space. The node may exit if it reports ENOSPC.
func fillDiskCompletely(in *injection) {
	n := in.target
	freeSpace, err := n.disk.fill(0)
	in.report.abortOnError(err)
	in.holdFault()
	in.report.abortOnError(freeSpace())
	// A write that has just failed may not have terminated the process yet.
	in.report.waitUntil(availability, n.Name+" to respond or exit", func() bool {
		return n.hasExited() || in.client.get(n, fullPublicationPath).isSuccess()
	})
	in.report.sleep(200 * time.Millisecond)
	if n.hasExited() && n.hasPrintedENOSPC() {
		in.cluster.startNodes(n)
	}
}

func freezeDisk(in *injection) {
	unfreeze, err := in.target.disk.freeze()
	in.report.abortOnError(err)
	defer func() { in.report.failOnError(unfreeze()) }()
	in.holdMinorityFault(in.target)
	in.holdFault()
}

// slowDisks delays every sync of every member, and kills the target meanwhile, so that an election has to finish too.
func slowDisks(in *injection) {
	setDelay := func(delay time.Duration) {
		for _, n := range in.cluster.listMembers() {
			in.cluster.setFailpoints(n, func(settings *failpoint.Settings) { settings.SyncDelayNs = int64(delay) })
		}
	}
	setDelay(in.pickDuration(20*time.Millisecond, 150*time.Millisecond))
	in.holdFault()
	in.cluster.killNodes(in.target)
	if in.voterCount > 1 {
		in.holdMinorityFault(in.target)
	}
	setDelay(0)
	in.cluster.startNodes(in.target)
}

// stallSegments blocks the writes of records, while the raft log stays writable.
func stallSegments(in *injection) {
	in.cluster.setFailpoints(in.target, func(settings *failpoint.Settings) { settings.AreSegmentsStalled = true })
	in.holdFault()
	in.holdMinorityFault(in.target)
	in.cluster.setFailpoints(in.target, func(settings *failpoint.Settings) { settings.AreSegmentsStalled = false })
}
