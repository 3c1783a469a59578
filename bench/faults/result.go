//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// invariant describes a guarantee that a run checks.
type invariant string

const (
	durability         invariant = "acknowledged writes are durable"
	deduplication      invariant = "a write is stored at most once"
	noPhantomWrites    invariant = "rejected writes are not stored"
	batchAtomicity     invariant = "batches are atomic"
	replicaConsistency invariant = "replicas are identical"
	linearizability    invariant = "operations are linearizable"
	orderedDelivery    invariant = "consumers receive every record in order"
	cursorMonotonicity invariant = "cursors are monotonic"
	audienceIsolation  invariant = "records reach only their audience"
	skewTolerance      invariant = "clock skew does not advance cluster time"
	retentionSafety    invariant = "retention keeps the records that a slot needs"
	lossReporting      invariant = "a slot reports the records that it skipped"
	corruptionHandling invariant = "corruption stops the node"
	operatorSafety     invariant = "an operator's mistake destroys nothing"
	availability       invariant = "the cluster recovers"
	processStability   invariant = "nodes do not exit unexpectedly"
	apiConformance     invariant = "responses conform to the API"
	harnessHealth      invariant = "the harness runs without errors"
)

// result holds a run's violations and statistics.
type result struct {
	Violations map[invariant][]string
	// FaultCounts counts the injected faults by name.
	FaultCounts                                             map[string]int
	AcknowledgedWrites, RejectedWrites, IndeterminateWrites int
	DeliveredRecords, LinearizedOperations, RebuiltNodes    int
	// Expirations counts the cursor_expired errors from which a consumer recovered.
	Expirations     int
	SlowestRecovery time.Duration
}

func (r result) String() string {
	if len(r.Violations) == 0 {
		return fmt.Sprintf("clean; %d faults, %d rebuilds, slowest recovery %.1f s; writes: %d acknowledged, %d rejected, %d indeterminate; %d deliveries, %d expired positions; %d operations linearized",
			sumCounts(r.FaultCounts), r.RebuiltNodes, r.SlowestRecovery.Seconds(), r.AcknowledgedWrites, r.RejectedWrites, r.IndeterminateWrites, r.DeliveredRecords, r.Expirations, r.LinearizedOperations)
	}
	text := fmt.Sprintf("FAILED after %d faults", sumCounts(r.FaultCounts))
	for _, violated := range slices.Sorted(maps.Keys(r.Violations)) {
		text += fmt.Sprintf("\n  violated: %s\n    %s", violated, strings.Join(r.Violations[violated], "\n    "))
	}
	return text
}

func sumCounts(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
