//go:build linux

package main

func holdPartition(in *injection, blocked partition, affected ...*node) {
	defer in.cluster.applyPartition(blocked)()
	in.holdMinorityFault(affected...)
}

func partitionMinority(in *injection) {
	minority := append([]*node{in.target}, in.cluster.listMembersExcept(in.target)[:in.random.IntN(in.voterCount/2)]...)
	holdPartition(in, in.cluster.planIsolation(minority...), minority...)
}

// partitionOneWay drops either the target's incoming or its outgoing packets.
func partitionOneWay(in *injection) {
	blocked := in.cluster.planIsolation(in.target)
	if in.pickBool() {
		blocked = partition{in.target: blocked[in.target]}
	} else {
		delete(blocked, in.target)
	}
	holdPartition(in, blocked, in.target)
}

// partitionOneLink disconnects two nodes that both remain connected to the rest.
func partitionOneLink(in *injection) {
	peer := pickSeeded(in.random, in.cluster.listMembersExcept(in.target)...)
	holdPartition(in, partition{in.target: {peer}, peer: {in.target}}, in.target, peer)
}
