//go:build linux

package main

import (
	"fmt"
	"slices"
)

// fault is one kind of failure. Its inject function causes it, holds it and heals it.
type fault struct {
	name      string
	resources resources
	inject    func(*injection)
}

var allFaults = []fault{
	{"kill", targetNode, func(in *injection) { crashNodes(in, keepUnsynced, in.target) }},
	{"kill-all", allNodes, func(in *injection) { crashNodes(in, keepUnsynced, in.cluster.listMembers()...) }},
	{"restart", targetNode, restartNode},
	{"pause", targetNode, pauseNode},

	{"partition", networkLinks, partitionMinority},
	{"partition-one-way", networkLinks, partitionOneWay},
	{"partition-one-link", networkLinks, partitionOneLink},

	{"power", targetNode | ext4Disks, func(in *injection) { crashNodes(in, dropUnsynced, in.target) }},
	{"power-all", allNodes | ext4Disks, func(in *injection) { crashNodes(in, dropUnsynced, in.cluster.listMembers()...) }},
	{"power-overlap", allNodes | networkLinks | ext4Disks, losePowerDuringLeaderWrite},
	{"torn", targetNode | ext4Disks, func(in *injection) { crashNodes(in, tearUnsynced, in.target) }},
	{"torn-all", allNodes | ext4Disks, func(in *injection) { crashNodes(in, tearUnsynced, in.cluster.listMembers()...) }},
	{"disk-low", targetNode | ext4Disks, fillDiskBelowThreshold},
	{"disk-full", targetNode | ext4Disks, fillDiskCompletely},
	{"disk-hung", targetNode | ext4Disks, freezeDisk},

	{"disk-slow", allNodes, slowDisks},
	{"segments-hung", targetNode, stallSegments},
	{"idle", allNodes, killWhileIdle},
	{"bit-flip", targetNode | redundancy, func(in *injection) { corruptStoppedNode(in, flipBit) }},
	{"bit-flip-live", targetNode | redundancy, corruptRunningNode},
	{"truncate", targetNode | redundancy, func(in *injection) { corruptStoppedNode(in, truncateFile) }},

	{"clock-ahead", clocks, func(in *injection) { skewClock(in, 1) }},
	{"clock-behind", clocks, func(in *injection) { skewClock(in, -1) }},

	{"member-swap", targetNode | redundancy, replaceMember},
	{"member-wipe", targetNode | redundancy, wipeMember},
	{"member-non-voter", allNodes | networkLinks | redundancy, isolateLeaderWithNonVoter},

	{"mistake-retention", allNodes | peerNodes, mistypeRetention},
	{"mistake-bootstrap", allNodes | redundancy, bootstrapWipedNode},
	{"mistake-restore", allNodes | networkLinks | redundancy, restoreBesideCluster},
	{"mistake-remove", allNodes | redundancy, removeBesideFrozenNode},
	{"mistake-repair", allNodes | redundancy, repairValidNode},
	{"crash-snapshot", targetNode, func(in *injection) { crashAtPoint(in, pickSeeded(in.random, snapshotPoints...)) }},
	{"crash-install", targetNode | peerNodes, func(in *injection) { crashAtPoint(in, pickSeeded(in.random, installPoints...)) }},
	{"crash-trim", targetNode, func(in *injection) { crashAtPoint(in, pickSeeded(in.random, trimPoints...)) }},

	{"trim-forced", trimPosition, forceTrim},
	{"view-change", trimPosition, changeView},
}

func findFaults(names ...string) (faults []fault, err error) {
	for _, name := range names {
		index := slices.IndexFunc(allFaults, func(f fault) bool { return f.name == name })
		if index < 0 {
			return nil, fmt.Errorf("unknown fault %q: --help lists the faults", name)
		}
		faults = append(faults, allFaults[index])
	}
	return faults, nil
}
