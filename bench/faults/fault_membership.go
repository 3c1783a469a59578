//go:build linux

package main

import (
	"os"
	"slices"
)

// wipeMember restarts a node under the same name with an empty data directory.
func wipeMember(in *injection) {
	in.cluster.killNodes(in.target)
	in.report.abortOnError(os.RemoveAll(in.target.Dir))
	in.membership.joinNode(in.target)
}

func replaceMember(in *injection) {
	in.membership.joinNode(in.cluster.findSpare())
	if in.pickBool() {
		in.cluster.killNodes(in.target)
	}
	in.membership.removeNode(in.target)
}

// isolateLeaderWithNonVoter leaves the leader one replica, whose responses must not count toward a quorum.
func isolateLeaderWithNonVoter(in *injection) {
	nonVoter := in.cluster.findSpare()
	nonVoter.Args = append(slices.Clone(serverArgs), "--non-voter")
	in.membership.joinNode(nonVoter)
	minority := []*node{in.membership.waitForLeader(), nonVoter}
	holdPartition(in, in.cluster.planIsolation(minority...), minority...)
	in.auditReplicas()
	in.membership.removeNode(nonVoter)
	nonVoter.Args = serverArgs
}
