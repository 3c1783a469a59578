//go:build linux

package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// resources is the set of things that a fault requires. Faults of one round share none of the exclusive ones.
type resources int

const (
	// targetNode is one node's process and disk. Each fault of a round has a different target.
	targetNode resources = 1 << iota
	allNodes
	networkLinks
	clocks
	// redundancy permits destroying one replica. A cluster of three guarantees nothing after losing two.
	redundancy
	// trimPosition permits trimming records written in this round, or relying on their retention.
	trimPosition
	// ext4Disks and peerNodes are prerequisites, and are not exclusive.
	ext4Disks
	peerNodes
)

func (r resources) conflictsWith(other resources) bool {
	const processes = targetNode | allNodes
	return r&other&(networkLinks|clocks|redundancy|trimPosition) != 0 || (r|other)&allNodes != 0 && r&processes != 0 && other&processes != 0
}

// nemesis schedules and injects faults.
type nemesis struct {
	fixture
	sandbox    *sandbox
	voterCount int
	random     *rand.Rand
}

// injectRandomFaults injects count faults, in rounds of one to three. It samples
// without replacement, so each candidate is injected once before any is repeated.
func (n *nemesis) injectRandomFaults(candidates []fault, count int) {
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(f fault) bool {
		return n.sandbox.checkSupport(f.resources) != nil || n.voterCount == 1 && f.resources&(networkLinks|clocks|redundancy|peerNodes) != 0
	})
	var pending []fault
	for count > 0 && len(candidates) > 0 {
		if len(pending) == 0 {
			pending = slices.Clone(candidates)
			n.random.Shuffle(len(pending), func(i, j int) { pending[i], pending[j] = pending[j], pending[i] })
		}
		var round []fault
		roundSize := min(count, n.voterCount, pickSeeded(n.random, 1, 1, 2, 2, 3))
		pending = slices.DeleteFunc(pending, func(f fault) bool {
			isSelected := len(round) < roundSize && !slices.ContainsFunc(round, func(other fault) bool { return f.resources.conflictsWith(other.resources) })
			if isSelected {
				round = append(round, f)
			}
			return isSelected
		})
		n.injectRound(round...)
		count -= len(round)
	}
}

// injectRound injects faults concurrently, waits for all to heal, and requires the cluster to recover.
func (n *nemesis) injectRound(round ...fault) {
	// The seed selects roles, not node names, because it does not control elections. The leader is first half of the time.
	leader := n.membership.waitForLeader()
	targets := n.cluster.listMembersExcept(leader)
	targets = slices.Insert(targets, pickSeeded(n.random, 0, len(targets)-n.random.IntN(max(len(targets), 1))), leader)
	unassigned := targets
	var tasks []func()
	for _, f := range round {
		in := &injection{
			fixture: n.fixture, name: f.name, voterCount: n.voterCount, isOnlyFault: len(round) == 1,
			target: pickSeeded(n.random, targets[0], targets[0], targets[1%len(targets)]),
			random: rand.New(rand.NewPCG(n.random.Uint64(), 0)),
		}
		if f.resources&targetNode != 0 {
			in.target, unassigned = unassigned[0], unassigned[1:]
		}
		delay := time.Duration(len(tasks)) * in.pickDuration(0, 400*time.Millisecond)
		tasks = append(tasks, func() {
			n.report.sleep(delay)
			n.report.log.Printf("%s: target=%s leader=%s", f.name, in.target.Name, leader.Name)
			f.inject(in)
			n.report.log.Printf("%s: healed", in.name)
			n.report.updateResult(func(total *result) { total.FaultCounts[in.name]++ })
		})
	}
	runConcurrently(tasks...)
	n.report.sleep(0) // exits if a fault has aborted the run
	n.checkRecovery()
}

// injection is the state of one execution of a fault.
type injection struct {
	fixture
	// name is the key in result.FaultCounts. A fault changes it to what it actually did.
	name        string
	target      *node
	voterCount  int
	random      *rand.Rand
	isOnlyFault bool
}

func (in *injection) pickDuration(minimum, maximum time.Duration) time.Duration {
	return minimum + time.Duration(in.random.Int64N(int64(maximum-minimum)))
}

func (in *injection) pickBool() bool { return in.random.IntN(2) == 0 }

// holdFault sleeps, usually for about an election timeout, and sometimes longer than every server timeout.
func (in *injection) holdFault() {
	if in.random.IntN(10) == 0 {
		in.report.sleep(in.pickDuration(4*time.Second, 6*time.Second))
	} else {
		in.report.sleep(in.pickDuration(100*time.Millisecond, 1800*time.Millisecond))
	}
}

// holdMinorityFault is holdFault for a fault that affects only minority.
// If the round has no other fault, the remaining members must accept writes.
func (in *injection) holdMinorityFault(minority ...*node) {
	if in.isOnlyFault {
		in.checkAvailability("the fault began", in.cluster.listMembersExcept(minority...))
	}
	in.holdFault()
}
