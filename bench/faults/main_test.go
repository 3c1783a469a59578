//go:build linux

package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/plaitlog/plait/cmd/plait/localcluster/clustertest"
	"github.com/plaitlog/plait/raftlog/failpoint"
)

var testSandbox *sandbox

func TestMain(m *testing.M) {
	// The clusters are mostly idle, so the parallelism can exceed the core count.
	_ = flag.Set("test.parallel", "4")
	exitCode, err := runInSandbox(func(s *sandbox) int {
		testSandbox = s
		return m.Run()
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		exitCode = 1
	}
	os.Exit(exitCode)
}

// runTestScenario runs scenario under load, on three nodes by default. It skips the test if a required resource is unsupported.
func runTestScenario(t *testing.T, required resources, options runOptions, scenario func(*nemesis)) result {
	t.Helper()
	if err := testSandbox.checkSupport(required); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	// "go test" tracks these directory reads, so a change to the server invalidates the cached result.
	for _, dir := range []string{"actors", "cluster", "cmd", "http", "raftlog"} {
		listFiles(filepath.Join("..", "..", dir))
	}
	outputDir := t.TempDir()
	t.Cleanup(func() {
		if logPaths, _ := filepath.Glob(filepath.Join(outputDir, "*.log")); t.Failed() {
			tails, _ := runCommand(append([]string{"sh", "-c", `for f; do echo "$f"; grep -E '^(time=|plait|panic|[0-9])' "$f" | tail -n 30; done`, "sh"}, logPaths...)...)
			t.Log(tails)
		}
	})
	options.seed, options.voterCount, options.requestInterval = 1, cmp.Or(options.voterCount, 3), 100*time.Millisecond
	return runScenario(testSandbox, outputDir, options, scenario)
}

// runCleanScenario is runTestScenario for a scenario that must violate no invariant.
func runCleanScenario(t *testing.T, required resources, scenario func(*nemesis)) result {
	t.Helper()
	return requireClean(t, runTestScenario(t, required, runOptions{}, scenario))
}

func requireClean(t *testing.T, actual result) result {
	t.Helper()
	if len(actual.Violations) > 0 || actual.AcknowledgedWrites == 0 || actual.DeliveredRecords == 0 {
		t.Fatal(actual)
	}
	t.Log(actual)
	return actual
}

// injectByName injects one round of the named faults.
func injectByName(n *nemesis, names ...string) {
	faults, err := findFaults(names...)
	n.report.abortOnError(err)
	n.injectRound(faults...)
}

func TestEveryFaultAloneAndCombined(t *testing.T) {
	for _, f := range allFaults {
		if err := testSandbox.checkSupport(f.resources); err != nil {
			t.Run(f.name, func(t *testing.T) { t.Skip(err) })
		}
	}
	runCleanScenario(t, 0, func(n *nemesis) { n.injectRandomFaults(allFaults, len(allFaults)) })
}

func TestSingleNodeLosesNoData(t *testing.T) {
	faults, err := findFaults("kill-all", "power-all", "torn-all", "crash-snapshot")
	if err != nil {
		t.Fatal(err)
	}
	requireClean(t, runTestScenario(t, 0, runOptions{voterCount: 1}, func(n *nemesis) { n.injectRandomFaults(faults, 12) }))
}

func TestCrashAtEachPointLosesNoData(t *testing.T) {
	points := slices.Concat(snapshotPoints, installPoints, trimPoints)
	actual := runCleanScenario(t, 0, func(n *nemesis) {
		for _, point := range points {
			n.injectRound(fault{point, targetNode, func(in *injection) { crashAtPoint(in, point) }})
		}
	})
	for _, point := range points {
		if actual.FaultCounts["crash-"+point] == 0 {
			t.Errorf("no node reached the crash point %s", point)
		}
	}
}

func TestDisabledSafeguardIsDetected(t *testing.T) {
	t.Parallel()
	// The first violation ends the scenario.
	injectRepeatedly := func(name string) func(*nemesis) {
		return func(n *nemesis) {
			for range 10 {
				injectByName(n, name)
			}
		}
	}
	// Which invariant detects a lost commit first depends on the lost command. A lost write can
	// first show as new receipts for its idempotency key, or as a stream that disagrees with the log.
	lostCommit := []invariant{durability, replicaConsistency, cursorMonotonicity, linearizability, apiConformance, deduplication, orderedDelivery}
	for _, test := range []struct {
		safeguard failpoint.Safeguard
		required  resources
		scenario  func(*nemesis)
		expected  []invariant
	}{
		{failpoint.LogSync, ext4Disks, func(n *nemesis) {
			// This simulates the kernel's periodic writeback, without which a node would have no log to start from.
			for _, member := range n.cluster.listMembers() {
				n.report.abortOnError(runCommands([]string{"sync", "-f", member.Dir}))
			}
			n.checkRecovery()
			injectByName(n, "power-all")
		}, lostCommit},
		{failpoint.LeaderSyncWait, ext4Disks | networkLinks, injectRepeatedly("power-overlap"), lostCommit},
		{failpoint.Deduplication, 0, injectRepeatedly("kill"), []invariant{deduplication}},
		{failpoint.Fencing, 0, func(n *nemesis) {
			n.report.waitUntil(harnessHealth, "a stale ACK", func() bool { return hasAcceptedStaleAck(n.workload.contestedSlots) })
		}, []invariant{linearizability}},
		{failpoint.ExpiryCheck, 0, func(n *nemesis) { injectByName(n, "trim-forced") }, []invariant{orderedDelivery}},
	} {
		t.Run(string(test.safeguard), func(t *testing.T) {
			actual := runTestScenario(t, test.required, runOptions{disabledSafeguard: test.safeguard}, test.scenario)
			if t.Log(actual); !slices.ContainsFunc(test.expected, func(each invariant) bool { return len(actual.Violations[each]) > 0 }) {
				t.Errorf("expected a violation of one of %q", test.expected)
			}
		})
	}
}

// hasAcceptedStaleAck reports whether the response to an ACK had a later generation than the request.
func hasAcceptedStaleAck(slots *contestedSlots) bool {
	_, h, _ := slots.selectSlot()
	return slices.ContainsFunc(h.copyOperations(), func(each porcupine.Operation) bool {
		op := each.Input.(slotOperation)
		return op.isFenced && op.generation < op.observed.generation
	})
}

func TestReleaseBinaryHasNoFailpoints(t *testing.T) {
	binary, err := os.ReadFile(clustertest.GetBinary(t))
	if err != nil || bytes.Contains(binary, []byte(failpoint.SettingsVariable)) {
		t.Fatalf("the binary contains %s, or is unreadable: %v", failpoint.SettingsVariable, err)
	}
}
